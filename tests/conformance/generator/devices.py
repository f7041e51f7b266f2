"""Device classes, slices and claims. With `draft.gates`, also the parts that are gated in 1.34."""

import uuid

from tests.conformance.generator.draft import HOME, RACK, Draft, expression, name_of
from tests.support.manifests import Object

API = "resource.k8s.io/v1"
GATES = ("DRAPartitionableDevices", "DRAConsumableCapacity", "DRADeviceTaints", "DRAExtendedResource")
_DRIVERS = {"accel": "accel.example.com", "link": "link.example.net", "fabric": "fabric.example.org"}
_OF = 'device.attributes["accel.example.com"]'
_SELECTORS = (
    f'{_OF}.size == "large"',
    f'{_OF}.size == "small"',
    f'{_OF}.size != "large" || {_OF}.numa == 0',
    f'has({_OF}.model) && {_OF}.model.lowerAscii().matches("^fal")',
    f'{_OF}.?model.orValue("none") != "Heron"',
    f'{_OF}.firmware.isGreaterThan(semver("2.9.0"))',
    'device.capacity["accel.example.com"].memory.compareTo(quantity("24Gi")) >= 0',
    f'cel.bind(a, {_OF}, a.numa in [0, 2] || a.size == "small")',
    f'"accel.example.com" in device.attributes && {_OF}.numa < 1',
)
_FAILING = (f'{_OF}.model == "Falcon"', f'{_OF}.firmware == "2.10.0"')


def _selector(text: str) -> list[Object]:
    return [{"cel": {"expression": text}}]


def _class(draft: Draft, name: str) -> Object:
    known = next((each for each in draft.find("DeviceClass") if name_of(each) == name), None)
    return known or draft.add(
        API, "DeviceClass", name, spec={"selectors": _selector(f'device.driver == "{_DRIVERS[name]}"')}
    )


def _slice(
    draft: Draft, driver: str, pool: str, devices: list[Object], *, of: int = 1, generation: int = 2, **more: object
) -> Object:
    spec = {"driver": _DRIVERS[driver], "pool": {"name": pool, "generation": generation, "resourceSliceCount": of}}
    name = f"{driver}-{pool}-{len(draft.find('ResourceSlice'))}"
    return draft.add(API, "ResourceSlice", name, spec=spec | {"devices": devices} | more)


def _accelerator(draft: Draft, name: str) -> Object:
    attributes = {
        "size": {"string": draft.pick("large", "small")},
        "numa": {"int": draft.pick(0, 0, 1)},
        "firmware": {"version": draft.pick("2.9.0", "2.10.0", "2.10.0", "3.0.0-rc.1")},
        "resource.kubernetes.io/pcieRoot": {"string": draft.pick("a", "a", "b")},
    }
    if draft.chance(0.9):
        attributes["model"] = {"string": draft.pick("Falcon", "Falcon", "Heron")}
    return {
        "name": name,
        "attributes": attributes,
        "capacity": {"memory": {"value": draft.pick("16Gi", "24Gi", "40G")}},
    }


def _local_slices(draft: Draft) -> list[Object]:
    return [
        each
        for each in draft.find("ResourceSlice")
        if each["spec"].get("nodeName") and each["spec"]["driver"] == _DRIVERS["accel"]
    ]


def _accelerators(draft: Draft) -> None:
    _class(draft, "accel")
    for node in map(name_of, draft.nodes if not _local_slices(draft) else ()):
        if draft.chance(0.85):
            devices = [_accelerator(draft, f"dev-{number}") for number in range(draft.pick(1, 2, 3, 4, 4, 5, 6, 8))]
            _slice(draft, "accel", node, devices, nodeName=node)


def _exact(draft: Draft, device_class: str = "accel") -> Object:
    _class(draft, device_class)
    request = {"deviceClassName": device_class, "count": draft.pick(1, 1, 1, 2, 2, 3)}
    if device_class == "accel" and draft.chance(0.45):
        request["selectors"] = _selector(draft.pick(*_SELECTORS))
    return request


def _claims(draft: Draft) -> list[Object]:
    """The `devices` of the pod's templates."""
    return [each["spec"]["spec"]["devices"] for each in draft.find("ResourceClaimTemplate")]


