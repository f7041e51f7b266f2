"""The true answer: copies of the pod go to the real API server and scheduler, one at a time, until one is refused."""

import copy
import itertools
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tests.conformance import resource_claims, storage
from tests.support.api import ApiError
from tests.support.controlplane import ControlPlane
from tests.support.manifests import Object
from tests.support.process import Process
from tests.support.waiting import wait_until

# With no watch cache, a scheduler that starts after the cluster is loaded cannot be given a stale list.
API_SERVER_FLAGS = ("--watch-cache=false", "--enable-priority-and-fairness=false")

_TAIL = re.compile(r" (not found|no new claims to deallocate|still not schedulable)$")

CRASH = "the scheduler crashed"

Refuser = Literal["scheduler", "admission", "validation"]


@dataclass(frozen=True)
class Verdict:
    nodes: dict[str, int]
    refused_by: Refuser
    message: str

    @property
    def total(self) -> int:
        return sum(self.nodes.values())


class ClusterChangedError(Exception):
    """The scheduler moved a waiting pod, so it answered for another cluster than the one that was loaded."""


class _RefusedError(Exception):
    def __init__(self, by: Refuser, message: str) -> None:
        self.by = by
        self.message = message


def load(plane: ControlPlane, cluster: list[Object]) -> None:
    let_admission_catch_up(plane)  # or an earlier case's LimitRange could default this one's pods
    plane.api.load(cluster)


def ask(plane: ControlPlane, pod: Object, config: Object | None = None) -> Verdict:
    """Fills the cluster that `plane` holds. Wipe it afterwards."""
    let_admission_catch_up(plane)
    waiting = _waiting_pods(plane)
    # A new scheduler lists everything before its first decision, so it cannot lag behind the cluster. Preemption
    # begins only after the refusal that ends the count, and would meanwhile take nominated pods' places from them.
    scheduler = plane.start_scheduler("--vmodule=binder=4,assume_cache=10", preemption=False, config=config, eager=True)
    nodes: Counter[str] = Counter()
    try:
        _let_volume_caches_fill(plane, scheduler)
        with plane.api.watch("Pod", pod["metadata"].get("namespace", "default")) as events:
            for index in itertools.count():
                nodes[_Copy(plane, scheduler, pod, index).place(events)] += 1
    except _RefusedError as refusal:
        if not waiting.items() <= _waiting_pods(plane).items():
            raise ClusterChangedError from None
        return Verdict(dict(sorted(nodes.items())), refusal.by, refusal.message)
    finally:
        plane.stop_components()


