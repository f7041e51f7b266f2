"""Whatever comes in, the outcome is a result or a clear error."""

import contextlib
import copy
from pathlib import Path

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from exporter.cluster.state import ClusterState
from exporter.files.loading import load_files
from exporter.model.errors import InputError
from exporter.model.kinds import NODES
from exporter.model.objects import Node, NodeMeta
from exporter.model.quantity import parse_quantity
from exporter.model.selectors import Requirement
from exporter.probes.result import Result
from exporter.probes.spec import read_probe
from exporter.probes.status import content_of
from tests.support.checking import check
from tests.support.manifests import read_objects, write_objects

CASES = sorted(path.parent for path in (Path(__file__).parents[1] / "cases").glob("*/pod.yaml"))
EDGES = st.sampled_from(
    [0, -1, 2**31 - 1, 2**63, 10**30, 1e308, "9e18", "8Ei", "1n", "", "Exists", "Always", "\n", "%s"]
)
VALUES = st.recursive(
    EDGES | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=4,
)
several = settings(max_examples=max(300, settings().max_examples))


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


def damaged(data, value):
    value = copy.deepcopy(value)
    for _ in range(data.draw(st.integers(1, 2))):
        container, key = data.draw(st.sampled_from(list(places(value))))
        container[key] = data.draw(EDGES | VALUES)
    return value


def assert_answer_or_error(result):
    assert result.exit_code in (0, 2)
    if result.exit_code:
        assert result.stderr.splitlines()[-1].startswith("Error: ")
    else:
        assert 0 <= int(result.stdout.split()[0]) < 2**63


@several
@given(st.text("0123456789.+-eEkKMGim ", max_size=12) | VALUES)
def test_quantities(written):
    with contextlib.suppress(InputError):
        quantity = parse_quantity(written)
        assert parse_quantity(str(quantity)) == quantity


LABEL = st.sampled_from(["", "a", "1", "-1", "007", "1.5", "9" * 30, "+3"])


@several
@given(
    st.lists(st.none() | LABEL, max_size=5),
    st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Unknown"]),
    st.lists(LABEL, max_size=3),
)
def test_selectors_agree_on_columns_and_single_labels(labels, operator, values):
    state = ClusterState()
    for number, label in enumerate(labels):
        state.put(NODES, Node(NodeMeta(f"n{number}", labels={} if label is None else {"key": label})))
    requirement = Requirement("key", operator, tuple(values))
    assert state.snapshot().nodes.matching([requirement]).tolist() == [requirement.accepts(label) for label in labels]


@several
@given(st.sampled_from(CASES), st.data())
def test_probes(case, data):
    pod = yaml.safe_load((case / "pod.yaml").read_text())
    spec = damaged(data, {"template": pod, "minHeadroom": 1, "groupBy": ["kubernetes.io/hostname"]})
    probe = read_probe({"metadata": {"name": "p", "namespace": pod["metadata"].get("namespace")}, "spec": spec})
    result = Result(probe).evaluated(load_files([str(case / "cluster.yaml")]).state.snapshot())
    assert result.reason in ("", "InvalidSpec")
    status = content_of(result)
    assert 0 <= status["schedulableInstances"] < 2**63 if result.answer else status["message"].startswith("spec")


@several
@given(st.sampled_from(CASES), st.data())
def test_cluster_objects(tmp_path_factory, case, data):
    path = tmp_path_factory.getbasetemp() / "damaged-objects.yaml"
    write_objects(path, damaged(data, read_objects(case / "cluster.yaml")))
    flags = ("--explain", "--survive", "kubernetes.io/hostname")
    assert_answer_or_error(check("--from", path, "--podspec", case / "pod.yaml", *flags))


@several
@given(st.sampled_from(CASES), st.sampled_from(["cluster.yaml", "pod.yaml"]), st.data())
def test_bytes(tmp_path_factory, case, name, data):
    content = (case / name).read_bytes()
    at = data.draw(st.integers(0, len(content)))
    syntax = st.sampled_from([b"&a ", b"*a", b"!!int ", b"!x ", b"? ", b"<<: ", b"{", b"'", b"\n---\n", b"\\ud800"])
    path = tmp_path_factory.getbasetemp() / "damaged-bytes.yaml"
    path.write_bytes(
        content[:at] + data.draw(syntax | st.binary(max_size=4)) + content[at + data.draw(st.integers(0, 30)) :]
    )
    files = {"cluster.yaml": case / "cluster.yaml", "pod.yaml": case / "pod.yaml", name: path}
    assert_answer_or_error(check("--from", files["cluster.yaml"], "--podspec", files["pod.yaml"]))