def _ask(draft: Draft, *requests: Object, **more: object) -> None:
    name = f"own-{len(_claims(draft))}"
    named = [{"name": f"r{number}"} | each for number, each in enumerate(requests)]
    draft.add(
        API, "ResourceClaimTemplate", name, namespace=HOME, spec={"spec": {"devices": {"requests": named} | more}}
    )
    draft.spec.setdefault("resourceClaims", []).append({"name": name, "resourceClaimTemplateName": name})


def _asking(draft: Draft) -> list[Object]:
    """The pod's requests and alternatives, of which there is then at least one."""
    if not _claims(draft):
        exact_count(draft)
    requests = (request for claim in _claims(draft) for request in claim["requests"])
    return [one for each in requests for one in each.get("firstAvailable") or [each["exactly"]]]


def _allocated(
    draft: Draft, name: str, of: Object, device: str, *, namespace: str, reserved: int, **result: object
) -> None:
    spec = of["spec"]
    device_class = next(name for name, driver in _DRIVERS.items() if driver == spec["driver"])
    result = {"request": "main", "driver": spec["driver"], "pool": spec["pool"]["name"], "device": device} | result
    allocation: Object = {"devices": {"results": [result]}}
    if node := spec.get("nodeName"):
        allocation["nodeSelector"] = {
            "nodeSelectorTerms": [{"matchFields": [expression("metadata.name", "In", [node])]}]
        }
    elif "nodeSelector" in spec:
        allocation["nodeSelector"] = spec["nodeSelector"]
    users = [
        {"resource": "pods", "name": f"user-{each}", "uid": str(uuid.UUID(int=each + 1))} for each in range(reserved)
    ]
    requests = [{"name": "main", "exactly": {"deviceClassName": device_class}}]
    claim = draft.add(API, "ResourceClaim", name, namespace=namespace, spec={"devices": {"requests": requests}})
    claim["status"] = {"allocation": allocation} | ({"reservedFor": users} if users else {})


def _is_held(draft: Draft, of: Object, device: str) -> bool:
    allocations = (each["status"]["allocation"] for each in draft.find("ResourceClaim") if "status" in each)
    held = ((one["driver"], one["pool"], one["device"]) for each in allocations for one in each["devices"]["results"])
    return (of["spec"]["driver"], of["spec"]["pool"]["name"], device) in held


def exact_count(draft: Draft) -> None:
    _accelerators(draft)
    _ask(draft, *({"exactly": _exact(draft)} for _ in range(draft.pick(1, 1, 1, 2))))


def all_devices(draft: Draft) -> None:
    _accelerators(draft)
    request = {key: value for key, value in _exact(draft).items() if key != "count"}
    _ask(draft, {"exactly": request | {"allocationMode": "All"}})


def first_available(draft: Draft) -> None:
    _accelerators(draft)
    alternatives = [{"name": f"a{number}"} | _exact(draft) for number in range(draft.pick(2, 2, 3))]
    alternatives[0]["selectors"] = _selector(draft.pick(*_SELECTORS))
    if draft.chance(0.05):
        alternatives[-1]["deviceClassName"] = "retired"
    _ask(draft, {"firstAvailable": alternatives}, *([{"exactly": _exact(draft)}] if draft.chance(0.3) else []))


def constraints(draft: Draft) -> None:
    _accelerators(draft)
    requests, attribute = (
        [{"exactly": _exact(draft) | {"count": draft.pick(1, 1, 2)}}],
        "resource.kubernetes.io/pcieRoot",
    )
    if draft.chance(0.5):
        for node in map(name_of, draft.nodes):
            ports = [
                {"name": f"port-{each}", "attributes": {attribute: {"string": draft.pick("a", "b")}}}
                for each in range(draft.between(1, 4))
            ]
            _slice(draft, "link", node, ports, nodeName=node)
        requests.append({"exactly": _exact(draft, "link") | {"count": 1}})
    else:
        attribute = draft.pick(
            attribute, "accel.example.com/numa", "accel.example.com/model", "accel.example.com/firmware"
        )
        requests.append({"exactly": _exact(draft) | {"count": 1}})
    kind = "distinctAttribute" if draft.gates and draft.chance(0.35) else "matchAttribute"
    _ask(draft, *requests, constraints=[{kind: attribute} | ({"requests": ["r0"]} if draft.chance(0.2) else {})])