class _Copy:
    def __init__(self, plane: ControlPlane, scheduler: Process, pod: Object, index: int) -> None:
        self.api = plane.api
        self.scheduler = scheduler
        self.may_crash = "DRAConsumableCapacity" in plane.gates  # in 1.34, for a request that outruns a slice
        self.name = f"{pod['metadata']['name']}-{index}"
        self.namespace = pod["metadata"].get("namespace", "default")
        self.manifest = copy.deepcopy(pod)
        self.manifest["metadata"]["name"] = self.name
        self.claims: list[str] = []
        # Refusals that only mean that the scheduler has yet to see what we, or it, just did.
        self.lagging = ["deallocation of ResourceClaim completed", "in the process of being allocated"]

    def place(self, events: Iterator[Object]) -> str:
        """The node that the copy is bound to."""
        self._create()
        if self.claims:
            self.scheduler.wait_until(self._volumes_chosen, f"a decision on {self.name}")
            for claim in self.claims:
                self.scheduler.wait_until(
                    lambda claim=claim: storage.finish_binding(self.api, self.namespace, claim), f"a volume for {claim}"
                )
        if self.may_crash:
            return self._node_unless_crashed()
        for event in events:
            if event["object"]["metadata"]["name"] == self.name and (node := self._node(event["object"])):
                return node
        raise RuntimeError("the watch ended")

    def _node_unless_crashed(self) -> str:
        def node() -> str | None:
            if not self.scheduler.running:
                assert "index out of range" in self.scheduler.logs(), self.scheduler.logs()[-4000:]
                raise _RefusedError("scheduler", CRASH)
            return self._node(self.api.get("Pod", self.name, self.namespace))

        return wait_until(node, f"a decision on {self.name}")

    def _create(self) -> None:
        spec = self.manifest["spec"]
        volumes = spec.get("volumes", [])
        ephemeral = [volume for volume in volumes if "ephemeral" in volume]
        self.claims = [v["persistentVolumeClaim"]["claimName"] for v in volumes if "persistentVolumeClaim" in v]
        is_gated = ephemeral or resource_claims.from_templates(self.manifest)
        if is_gated:
            spec["schedulingGates"] = [{"name": "example.com/claims"}]  # a claim needs its pod's uid
        try:
            stored = self.api.create(self.manifest)
            for volume in ephemeral:
                claim = storage.create_ephemeral_claim(self.api, stored, volume)
                self.claims.append(claim["metadata"]["name"])
                self.lagging.append("waiting for ephemeral volume controller")
                if storage.provision_if_immediate(self.api, claim):
                    self.lagging += ["unbound immediate", 'persistentvolume "pvc-', "non-existent pv(s)"]
            made = resource_claims.create_claims(self.api, stored)
            self.lagging += [f'could not find ResourceClaim "{self.namespace}/{each}"' for each in made]
        except ApiError as error:
            if error.status not in (403, 422):
                raise
            raise _RefusedError("admission" if error.status == 403 else "validation", error.message) from None
        if is_gated:
            self.api.patch("Pod", self.name, {"spec": {"schedulingGates": None}}, self.namespace)

    def _volumes_chosen(self) -> bool:
        # No object shows that the scheduler has chosen a node when the claim already names one; its log does.
        if re.search(rf'"BindPodVolumes".* pod="{self.namespace}/{self.name}"', self.scheduler.logs()):
            return True
        return bool(self._node(self.api.get("Pod", self.name, self.namespace)))

    def _node(self, pod: Object) -> str | None:
        for condition in pod["status"].get("conditions", []):
            reason, message = condition.get("reason"), condition.get("message", "")
            if reason == "Unschedulable" and not any(each in message for each in self.lagging):
                raise _RefusedError("scheduler", _TAIL.sub("", message))
            if reason == "SchedulerError" and "exceeded quota" in message:  # of the claim for an extended resource
                raise _RefusedError("admission", message[message.index("exceeded quota") :])
            if reason == "SchedulerError" and re.match(r"running .*(filter|Reserve) plugin|.*Too many: 257", message):
                raise _RefusedError("scheduler", message)
        return pod["spec"].get("nodeName")


def let_admission_catch_up(plane: ControlPlane) -> None:
    """Admission reads from caches. Each is fed in order, so once it shows a new object it has all earlier changes."""
    api, name = plane.api, f"marker-{uuid.uuid4().hex}"
    metadata = {"name": name, "namespace": name}
    spec = {"containers": [{"name": "c", "image": "none"}]}

    def refusal(**more: str) -> str:
        try:
            api.request(
                "POST", f"{api.path('Pod', namespace=name)}?dryRun=All", {"metadata": metadata, "spec": spec | more}
            )
        except ApiError as error:
            return error.message
        return ""

    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    refusal()  # the plugins bypass their caches for a namespace that they have not yet found to be empty
    limits = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "7m"}}]}
    quota = {"hard": {"cpu": "0"}, "used": {"cpu": "0"}}
    api.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": 0})
    api.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": limits})
    api.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "status": quota})
    wait_until(lambda: "requested: cpu=7m" in refusal(priorityClassName=name), "admission to catch up")


def _let_volume_caches_fill(plane: ControlPlane, scheduler: Process) -> None:
    """The scheduler keeps second copies of volumes and claims, and does not wait for those before it starts."""
    count = len(plane.api.items("PersistentVolume")) + len(plane.api.items("PersistentVolumeClaim"))
    added = re.compile('"Adding object to assume cache".* description="v1.PersistentVolume')
    scheduler.wait_until(lambda: len(added.findall(scheduler.logs())) >= count, "the scheduler to cache every volume")


def _waiting_pods(plane: ControlPlane) -> dict[str, str | None]:
    """The nominated node of each unbound pod."""
    unbound = plane.api.items("Pod", fieldSelector="spec.nodeName=")
    return {p["metadata"]["uid"]: p["status"].get("nominatedNodeName") for p in unbound}
