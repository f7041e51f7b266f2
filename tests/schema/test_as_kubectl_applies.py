"""What `kubectl apply --dry-run=server` accepts is accepted, and means what the API server makes of it."""

import json

import pytest

from exporter.schema.yaml_scalars import BOOLEAN_FIELDS
from tests.support.checking import check
from tests.support.manifests import write_objects
from tests.support.objects import node, running

CLUSTER = [
    node("a", "4", labels={"disk": "ssd", "true": "x", "blank": ""}),
    node("b", "9", taints=[{"key": "k", "effect": "NoSchedule"}]),
    node("c", "6"),
    running("resident", "a"),
]
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  selector: {{matchLabels: {{app: web}}}}
  {workload}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      {pod}
      containers:
      - name: main
        image: registry.example/app:1
        ports: [{{containerPort: 80}}]
        {container}
"""
WRITTEN = {
    "workload": [
        *(
            f"replicas: {each}"
            for each in ("3.0", "1e1", "1.2e+01", "010", "0o12", "0x1F", "0b11", "1_1", "+4", "08", "~")
        ),
        "replicas: 2\n  replicas: 9",
        "strategy: {rollingUpdate: {maxSurge: 1.0, maxUnavailable: null}}",
        "strategy:\n  paused: N",
    ],
    "pod": [
        *(f"hostNetwork: {each}" for each in ("y", "Y", "n", "N", "on", "Off", "YES", "no", "null")),
        "securityContext: {runAsUser: 1.00073e+09, fsGroup: 1e3, runAsNonRoot: y}",
        "nodeSelector: {disk: null}",
        'nodeSelector: {blank: ""}',
        "nodeSelector: {on: x}",
        "nodeSelector: {disk: hdd, disk: ssd}",
        "nodeSelector: {disk: hdd}\n      nodeSelector: {}",
        "nodeSelector: {&key disk: ssd}\n      overhead: {*key : null}",
        "tolerations:\n      affinity:\n      volumes:\n      priorityClassName:",
        "tolerations: [{key: k, operator: Exists, value: null, effect: ''}]",
        "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "
        "[{matchExpressions: [{key: blank, operator: In, values: [null]}]}]}}}",
        "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: null}, podAffinity: {}}",
        "topologySpreadConstraints: [{maxSkew: 1.0, topologyKey: kubernetes.io/hostname, minDomains: null, "
        "whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web, tier: null}}}]",
        "volumes: [{name: scratch, emptyDir: }, {name: more}]",
        "initContainers: [{name: init, image: i, restartPolicy: null, resources: {limits: {cpu: 3e0}}}]",
    ],
    "container": [
        *(
            f"resources: {{requests: {{cpu: {each}}}}}"
            for each in (
                "0.5",
                ".5",
                "5e-1",
                "1.",
                "2.0",
                "+1",
                "0x2",
                "' 500m '",
                "'1e0'",
                "1.5000001",
                "null",
                "!!str 1",
            )
        ),
        *(
            f"resources: {{requests: {{memory: {each}}}}}"
            for each in ("1e9", "1.073741824e+09", "1_000_000_000", "129e6")
        ),
        "resources: {requests: null, limits: {cpu: 2, memory: null}}",
        "resources: {requests: {cpu: null}, limits: {cpu: 2}}",
        "resources: {requests: {cpu: 1}}\n        resources: {requests: {memory: 1Gi}}",
        "resources: {requests: {cpu: 1, <<: {cpu: 2, memory: 1Gi}}}",
        "resources: {requests: {<<: [{cpu: 2}, {cpu: 3, memory: 1Gi}], memory: 2Gi}}",
        "resources:",
        "securityContext: {privileged: n, runAsUser: 0.0}\n        tty: y",
    ],
}
MANIFESTS = {
    text: DEPLOYMENT.format(**dict.fromkeys(WRITTEN, "") | {place: text})
    for place, texts in WRITTEN.items()
    for text in texts
}
AS_JSON = (
    '{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 1, '
    '"replicas": 4.0, "selector": {"matchLabels": {"app": "web"}}, '
    '"template": {"metadata": {"labels": {"app": "web"}}, '
    '"spec": {"containers": [{"name": "a", "image": "i", "resources": {"limits": {"cpu": 5E-1, "memory": null}}}]}}}}'
)


def answer(tmp_path, text, *flags):
    (path := tmp_path / "manifest").write_text(text)
    flags = flags or ("--from", write_objects(tmp_path / "cluster.yaml", CLUSTER))
    result = check("--podspec", path, *flags, "-o", "json")
    assert result.exit_code == 0, result.stderr
    status = json.loads(result.stdout)["status"]
    return {key: status[key] for key in ("replicas", "pods", "required", "requests", "exact")}, result.stderr


@pytest.mark.parametrize("text", [*MANIFESTS.values(), AS_JSON], ids=[*MANIFESTS, "JSON"])
def test_it_means_what_the_server_stores(text, worker_control_plane, tmp_path):
    stored = worker_control_plane.kubectl("apply", "--dry-run=server", "-o", "json", "-f", "-", stdin=text).stdout
    assert answer(tmp_path, text)[0] == answer(tmp_path, stored)[0]


def test_our_own_dry_run_sends_what_kubectl_would(control_plane, tmp_path):
    control_plane.api.load(CLUSTER)
    text = DEPLOYMENT.format(
        workload="", pod="hostIPC: n", container="stdin: y\n        resources: {limits: {cpu: 1, memory: }}"
    )
    assert answer(tmp_path, text, "--kubeconfig", control_plane.kubeconfig, "--dry-run=server")[0]["replicas"] == 3 + 6


def test_every_boolean_of_a_pod_takes_y_and_n(worker_control_plane):
    schemas = worker_control_plane.api.request("GET", "/openapi/v3/api/v1")["components"]["schemas"]
    found, waiting = {}, ["io.k8s.api.core.v1.PodTemplateSpec"]
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = schemas[name].get("properties", {})
            waiting += (each.partition('"')[0] for each in json.dumps(found[name]).split("#/components/schemas/")[1:])
    booleans = {key for fields in found.values() for key, each in fields.items() if each.get("type") == "boolean"}
    assert len(booleans) > 20
    assert booleans - BOOLEAN_FIELDS == set()


def test_a_repeated_key_and_a_null_selector_are_warned_of(tmp_path):
    assert "line 10: key 'disk' appears twice" in answer(tmp_path, MANIFESTS["nodeSelector: {disk: hdd, disk: ssd}"])[1]
    assert "line 1: key 'replicas' appears twice" in answer(tmp_path, AS_JSON)[1]
    assert "'disk' is null, which `kubectl apply` drops" in answer(tmp_path, MANIFESTS["nodeSelector: {disk: null}"])[1]
    joined = MANIFESTS["resources:"] * 2
    assert "key 'kind' appears twice, and the last is used; is a --- missing" in answer(tmp_path, joined)[1]


def test_y_and_n_stay_text_elsewhere(tmp_path):
    text = DEPLOYMENT.format(workload="", pod="nodeSelector: {y: n}", container="")
    assert answer(tmp_path, text)[0]["replicas"] == 0
