"""Each bad probe, with what its status must say."""

import pytest
import yaml

from exporter.probes.spec import read_probe

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SPREAD = "maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule"


def read_written(spec):
    return read_probe({"metadata": {"name": "p"}, "spec": yaml.safe_load(spec) if isinstance(spec, str) else spec})


def with_pod(fields):
    return read_written(f"template: {{spec: {{containers: [{{name: c}}], {fields}}}}}")


def with_container(fields):
    return read_written(f"template: {{spec: {{containers: [{{name: c, {fields}}}]}}}}")


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ("resources: {reqests: {cpu: 1}}", "resources.reqests: unknown field; did you mean requests?"),
        ("resources: {Limits: {cpu: 1}}", "resources.Limits: unknown field; did you mean limits?"),
        ("resources: {wanted: {cpu: 1}}", "resources.wanted: unknown field; expected one of requests, limits, claims"),
        ("resource: {requests: {cpu: 1}}", "resource: unknown field; did you mean resources?"),
        ("requests: {cpu: 1}", "requests: unknown field here; requests belongs under resources"),
        ("resources: {cpu: 1}", "resources.cpu: unknown field here; cpu belongs under resources.requests"),
        ("nodeSelector: {a: b}", "nodeSelector: unknown field here; nodeSelector belongs under the pod's spec"),
        ("resources: {requests: {memroy: 1Gi}}", "resources.requests.memroy: unknown resource; did you mean memory?"),
        ("resources: {requests: {cpu: lots}}", "resources.requests.cpu: 'lots' is not a quantity; write it like"),
        ("resources: {requests: {cpu: true}}", "resources.requests.cpu: expected a quantity"),
        ("resources: {requests: {cpu: null}}", "resources.requests.cpu: expected a quantity"),
        ("resources: {requests: {cpu: -1}}", "resources.requests.cpu: must not be negative"),
        ("resources: {requests: [cpu]}", "resources.requests: expected a map, got a list"),
        ("resources: {limits: {a.io/gpu: 0.5}}", "resources.limits.a.io/gpu: must be a whole number"),
        ("ports: [{containerPort: 80, hostport: 80}]", "ports[0].hostport: unknown field; did you mean hostPort?"),
        ("ports: [{containerPort: '80'}]", "ports[0].containerPort: expected a whole number, got '80'"),
        ("restartPolicy: always", "restartPolicy: 'always' is not valid; did you mean Always?"),
    ],
)
def test_bad_container(fields, problem):
    assert with_container(fields).problem.startswith(f"spec.template.spec.containers[0].{problem}")


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ("nodeSelecter: {a: b}", "nodeSelecter: unknown field; did you mean nodeSelector?"),
        ("node_selector: {a: b}", "node_selector: unknown field; did you mean nodeSelector?"),
        ("nodeSelector: {gpu: true}", "nodeSelector.gpu: expected text, got True; put it in quotes"),
        ("toleration: []", "toleration: unknown field; did you mean tolerations?"),
        ("tolerations: {key: a}", "tolerations: expected a list, got a map"),
        (
            "tolerations: [{key: a, operator: exists}]",
            "tolerations[0].operator: 'exists' is not valid; did you mean Exists?",
        ),
        ("podAntiAffinity: {}", "podAntiAffinity: unknown field here; podAntiAffinity belongs under spec.affinity"),
        (
            "affinity: {podAntiAffinity: {requiredDuringScheduling: []}}",
            f"affinity.podAntiAffinity.requiredDuringScheduling: unknown field; did you mean {REQUIRED}?",
        ),
        (
            f"affinity: {{podAffinity: {{{REQUIRED}: [{{}}]}}}}",
            f"affinity.podAffinity.{REQUIRED}[0].topologyKey: is required",
        ),
        (
            f"topologySpreadConstraints: [{{{SPREAD}, labelSelector: {{app: web}}}}]",
            "topologySpreadConstraints[0].labelSelector.app: unknown field; expected one of matchLabels",
        ),
        (
            f"topologySpreadConstraints: [{{{SPREAD}, minDomains: 0}}]",
            "topologySpreadConstraints[0].minDomains: must be at least 1",
        ),
        ("volumes: [{name: v, persistentVolumeClaim: {}}]", "volumes[0].persistentVolumeClaim.claimName: is required"),
        ("priority: 99999999999", "priority: is out of range"),
    ],
)
def test_bad_pod(fields, problem):
    assert with_pod(fields).problem.startswith(f"spec.template.spec.{problem}")


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ("null", "spec: exactly one of template and workloadRef is required"),
        ("{template: {}, workloadRef: {kind: Job, name: a}}", "spec: exactly one of template and workloadRef"),
        ("template: {spec: {}}", "spec.template.spec.containers: at least one container is required"),
        ("template: {containers: []}", "spec.template.containers: unknown field here; containers belongs under"),
        ("template: {metadata: {lables: {}}}", "spec.template.metadata.lables: unknown field; did you mean labels?"),
        ("workloadRef: {kind: deployment, name: a}", "spec.workloadRef.kind: 'deployment' is not valid; did you mean"),
        (
            "{workloadRef: {kind: Job, name: a}, minHeadrom: 1}",
            "spec.minHeadrom: unknown field; did you mean minHeadroom?",
        ),
        ("{workloadRef: {kind: Job, name: a}, groupBy: ['a b']}", "spec.groupBy[0]: 'a b' is not a valid label key"),
        ("{workloadRef: {kind: Job, name: a}, survive: [a, b, c, d, e]}", "spec.survive: has 5 keys; the limit is 4"),
    ],
)
def test_bad_spec(spec, problem):
    assert read_written(spec).problem.startswith(problem)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"hostAliases": nested(100_000)}, "is nested more than 64 levels deep"),
        ({"hostname": "x" * 300_000}, "is larger than the limit of 256 KiB"),
        ({"tolerations": [{"operator": "Exists"}] * 257}, "has 257 entries; the limit is 256"),
        ({"initContainers": [{"name": "c"}] * 64}, "has 65 containers; the limit is 64"),
        ({"overhead": {f"a.io/r{number}": 1 for number in range(33)}}, "has 33 different resources; the limit is 32"),
        ({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": "a"}] * 17}}}, "has 17 terms; the limit is 16"),
        ({"priorityClassName": "x" * 1025}, "is longer than 1024 characters"),
    ],
)
def test_limits(fields, problem):
    assert read_written({"template": {"spec": {"containers": [{"name": "c"}], **fields}}}).problem.endswith(problem)


def test_a_field_of_a_newer_kubernetes_is_named_and_passed_over():
    read = with_pod("futureField: {name: a}, hostUsers: false, dnsPolcy: Default")
    assert read.problem == ""
    assert read.unknown_fields == ("spec.template.spec.futureField", "spec.template.spec.dnsPolcy")


def test_numbers_and_nulls_are_valid():
    read = with_container("ports: null, resources: {requests: {cpu: 0.5, memory: 1048576}, limits: {cpu: 1}}")
    resources = read.spec.template.spec.containers[0].resources
    assert (resources.requests["cpu"].milli, resources.limits["cpu"].milli) == (500, 1000)


def test_a_bad_probe_keeps_its_severity():
    assert read_written("{severity: Critical}").spec.severity == "Critical"
