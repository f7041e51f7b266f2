"""Short ways to write the objects of dynamic resource allocation. A real API server accepts them as they are."""

import uuid

from tests.support.objects import manifest, owned_by

GPU_DRIVER = "gpu.example.com"
ATTRIBUTES = f'device.attributes["{GPU_DRIVER}"]'
_TYPES = {str: "string", int: "int", bool: "bool"}


def _object(kind, name, meta=None, **fields):
    return manifest(kind, name, meta, apiVersion="resource.k8s.io/v1", **fields)


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name="gpu", meta=None, **spec):
    return _object("DeviceClass", name, meta, spec={"selectors": selectors(f'device.driver == "{GPU_DRIVER}"'), **spec})


def device(name, more=None, **attributes):
    return {"name": name, "attributes": {key: {_TYPES[type(each)]: each} for key, each in attributes.items()}} | (
        more or {}
    )


def resource_slice(pool, devices, *, name=None, generation=1, of=1, **spec):
    """`devices` may be a number. Unless `spec` says where they are, they are on the node that is named as the pool."""
    devices = [device(f"gpu-{each}") for each in range(devices)] if isinstance(devices, int) else devices
    where = (
        {} if {"nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection"} & spec.keys() else {"nodeName": pool}
    )
    head = {"driver": GPU_DRIVER, "pool": {"name": pool, "generation": generation, "resourceSliceCount": of}}
    return _object("ResourceSlice", name or pool, spec=head | where | ({"devices": devices} if devices else {}) | spec)


def on_nodes(key, *values):
    return {
        "nodeSelector": {
            "nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": values}]}]
        }
    }


def request(*expressions, name="main", **exactly):
    chosen = {"selectors": selectors(*expressions)} if expressions else {}
    return {"name": name, "exactly": {"deviceClassName": "gpu", **chosen, **exactly}}


def gpu_template(*requests, name="gpu", meta=None, **more):
    return _object(
        "ResourceClaimTemplate", name, meta, spec={"spec": {"devices": {"requests": requests or [request()], **more}}}
    )


def resource_claim(name, *requests, meta=None):
    return _object("ResourceClaim", name, meta, spec={"devices": {"requests": requests or [request()]}})


def allocated(name, node, *devices, users=(), pool=None, meta=None):
    results = [{"request": "main", "driver": GPU_DRIVER, "pool": pool or node, "device": each} for each in devices]
    allocation = {"devices": {"results": results}}
    if node:
        allocation["nodeSelector"] = {
            "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]
        }
    reserved = [{"resource": "pods", "name": each, "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, each))} for each in users]
    status = {"allocation": allocation, "reservedFor": reserved}
    return resource_claim(name, request(count=len(devices)), meta=meta) | {"status": status}


def made_for(pod_name):
    """The metadata of a claim that was made from the template `gpu`."""
    return owned_by("Pod", pod_name) | {"annotations": {"resource.kubernetes.io/pod-claim-name": "gpu"}}


def held_by(pod_name, node, *devices, pool=None):
    return allocated(f"{pod_name}-gpu", node, *devices, users=[pod_name], pool=pool, meta=made_for(pod_name))


OWN_GPU = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}
COMMON_GPU = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "common"}]}
