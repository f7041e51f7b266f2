"""Files as people save them give the same answer; broken ones say where."""

import gzip
import json
from pathlib import Path

import pytest
import yaml

from exporter.files import documents
from tests.support.checking import check

CASE = Path(__file__).parents[1] / "cases" / "seed-okd-88"
CLUSTER, POD = (CASE / "cluster.yaml").read_text(), (CASE / "pod.yaml").read_text()
OBJECTS = list(yaml.safe_load_all(CLUSTER))
LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}
NODE = "apiVersion: v1\nkind: Node\nmetadata: {name: n}\n"


def as_typed_list(kind):
    items = [
        {key: each[key] for key in each.keys() - {"kind", "apiVersion"}} for each in OBJECTS if each["kind"] == kind
    ]
    return json.dumps({"kind": f"{kind}List", "items": items})


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "empty documents": lambda text: f"# note\n---\n---\n{text}\n---\n# end\n...\n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "lower-case kind": lambda text: text.replace("kind: Pod", "kind: pod").encode(),
    "numbers": lambda text: text.replace("150m", "0.15").replace("'110'", "110").replace("100Mi", "104857600").encode(),
    "nulls": lambda text: text.replace(
        "\nmetadata:\n", "\nmetadata:\n  annotations:\n  creationTimestamp: null\n"
    ).encode(),
    "timestamp": lambda text: text.replace("\nmetadata:\n", "\nmetadata:\n  annotations: {at: 2026-01-11}\n").encode(),
    "json stream": lambda text: "\n".join(json.dumps(each, indent="\t") for each in yaml.safe_load_all(text)).encode(),
    "flow": lambda text: yaml.safe_dump_all(yaml.safe_load_all(text), default_flow_style=True).encode(),
}


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def ask(tmp_path, cluster=CLUSTER, pod=POD):
    return check("--from", write(tmp_path, "cluster", cluster), "--podspec", write(tmp_path, "pod", pod))


@pytest.mark.parametrize("how", SAVED)
def test_saved_another_way(tmp_path, how):
    assert ask(tmp_path, SAVED[how](CLUSTER), SAVED[how](POD)).output == "88\n"


@pytest.mark.parametrize(
    "cluster",
    [
        json.dumps(LIST),
        yaml.safe_dump(LIST),
        json.dumps(OBJECTS),
        as_typed_list("Node") + as_typed_list("Pod"),
        f"{CLUSTER}---\n{CLUSTER}",
        f"{CLUSTER}---\napiVersion: longhorn.io/v1\nkind: Node\nmetadata: {{name: m0}}\n---\nkind: Service\n",
    ],
    ids=["json list", "yaml list", "array", "typed lists", "twice", "other kinds"],
)
def test_lists(tmp_path, cluster):
    assert ask(tmp_path, cluster).stdout == "88\n"


def test_a_large_json_list(tmp_path):
    assert ask(tmp_path, json.dumps(LIST | {"padding": "x" * 9_000_000})).stdout == "88\n"


def test_folders_repeats_and_standard_input(tmp_path):
    nodes = write(tmp_path / "all", "nodes.json.gz", gzip.compress(as_typed_list("Node").encode()))
    pods = write(tmp_path / "all", "more/pods.yml", as_typed_list("Pod"))
    write(tmp_path / "all", "notes.txt", "not: [yaml")
    for sources in ([tmp_path / "all"], [nodes, pods], [nodes, "--from", pods]):
        assert check("--from", *sources, "--podspec", "-", stdin=POD).stdout == "88\n"


def test_anchors_and_merges(tmp_path):
    pod = """
    kind: Pod
    spec:
      containers:
      - &first {name: a, resources: {requests: &half {cpu: 75m, memory: 50Mi}}}
      - {<<: *first, name: b}
      initContainers: [{name: c, resources: {limits: *half}}]
    """
    assert ask(tmp_path, pod=pod).output == "88\n"


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 10)}]\n" for level in range(1, 12)
)
CHAIN = "a0: &a0 []\n" + "".join(f"a{level}: &a{level} [*a{level - 1}]\n" for level in range(1, 200))


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "the file is empty"),
        ("kind: Node\n\tname: x\n", "line 2: not valid YAML"),
        ('{"kind": "Node",\n "items": [}', "line 2: not valid JSON"),
        (NODE + NODE, "line 1: two objects run together; is a --- missing between them?"),
        ("kind: Node\nmetadata: {{ .Values.x }}\n", "line 2: a key must be plain text; is this a template"),
        ("NAME   STATUS\nn1     Ready\n", "line 1: expected a Kubernetes object"),
        ("metadata: {name: n}\n", "line 1: kind is missing"),
        ("apiVersion: v1\nkind: Pods\n", "line 1: Pods: unknown kind; did you mean Pod?"),
        ("apiVersion: argoproj.io/v1alpha1\nkind: Rolout\n", "line 1: Rolout: unknown kind; did you mean Rollout?"),
        ("kind: PodLst\nitems: [metadata: {name: a}]\n", "line 1, item 1: kind is missing"),
        ("kind: Node\n", "line 1: Node: metadata.name is missing"),
        (
            f"{NODE}status: {{allocatable: {{cpu: many}}}}",
            "line 1: Node n: status.allocatable[...]: 'many' is not a quantity",
        ),
        (
            f"{NODE}---\n{NODE}spec: {{unschedulable: true}}",
            "line 5: Node n: differs from the object of the same name at",
        ),
        (b"kind: Node\n# caf\xe9\n", "line 2: not UTF-8 or UTF-16 text"),
        (gzip.compress(CLUSTER.encode(), mtime=0)[:-20], "not a complete gzip file"),
        ("a: &a [*a]", "line 1: alias 'a' has no anchor before it"),
        (BOMB, "line 6: aliases expand to more than 1,000,000 values"),
        (CHAIN, "line 100: nested more than 100 levels deep"),
        ("a: " + "[" * 101 + "]" * 101, "line 1: nested more than 100 levels deep"),
        ("- " * 100_000, "line 1: nested more than 100 levels deep"),
        ('{"a":' * 100_000, "nested more than 100 levels deep"),
        (
            "kind: ClusterSnapshot\nformatVersion: 2\n",
            "line 1: ClusterSnapshot: formatVersion is 2; this release reads 1",
        ),
    ],
    ids=lambda value: repr(value[:25]),
)
def test_broken_cluster_file(tmp_path, content, problem):
    result = ask(tmp_path, content)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"Error: {tmp_path / 'cluster'}: {problem}")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_size_limit(tmp_path, pack):
    result = ask(tmp_path, pod=pack(POD.encode() + b"#" * documents.MAX_PODSPEC_BYTES))
    assert (result.exit_code, result.stderr) == (2, f"Error: {tmp_path / 'pod'}: larger than the limit of 16 MiB\n")


def test_missing_file(tmp_path):
    result = check("--from", tmp_path / "gone", "--podspec", CASE / "pod.yaml")
    assert result.stderr == f"Error: {tmp_path / 'gone'}: cannot be read: No such file or directory\n"


def test_millibytes_are_valid_and_earn_a_warning(tmp_path):
    result = ask(tmp_path, pod=POD.replace("100Mi", "100m"))
    assert result.stdout == "88\n"
    assert "memory: 100m counts thousandths of a byte; did you mean 100Mi?" in result.stderr


def test_nodes_without_pods_earn_a_warning(tmp_path):
    assert "the files have no running pods" in ask(tmp_path, as_typed_list("Node")).stderr
