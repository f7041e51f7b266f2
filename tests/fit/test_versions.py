"""What differs from 1.34 to 1.37. Unless stated, a node has 4 cpus and the pod asks for 1."""

import re
from pathlib import Path

import pytest

from exporter.model.config import ClusterConfig
from exporter.model.features import FEATURES
from exporter.model.version import Version
from tests.support.objects import (
    DRIVER,
    HOST,
    REQUIRED,
    ZONE,
    apart,
    attach_limit,
    claim_template,
    container,
    manifest,
    node,
    pending,
    pod,
    quota,
    running,
    spread,
    storage_class,
    template,
    workload,
)

ROOT = Path(__file__).parents[2]
VERSIONS = ("1.34.3", "1.35.4", "1.36.2", "1.37.0")


def counts(ask, objects, subject, *flags):
    """One for each of the versions. Each must be exact."""
    statuses = [ask.json(objects, subject, f"--kubernetes-version={each}", *flags) for each in VERSIONS]
    assert [each["inexactBecause"] for each in statuses] == [[]] * len(VERSIONS)
    return [each["replicas"] for each in statuses]


def cpu(amount):
    return {"requests": {"cpu": amount}}


def with_status(on_node, **status):
    return on_node | {"status": on_node["status"] | status}


def seen(name, amount):
    return {"name": name, "resources": cpu(amount), "allocatedResources": {"cpu": amount}}


BARE = {"name": "bare", "image": "registry.example/app:1"}
INFEASIBLE = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]
POD_LEVEL = running("old", "a", containers=[BARE], resources=cpu("1"))
OVERHEAD = with_status(running("old", "a", overhead={"cpu": "1"}), resources=cpu("1"), allocatedResources={"cpu": "2"})


@pytest.mark.parametrize(
    ("holder", "expected"),
    [
        (with_status(POD_LEVEL, resources=cpu("3"), allocatedResources={"cpu": "3"}), [3, 3, 1, 1]),
        (
            with_status(
                running("old", "a", containers=[BARE], resources=cpu("3")),
                resources=cpu("1"),
                allocatedResources={"cpu": "1"},
                conditions=INFEASIBLE,
            ),
            [1, 1, 3, 3],
        ),
        (
            with_status(
                running("old", "a", containers=[container("x", "1"), container("y", "2")]),
                containerStatuses=[seen("x", "2"), seen("y", "1")],
            ),
            [0, 0, 0, 1],
        ),
        (
            with_status(
                running("old", "a", initContainers=[container("init")]), initContainerStatuses=[seen("init", "3")]
            ),
            [3, 3, 3, 1],
        ),
        (with_status(running("old", "a"), resources=cpu("3"), allocatedResources={"cpu": "1"}), [3, 3, 3, 1]),
        (
            with_status(running("old", "a"), containerStatuses=[{"name": "main", "allocatedResources": {"cpu": "3"}}]),
            [3, 3, 3, 1],
        ),
        (OVERHEAD, [2, 2, 2, 1]),
    ],
    ids=["pod level", "infeasible", "swap", "init", "pod's status", "allocated only", "overhead"],
)
def test_what_a_running_pod_holds(ask, holder, expected):
    assert counts(ask, [node("a"), holder], pod()) == expected


def test_doubled_overhead_is_a_doubt_only_where_a_fix_would_change_the_count(ask):
    later, objects = "--kubernetes-version=1.37.5", [node("a"), OVERHEAD]
    status = ask.json(objects, pod(), later)
    assert (status["replicas"], status["exact"]) == (1, False)
    assert ask.json(objects, pod("3"), later)["exact"]
    settled = ask.json(objects, pod(), later, "--feature-gates=OverheadCountedTwice=false")
    assert (settled["replicas"], settled["exact"]) == (2, True)


def default_request(amount):
    return manifest(
        "LimitRange", "defaults", spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": amount}}]}
    )


