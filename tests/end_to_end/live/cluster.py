"""A control plane with the exporter's RBAC installed, and what the tests ask of the two together."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from tests.end_to_end.live.objects import CRD, ROOT
from tests.support.controlplane import ControlPlane
from tests.support.exporter import Exporter
from tests.support.manifests import Object, read_objects
from tests.support.waiting import wait_until

NAME = "capacity-exporter"  # of the namespace, the account and the role
COUNT = "capacity_probe_schedulable_instances"
READY = "capacity_probe_ready"
EXACT = "capacity_probe_exact"
EVALUATIONS = "capacity_probe_evaluations_total"
WATCH_ERRORS = "capacity_exporter_watch_errors_total"
WRITE_ERRORS = "capacity_exporter_status_write_errors_total"
OFTEN = "--interval=0.2"
NEVER = "--interval=3600"  # also leaves the probes unlisted for a minute


class Cluster:
    def __init__(self, plane: ControlPlane, *, crd: bool = True, rbac: Path = ROOT / "deploy" / "rbac.yaml") -> None:
        self.plane = plane
        self.api = plane.api
        if crd and not any("capacityprobes" in name for name in plane.definitions()):
            plane.install_crd(CRD)
        self.api.load(read_objects(ROOT / "deploy" / "namespace.yaml", rbac))
        self.wait_for_right("list", "", "nodes", allowed=True)

    @cached_property
    def token(self) -> str:
        return self.plane.service_account_token(NAME, NAME)

    @cached_property
    def kubeconfig(self) -> Path:
        return self.plane.write_kubeconfig("exporter", self.token)

    @contextmanager
    def without_right(self, verb: str, group: str, resource: str) -> Iterator[None]:
        """Takes a resource out of the shipped ClusterRole for a while."""
        rules = self.api.get("ClusterRole", NAME)["rules"]
        fewer = [rule | {"resources": [each for each in rule["resources"] if each != resource]} for rule in rules]
        self.api.patch("ClusterRole", NAME, {"rules": [rule for rule in fewer if rule["resources"]]})
        self.wait_for_right(verb, group, resource, allowed=False)
        yield
        self.api.patch("ClusterRole", NAME, {"rules": rules})
        self.wait_for_right(verb, group, resource, allowed=True)

    def status(self, name: str = "web", namespace: str = "default") -> Object:
        return self.api.get("CapacityProbe", name, namespace).get("status", {})

    def wait_for_status(self, name: str = "web", namespace: str = "default", **expected: object) -> Object:
        def found() -> Object | None:
            status = self.status(name, namespace)
            return status if status and expected.items() <= status.items() else None

        return wait_until(found, lambda: f"{expected} in {self.status(name, namespace)}")

    def events(self, name: str = "web") -> list[Object]:
        found = self.api.items("Event", fieldSelector=f"involvedObject.name={name}")
        return sorted(found, key=lambda event: int(event["metadata"]["resourceVersion"]))

    def wait_for_events(self, *reasons: str, name: str = "web") -> None:
        def found() -> tuple[str, ...]:
            return tuple(event["reason"] for event in self.events(name))

        wait_until(lambda: found() == reasons, lambda: f"the Events {reasons}, not {found()}")

    def assert_as_if_fresh(self, exporter: Exporter, count: int) -> None:
        """The probe `web` comes to this count, and every answer to that of an exporter that has seen no fault."""
        with Exporter("--kubeconfig", self.kubeconfig) as fresh:
            exporter.wait_for(COUNT, count, probe="web")
            fresh.wait_until_ready()
            expected = _answers(fresh)
        wait_until(lambda: _answers(exporter) == expected, lambda: f"no difference: {_answers(exporter) ^ expected}")

    def wait_for_right(self, verb: str, group: str, resource: str, *, allowed: bool) -> None:
        """The authorizer reads roles from a cache."""
        resource, _, subresource = resource.partition("/")
        attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
        review = {"spec": {"user": f"system:serviceaccount:{NAME}:{NAME}", "resourceAttributes": attributes}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_until(lambda: self.api.request("POST", path, review)["status"]["allowed"] == allowed, f"{attributes}")


def _answers(exporter: Exporter) -> set[tuple[str, str, float]]:
    return {
        (sample.name, str(sorted(sample.labels.items())), sample.value)
        for sample in exporter.metrics().samples
        if sample.name.startswith("capacity_probe_") and not sample.name.endswith(("_total", "_timestamp_seconds"))
    }


def condition(status: Object, kind: str) -> Object:
    return next(each for each in status["conditions"] if each["type"] == kind)


def records(exporter: Exporter) -> list[Object]:
    """The log's whole lines. One that is not JSON, such as a traceback's, fails the test."""
    return [json.loads(line) for line in exporter.logs().split("\n")[:-1]]


def complaints(exporter: Exporter) -> list[str]:
    return [each["event"] for each in records(exporter) if each["level"] not in ("debug", "info")]


def wait_for_more(read: Callable[[], float], more: int, what: str) -> None:
    start = read()
    wait_until(lambda: read() >= start + more, f"{more} more {what}")


def wait_for_cycles(exporter: Exporter, cycles: int = 3, probe: str = "web") -> None:
    """Lets the exporter work for a while, by its own clock."""
    wait_for_more(lambda: exporter.metrics().value(EVALUATIONS, probe=probe, result="success"), cycles, "evaluations")
