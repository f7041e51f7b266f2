"""What the pod asks for."""

from tests.conformance.generator.draft import Draft, container

GPU = "example.com/gpu"
HUGE_PAGES = "hugepages-2Mi"


def other_resources(draft: Draft) -> None:
    requests = draft.spec["containers"][0]["resources"]["requests"]
    limits = {}
    if draft.chance(0.3):
        requests["cpu"] = draft.pick("0", "100m", "0.3331", "333333u")
    if draft.chance(0.6):
        requests["memory"] = draft.pick("1Gi", "1.5Gi", "1e9", "900M", "2147483648", "1073741824500m", "0")
    if draft.chance(0.3):
        requests["ephemeral-storage"] = draft.pick("3Gi", "5G", "5Gi")
    for name, sizes, asks in (GPU, ("0", "2", "3", "8"), ("1", "2")), (HUGE_PAGES, ("512Mi", "1Gi"), ("256Mi",)):
        if draft.chance(0.3):
            for node in draft.nodes:
                if draft.chance(0.8):
                    node["status"]["allocatable"][name] = draft.pick(*sizes)
            limits[name] = draft.pick(*asks)
            held = {name: draft.pick(*asks), "cpu": "10m"}
            draft.neighbour(containers=[container("c", requests=held, limits=held)])
    for name in list(requests):
        if draft.chance(0.25):
            limits[name] = requests.pop(name)
        elif draft.chance(0.25):
            limits[name] = {"cpu": "2", "memory": "3Gi", "ephemeral-storage": "8Gi"}[name]
    if limits:
        draft.spec["containers"][0]["resources"]["limits"] = limits
    if draft.chance(0.12):
        draft.spec["containers"][0]["resources"] = {}
    if draft.chance(0.2):  # overcommitted, which matters only to a pod that asks for memory
        draft.neighbour(containers=[container("c", requests={"memory": "9Gi"})])


def init_containers(draft: Draft) -> None:
    draft.spec["initContainers"] = random_init_containers(draft, stored=False)
    if draft.chance(0.5):
        draft.spec["containers"].append(container("second", **_small_resources(draft, stored=False)))


def random_init_containers(draft: Draft, *, stored: bool) -> list[dict]:
    found = []
    for number in range(draft.between(1, 4)):
        if draft.chance(0.5):
            found.append(container(f"side-{number}", **_small_resources(draft, stored)) | {"restartPolicy": "Always"})
        else:
            requests = {"cpu": draft.pick("200m", "800m", "1100m"), "memory": draft.pick("100Mi", "1200Mi")}
            found.append(container(f"init-{number}", requests=requests))
    return found


def pod_level_resources(draft: Draft) -> None:
    requests = {"cpu": draft.pick("1200m", "1500m", "1900m"), "memory": draft.pick("1500Mi", "2Gi")}
    limits = {"cpu": "2", "memory": draft.pick("2Gi", "3Gi")}
    if any(HUGE_PAGES in node["status"]["allocatable"] for node in draft.nodes):
        limits[HUGE_PAGES] = "512Mi"
    if draft.chance(0.5):
        draft.spec["containers"][0]["resources"] = {}
    draft.spec["resources"] = {
        side: {name: values[name] for name in draft.some(list(values))}
        for side, values in draft.some([("requests", requests), ("limits", limits)])
    }


def _small_resources(draft: Draft, stored: bool) -> dict:
    amounts = {"cpu": draft.pick("50m", "0.1001", "250m"), "memory": draft.pick("32Mi", "200M", "1500m")}
    options = [{"requests": amounts}, {"requests": amounts, "limits": dict(amounts)}, {}]
    return draft.pick(*options, *([] if stored else [{"limits": amounts}]))