@pytest.mark.parametrize(
    ("objects", "spec", "expected"),
    [
        (
            [node("a"), default_request("250m")],
            {"containers": [BARE], "resources": {"limits": {"cpu": "2"}}},
            [2, 2, 2, 16],
        ),
        (
            [node("a"), default_request("1")],
            {"containers": [container(), BARE], "resources": {"limits": {"cpu": "3"}}},
            [0, 0, 0, 2],
        ),
        (
            [node("a", "16"), quota({"limits.cpu": "4"})],
            {"containers": [BARE | {"resources": cpu("500m") | {"limits": {"cpu": "1"}}}], "resources": cpu("2")},
            [4, 4, 4, 2],
        ),
    ],
)
def test_pod_level_defaults_come_after_admissions_from_1_37(ask, objects, spec, expected):
    assert counts(ask, objects, pod(**spec)) == expected


@pytest.mark.parametrize(("scope", "expected"), [("NotBestEffort", [4, 4, 4, 1]), ("BestEffort", [1, 1, 1, 4])])
def test_empty_pod_level_resources_decide_the_class_until_1_37(ask, scope, expected):
    scoped = quota({"pods": "1"})
    scoped["spec"]["scopes"] = [scope]
    assert counts(ask, [node("a"), scoped], pod(resources={})) == expected


ELSEWHERE = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["default"]}]}
SHUNNING = pod(**apart(HOST, {"app": "w"}, namespaceSelector=ELSEWHERE))


def test_a_negative_namespace_selector_works_again_in_1_37(ask):
    assert counts(ask, [node("a"), running("w", "a", labels={"app": "w"})], SHUNNING) == [0, 0, 0, 3]


@pytest.mark.parametrize("version", ["1.34.12", "1.35", "v1.36.9-gke.100"])
def test_a_release_that_may_have_the_backport_is_a_doubt_only_where_it_matters(ask, version):
    flag, objects = f"--kubernetes-version={version}", [node("a"), running("w", "a", labels={"app": "w"})]
    status = ask.json(objects, SHUNNING, flag)
    assert (status["replicas"], status["exact"]) == (0, False)
    assert ask.json([node("a")], SHUNNING, flag)["exact"]
    (gate,) = re.findall(r"--feature-gates=(\w+)=true", status["inexactBecause"][0])
    settled = ask.json(objects, SHUNNING, flag, f"--feature-gates={gate}=false")
    assert (settled["replicas"], settled["exact"]) == (3, True)