def admin_access(draft: Draft) -> None:
    _accelerators(draft)
    next(each for each in draft.find("Namespace") if name_of(each) == HOME)["metadata"]["labels"][
        "resource.kubernetes.io/admin-access"
    ] = "true"
    request = _exact(draft) if draft.chance(0.6) else {"deviceClassName": "accel", "allocationMode": "All"}
    _ask(draft, {"exactly": request | {"adminAccess": True}})


def shared_pools(draft: Draft) -> None:
    driver = draft.pick("fabric", "fabric", "fabric", "accel")
    _class(draft, driver)

    def devices(pool: str) -> list[Object]:
        return [_accelerator(draft, f"{pool}-{number}") for number in range(draft.between(3, 6))]

    def racks(*names: str) -> Object:
        return {"nodeSelector": {"nodeSelectorTerms": [{"matchExpressions": [expression(RACK, "In", names)]}]}}

    layout = draft.pick("racks", "racks", "one", "spanning", "crossing", *(["devices"] * 2 if draft.gates else []))
    if layout in ("one", "crossing"):
        _slice(draft, driver, "everywhere", devices("e"), allNodes=True)
    for rack in ("r1", "r2") if layout in ("racks", "crossing") else ():
        _slice(draft, driver, rack, devices(rack), **racks(rack))
    for node in map(name_of, draft.nodes[:3] if layout == "spanning" else ()):
        _slice(draft, driver, "spanning", devices(node), of=3, nodeName=node)
    if layout == "devices":
        reaches = ({"nodeName": draft.node_name()}, racks("r1"), racks("r2", "r3"), racks("r1"))
        _slice(
            draft, driver, "mesh", [each | draft.pick(*reaches) for each in devices("m")], perDeviceNodeSelection=True
        )
    _ask(draft, {"exactly": _exact(draft, driver)})


def partitions(draft: Draft) -> None:
    if not draft.gates:
        return
    _accelerators(draft)
    _asking(draft)
    for each in _local_slices(draft):
        cells = {f"cell-{number}": {"value": "1"} for number in range(4)}
        each["spec"]["sharedCounters"] = [{"name": "card", "counters": cells | {"memory": {"value": "40Gi"}}}]
        for device in each["spec"]["devices"][:6]:
            taken = {cell: cells[cell] for cell in draft.some(list(cells), most=2)} | {
                "memory": {"value": draft.pick("5Gi", "10Gi", "20Gi")}
            }
            device["consumesCounters"] = [{"counterSet": "card", "counters": taken}]


def consumable_capacity(draft: Draft) -> None:
    if not draft.gates:
        return
    policies = (
        {},
        {"default": "2G", "validRange": {"min": "2G", "step": "2G", "max": "6G"}},
        {"default": "1G", "validValues": ["1G", "4G"]},
    )
    for node in map(name_of, draft.nodes):
        ports = []
        for number in range(draft.pick(1, 1, 2)):
            policy = draft.pick(*policies) if (is_shared := draft.chance(0.85)) else {}
            bandwidth = {"value": draft.pick("8G", "10G", "12G")} | ({"requestPolicy": policy} if policy else {})
            ports.append(
                {"name": f"wire-{number}", "capacity": {"bandwidth": bandwidth}, "allowMultipleAllocations": is_shared}
            )
        made = _slice(draft, "link", f"{node}-wires", ports, nodeName=node)
        if ports[0]["allowMultipleAllocations"] and draft.chance(0.3):
            share = {"shareID": str(uuid.UUID(int=1)), "consumedCapacity": {"bandwidth": "4G"}}
            _allocated(draft, f"share-{node}", made, "wire-0", namespace="blog", reserved=1, **share)
    asked = {"capacity": {"requests": {"bandwidth": draft.pick("1G", "3G", "3G", "5G")}}} if draft.chance(0.8) else {}
    _ask(draft, {"exactly": _exact(draft, "link") | {"count": 1} | asked})


def extended_resource(draft: Draft) -> None:
    if not draft.gates:
        return
    _accelerators(draft)
    _class(draft, "accel")["spec"]["extendedResourceName"] = "example.com/accel"
    name = draft.pick(*["example.com/accel"] * 7, "deviceclass.resource.kubernetes.io/accel")
    draft.spec["containers"][0]["resources"].setdefault("limits", {})[name] = str(draft.pick(1, 1, 2))
    if draft.chance(0.25):
        init = {"name": "warm", "image": "registry.example/app:1", "resources": {"limits": {name: "1"}}}
        draft.spec.setdefault("initContainers", []).append(init)
    for node in draft.nodes:
        if draft.chance(0.25):
            node["status"]["allocatable"]["example.com/accel"] = draft.pick("0", "2", "3")


