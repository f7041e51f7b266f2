"""The chart under server-side apply, and the documented health checks on what the API server stores."""

import json
import re

import pytest
import yaml
from cel_expr_python import cel
from lupa import lua51

from deploy.generate import DEPLOY
from tests.end_to_end.deploy.cluster import install_operator_stand_ins
from tests.end_to_end.deploy.helm import EVERYTHING, template
from tests.end_to_end.live.cluster import OFTEN, Cluster
from tests.support import objects
from tests.support.waiting import wait_until

ARGO_CD, FLUX = map(
    yaml.safe_load,
    re.findall(
        r"```yaml\n(.*?)```", (DEPLOY.parent / "docs/operations.md").read_text().partition("Argo CD and Flux")[2], re.S
    ),
)
READERS = [
    {"kind": "ServiceAccount", "name": "prometheus", "namespace": "monitoring"},
    {"kind": "Group", "name": "sre"},
]
ALL_VALUES = EVERYTHING | {
    "replicaCount": 2,
    "discover": {"enabled": True, "selector": "tier in (web,api)"},
    "tls": {"secretName": "exporter-tls"},
    "auth": {"enabled": True, "readers": READERS},
    "scheduler": {"config": {"profiles": [{"schedulerName": "default-scheduler"}]}},
    "probes": [{"name": "small", "spec": {"template": objects.template("0.5"), "survive": [objects.ZONE]}}],
    "scenarios": [{"name": "peak", "spec": {"lose": objects.ZONE}}],
    "pools": [{"name": "workers", "spec": {"nodeSelector": {"pool": "workers"}, "limits": {"nodes": 9}}}],
}


@pytest.mark.parametrize("values", [{}, ALL_VALUES], ids=["defaults", "everything"])
def test_a_second_server_side_apply_changes_nothing(control_plane, values):
    def rendered():
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": template(values)})

    def applied(*source, stdin=None):
        done = control_plane.kubectl(
            "apply", "--server-side", "--force-conflicts", "-f", *source, "-o=json", stdin=stdin
        )
        return [each["metadata"]["resourceVersion"] for each in json.loads(done.stdout)["items"]]

    control_plane.install_crd(DEPLOY / "crd.yaml")
    install_operator_stand_ins(control_plane)
    control_plane.api.create(objects.manifest("Namespace", "ops"))

    assert applied(DEPLOY / "chart" / "crds") == applied(DEPLOY / "chart" / "crds")
    assert applied("-", stdin=rendered()) == applied("-", stdin=rendered())
    assert control_plane.kubectl("diff", "--server-side", "-f", "-", stdin=rendered()).stdout == ""


def by_argo_cd(body):
    lua = lua51.LuaRuntime()
    lua.globals().obj = lua.table_from(body, recursive=True)
    return lua.execute(ARGO_CD["data"][f"resource.customizations.health.capacity-exporter.io_{body['kind']}"]).status


def by_flux(body):
    """The first expression that holds decides. With none, or one that cannot be evaluated yet, Flux waits."""
    (check,) = (each for each in FLUX["spec"]["healthCheckExprs"] if each["kind"] == body["kind"])
    assert check["apiVersion"] == body["apiVersion"]
    environment = cel.NewEnv(variables=dict.fromkeys(("metadata", "status"), cel.Type.DYN))
    for name, health in (("inProgress", "Progressing"), ("failed", "Degraded"), ("current", "Healthy")):
        if environment.compile(check[name]).eval(data={"status": {}} | body).value() is True:
            return health
    return "Progressing"


def test_low_headroom_is_healthy_and_an_invalid_spec_is_not(control_plane, start_exporter):
    cluster, typo = (
        Cluster(control_plane),
        objects.template() | {"spec": {"containers": [{"name": "a", "resorces": {}}]}},
    )
    expected = {
        "Healthy": [
            objects.probe("low", template=objects.template(), minHeadroom=99),
            objects.scenario("short", scale=[{"replicas": 99}]),
        ],
        "Degraded": [objects.probe("typo", template=typo)],
        "Progressing": [objects.probe("early", workloadRef={"kind": "Deployment", "name": "soon"})],
    }
    listed = [each for bodies in expected.values() for each in bodies]
    cluster.api.load([objects.node("a"), objects.workload("Deployment"), *listed])

    def stored(body):
        return cluster.api.get(body["kind"], body["metadata"]["name"])

    def healths(body):
        return {by_argo_cd(stored(body)), by_flux(stored(body))}

    assert [healths(each) for each in listed] == [{"Progressing"}] * 4
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)
    wait_until(lambda: all("status" in stored(each) for each in listed), exporter.logs)

    assert [{health} for health, bodies in expected.items() for _ in bodies] == list(map(healths, listed))
    assert (cluster.status("low")["conditions"][2]["status"], stored(listed[1])["status"]["verdict"]) == (
        "False",
        "Short",
    )
    exporter.stop()
    cluster.api.patch("CapacityProbe", "low", {"spec": {"minHeadroom": 1}})
    assert healths(listed[0]) == {"Progressing"}