def test_a_driver_can_bar_the_nodes_that_lack_it(ask):
    def objects(**spec):
        driver = manifest("CSIDriver", DRIVER, apiVersion="storage.k8s.io/v1", spec=spec)
        return [node("a", zone="x"), node("b", zone="x"), storage_class(), attach_limit("a", 20), driver]

    subject = pod(volumes=[{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": claim_template()["spec"]}}}])
    status = ask.json(objects(preventPodSchedulingIfMissing=True), subject, "--kubernetes-version=1.37.0")
    assert (status["replicas"], status["exact"]) == (4, True)
    assert f"1 {DRIVER} CSI driver is not installed on the node" in status["failReason"]["failMessage"]
    assert counts(ask, objects(), subject) == [8] * 4
    assert ask.count(objects(), subject, "--kubernetes-version=1.35.4", "--feature-gates=VolumeLimitScaling=true") == 4


RULES = {
    "restartPolicy": "Never",
    "restartPolicyRules": [{"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [42]}}],
}
RESTARTING = {"containers": [container() | RULES]}


def declaring(name, *features):
    return with_status(node(name), declaredFeatures=list(features))


def test_a_pod_needs_a_node_that_declares_its_features_and_an_api_server_that_admits_them(ask):
    objects = [declaring("a", "RestartAllContainersOnContainerExits"), node("b")]
    assert counts(ask, objects, pod(**RESTARTING)) == [8, 0, 4, 4]
    assert ask.count(objects, pod(**RESTARTING), "--kubernetes-version=1.36.2", "--add-nodes=a:1,b:1") == 8
    assert "give --kubernetes-version" in ask.json(objects, pod(**RESTARTING))["inexactBecause"][0]


def test_a_pending_pod_is_explained_by_the_features_that_it_needs(ask):
    (group,) = ask.pending([node("a"), pending("waiting", **RESTARTING)], "--kubernetes-version=1.36.2")
    assert (group["state"], group["reason"]) == ("Refused", "NodeFeatures")


@pytest.mark.parametrize(
    ("gate", "spec", "by_default"),
    [
        ("UserNamespacesHostNetworkSupport", {"hostNetwork": True, "hostUsers": False}, 0),
        (
            "VolumeBindMountOptions",
            {
                "containers": [
                    container() | {"volumeMounts": [{"name": "v", "mountPath": "/v", "bindMountOptions": ["noexec"]}]}
                ]
            },
            8,
        ),
    ],
)
def test_features_that_are_off_by_default(ask, gate, spec, by_default):
    objects = [declaring("a", gate), node("b")]
    assert counts(ask, objects, pod(**spec)) == [by_default] * 4
    assert ask.count(objects, pod(**spec), "--kubernetes-version=1.37.0", f"--feature-gates={gate}=true") == 4


HAS_ZONE = {"matchExpressions": [{"key": ZONE, "operator": "Exists"}]}


def test_bound_copies_get_their_nodes_zone_from_1_35(ask):
    subject = pod(affinity={"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, "labelSelector": HAS_ZONE}]}})
    assert counts(ask, [node("a", zone="x"), node("b", zone="y")], subject) == [8, 2, 2, 2]
    assert counts(ask, [node("a", zone="x"), node("b")], subject) == [8, 5, 5, 5]


def test_a_spread_that_counts_by_the_zone_label_is_not_exact(ask):
    objects = [node("a", zone="x"), node("b", zone="y")]
    assert not ask.json(objects, pod(**spread(labelSelector=HAS_ZONE)), "--kubernetes-version=1.35.4")["exact"]
    assert counts(ask, objects, pod(**spread())) == [8] * 4


def test_portworx_volumes_count_without_the_annotation_from_1_36(ask):
    limit = attach_limit("a", 2)
    limit["spec"]["drivers"][0]["name"] = "pxd.portworx.com"
    subject = pod(volumes=[{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": claim_template()["spec"]}}}])
    assert counts(ask, [node("a", zone="x"), limit, storage_class("kubernetes.io/portworx-volume")], subject) == [
        4,
        4,
        2,
        2,
    ]


COMPARING = {"tolerations": [{"key": "example.com/sla", "operator": "Gt", "value": "900"}]}
BY_SLA = [
    node(f"n{each}", taints=[{"key": "example.com/sla", "value": str(each), "effect": "NoSchedule"}])
    for each in (800, 950)
]


def test_a_comparing_toleration_needs_its_gate_or_a_stored_template(ask, plan):
    assert "Deployment web: tolerations[0].operator" in plan.error(
        BY_SLA, release=[workload("Deployment", template(**COMPARING))]
    )
    refused = ask.run(BY_SLA, pod(**COMPARING), "--kubernetes-version=1.37.0")
    assert refused.exit_code == 2
    assert "TaintTolerationComparisonOperators" in refused.stderr
    assert ask.count(BY_SLA, pod(**COMPARING), "--feature-gates=TaintTolerationComparisonOperators=true") == 4
    assert ask.count([*BY_SLA, workload("Deployment", template(**COMPARING))], "deployment/web") == 4


@pytest.mark.parametrize(
    ("subject", "doubt"),
    [
        (pod(schedulingGroup={"podGroupName": "g"}), "the group 'g', which is not among the podgroups"),
        (pod(workloadRef={"name": "w", "podGroup": "g"}), "the group 'w', which is not among the workloads"),
        (workload("Job", scheduling={"policy": {"gang": {}}}), "gang scheduling"),
    ],
    ids=["schedulingGroup", "workloadRef", "Job"],
)
def test_a_gang_whose_group_is_not_known_is_not_exact(ask, subject, doubt):
    assert doubt in ask.json([node("a")], subject, "--kubernetes-version=1.37.0")["inexactBecause"][0]


def test_a_displaced_pod_of_a_gang_is_not_exact(ask):
    objects = [node("a", zone="x"), node("b", zone="y"), running("one", "a", schedulingGroup={"podGroupName": "g"})]
    assert "name the group 'g'" in ask.json(objects, pod(), f"--survive={ZONE}")["inexactBecause"][0]


def test_a_newer_cluster_gets_one_warning_that_names_it(ask, plan):
    objects, flag = [node("a", zone="x"), node("b", zone="y")], "--kubernetes-version=v1.39.1"
    assert ask.run(objects, pod(), flag, f"--survive={ZONE}", "--add-nodes=a:1").stderr.count("v1.39.1") == 1
    assert ask.run_pending(objects, flag).stderr.count("v1.39.1") == 1
    assert plan.run(objects, flag).output.count("v1.39.1") == 1
    (note,) = ask.status(objects, config=ClusterConfig(Version.parse("v1.39.1")), template=template())["notes"]
    assert "v1.39.1 is newer than 1.37" in note
    assert "newer" not in ask.run(objects, pod(), "--kubernetes-version=1.37.9").stderr


def test_an_unknown_field_is_a_doubt_only_on_a_newer_cluster(ask):
    exact = [
        ask.json([node("a")], pod(quantumAffinity={}), f"--kubernetes-version={each}")["exact"]
        for each in ("1.37.0", "1.38.0")
    ]
    assert exact == [True, False]


def test_files_take_a_newer_version_from_their_kubelets(ask):
    def objects(version):
        return [with_status(node("a"), nodeInfo={"kubeletVersion": version}), running("w", "a", labels={"app": "w"})]

    assert [ask.count(objects(each), SHUNNING) for each in ("v1.37.1-eks-abc", "v1.31.2")] == [3, 0]
    assert ask.count(objects("v1.37.1"), SHUNNING, "--kubernetes-version=1.34.3") == 0


def test_gates_follow_the_emulated_version_and_other_changes_the_binary():
    version = Version.parse("v1.37.0", "1.35")
    assert [version.has(FEATURES[each]) for each in ("DRAExtendedResource", "ResizeByPodTotals")] == [False, True]


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--kubernetes-version=latest", "such as 1.36.2"),
        ("--feature-gates=DRADeviceTaints", "NAME=true"),
        ("--feature-gates=DRADeviceTaint=true", "did you mean DRADeviceTaints"),
        ("--feature-gates=AllAlpha=true", "name each gate"),
    ],
)
def test_a_bad_flag_is_an_error_that_names_the_cause(ask, flag, words):
    done = ask.run([node("a")], pod(), flag)
    assert done.exit_code == 2
    assert words in done.stderr


def test_a_control_planes_whole_list_of_gates_can_be_pasted(ask):
    done = ask.run([node("a")], pod(resources=cpu("2")), "--feature-gates", "WatchList=true, PodLevelResources=False,")
    assert done.stdout == "4\n"
    assert "'WatchList' is not modelled" in done.stderr


def test_only_the_table_compares_versions():
    comparing = [
        each.name for each in (ROOT / "exporter").rglob("*.py") if re.search(r"\.minor\s*[<>=]", each.read_text())
    ]
    assert sorted(comparing) == ["file_versions.py", "version.py"]


def test_the_table_that_the_docs_link_to_describes_every_feature():
    assert "(../exporter/model/features.py)" in (ROOT / "docs" / "accuracy.md").read_text()
    table = (ROOT / "exporter" / "model" / "features.py").read_text()
    assert set(re.findall(r'^# .*\n\w+ = \w+\("(\w+)"', table, re.MULTILINE)) == set(FEATURES)