def device_taints(draft: Draft) -> None:
    if not draft.gates:
        return
    for request in _asking(draft):
        if draft.chance(0.5):
            request["tolerations"] = [
                draft.pick(
                    {"key": "example.com/hot", "operator": "Exists"},
                    {"key": "example.com/hot", "value": "very", "effect": "NoSchedule"},
                )
            ]
    taints = [
        {"key": "example.com/hot", "value": value, "effect": effect}
        for value in ("very", "mildly")
        for effect in ("NoSchedule", "NoExecute")
    ]
    for each in draft.find("ResourceSlice"):
        for device in each["spec"]["devices"]:
            if draft.chance(0.25):
                device["taints"] = [draft.pick(*taints)]
    if draft.chance(0.5):
        chosen = draft.pick({"pool": draft.node_name()}, {"driver": _DRIVERS["accel"], "device": "dev-1"})
        draft.add(
            "resource.k8s.io/v1alpha3",
            "DeviceTaintRule",
            "rule",
            spec={"deviceSelector": chosen, "taint": draft.pick(*taints)},
        )


def odd_pools(draft: Draft) -> None:
    """Stale generations, pools in several slices or lacking one, and selectors that fail."""
    _accelerators(draft)
    requests = _asking(draft)
    if draft.chance(0.3) and requests[0]["deviceClassName"] == "accel":
        requests[0]["selectors"] = _selector(draft.pick(*_FAILING))
        return
    for each in _local_slices(draft):
        spec, oddity = each["spec"], draft.pick("stale", "split", "incomplete", "none", "none")
        more = [_accelerator(draft, f"more-{number}") for number in range(3)]
        if oddity == "stale":
            _slice(draft, "accel", spec["pool"]["name"], more, generation=1, nodeName=spec["nodeName"])
        elif oddity != "none" and spec["pool"]["resourceSliceCount"] == 1:
            spec["pool"]["resourceSliceCount"] = 2
            if oddity == "split":
                _slice(draft, "accel", spec["pool"]["name"], more, of=2, nodeName=spec["nodeName"])


def held_devices(draft: Draft) -> None:
    _asking(draft)
    for each in draft.find("ResourceSlice"):
        # The scheduler allocates nothing from a pool whose counters are overdrawn, which no allocation of its own does.
        for device in each["spec"]["devices"][: 1 if "sharedCounters" in each["spec"] else None]:
            if draft.chance(0.3) and not _is_held(draft, each, device["name"]):
                name = f"held-{len(draft.find('ResourceClaim'))}"
                _allocated(
                    draft, name, each, device["name"], namespace=draft.pick(HOME, "blog"), reserved=draft.pick(0, 1)
                )


def named_claim(draft: Draft) -> None:
    _accelerators(draft)
    slices = [each for each in draft.find("ResourceSlice") if not each["spec"].get("perDeviceNodeSelection")]
    free = [
        each
        for each in slices
        if not (_is_held(draft, each, each["spec"]["devices"][0]["name"]) or "sharedCounters" in each["spec"])
    ]
    if free and draft.chance(0.6):
        chosen = draft.pick(*free)
        _allocated(
            draft,
            "common",
            chosen,
            chosen["spec"]["devices"][0]["name"],
            namespace=HOME,
            reserved=draft.pick(0, 0, 1, 1, 254),
        )
    else:
        device_class = draft.pick(*map(name_of, draft.find("DeviceClass")))
        requests = [{"name": "main", "exactly": _exact(draft, device_class)}]
        draft.add(API, "ResourceClaim", "common", namespace=HOME, spec={"devices": {"requests": requests}})
    draft.spec.setdefault("resourceClaims", []).append({"name": "common", "resourceClaimName": "common"})


def device_quota(draft: Draft) -> None:
    _asking(draft)
    keys = draft.some(["count/resourceclaims.resource.k8s.io", "accel.deviceclass.resource.k8s.io/devices"])
    hard, used = {key: draft.pick("4", "7", "12", "70") for key in keys}, {key: draft.pick("0", "1") for key in keys}
    draft.add(
        "v1", "ResourceQuota", "devices", namespace=HOME, spec={"hard": hard}, status={"hard": hard, "used": used}
    )
