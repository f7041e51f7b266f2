"""The dumps that support engineers are sent, as folders and as archives, whole and in part."""

import gzip
import io
import json
import tarfile
import zipfile

import pytest
import yaml

from exporter.files import archives, dumps, text
from exporter.model.words import counted
from tests.end_to_end.live.terminal import on_terminal
from tests.support.checking import check
from tests.support.manifests import write_objects
from tests.support.objects import manifest, node, pod, quota, running, workload
from tests.support.waiting import PATIENCE

NODES = [node("a"), node("b")]
SYSTEM, WEB = (
    running("dns", "a", meta={"namespace": "kube-system"}),
    running("web", "b", "2", meta={"namespace": "shop"}),
)
ROOM = 5
LOGS = b"==== START logs for container c of pod a/b ====\n%s==== END logs for container c of pod a/b ====\n"


def bare(obj):
    return {key: value for key, value in obj.items() if key not in ("kind", "apiVersion")}


def typed(kind, *items, **meta):
    return {"kind": f"{kind}List", "apiVersion": "v1", "metadata": meta, "items": list(map(bare, items))}


def versioned(obj, number):
    return obj | {"metadata": obj["metadata"] | {"resourceVersion": str(number)}}


BUNDLE = {
    "version.yaml": {"apiVersion": "troubleshoot.sh/v1beta2", "kind": "SupportBundle", "spec": {}},
    "analysis.json": [{"name": "pods", "involvedObject": {"kind": "Pod", "name": "web"}}],
    "cluster-info/cluster_version.json": {"info": {"major": "1"}, "string": "v1.33.4"},
    "cluster-resources/resources.json": [{"groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod"}]}],
    "cluster-resources/events/shop.json": b'{"kind": "EventList", "items": [{"involvedObject": {"kind": "Pod"***',
    "cluster-resources/nodes.json": list(map(bare, NODES)),
    "cluster-resources/pods/kube-system.json": typed("Pod", SYSTEM),
    "cluster-resources/pods/shop.json": [bare(WEB)],
    "cluster-resources/pods/idle.json": [],
    "cluster-resources/limitranges/shop.json": None,
    "cluster-resources/pods/logs/shop/web/main.log": b"\xff\x00",
    "node-metrics/a.json": {"node": {"nodeName": "a"}, "pods": [{"podRef": {"name": "dns"}}]},
    "host-collectors/empty.json": b"",
}
MUST_GATHER = {
    "image/cluster-scoped-resources/core/nodes/a.yaml": NODES[0],
    "image/cluster-scoped-resources/core/nodes/b.yaml": NODES[1],
    "image/namespaces/kube-system/core/pods.yaml": typed("Pod", SYSTEM),
    "image/namespaces/shop/core/pods.yaml": typed(
        "Pod", versioned(running("web", None, meta={"namespace": "shop"}), 9)
    ),
    "image/namespaces/shop/pods/web/web.yaml": versioned(WEB, 10),
    "image/namespaces/shop/core/secrets.yaml": {"apiVersion": "v1", "kind": "SecretList", "items": None},
    "image/etcd_info/member_list.json": {"header": {"cluster_id": 2**64 - 1}},
    "image/monitoring/rules.json": b"curl: (7) Failed to connect: {",
}
INSIGHTS = {
    "config/node/a.json": bare(NODES[0]),
    "config/node/b.json": bare(NODES[1]),
    "config/pod/kube-system/dns.json": bare(SYSTEM),
    "conditional/namespaces/shop/pods/web/web.json": bare(WEB),
    "config/proxy.json": {"metadata": {"name": "cluster"}, "spec": {}},
    "config/workload_info.json": {"pods": 2, "namespaces": {}},
    "insights-operator/gathers.json": {"status_reports": []},
}
EXPORT = {"pods": [bare(SYSTEM), bare(WEB)], "nodes": list(map(bare, NODES)), "pvs": None, "namespaces": []}


def encoded(name, content):
    if isinstance(content, bytes):
        return content
    return (yaml.safe_dump(content) if name.endswith(".yaml") else json.dumps(content, indent=1)).encode()


def save(folder, files, form="folder"):
    path = folder / f"dump.{form}"
    if form == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(f"top/{name}", encoded(name, content))
            archive.writestr("__MACOSX/top/._pods.json", b"\0\5")
    elif form == "folder":
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(encoded(name, content))
    else:
        with tarfile.open(path, f"w:{form[4:]}") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(f"./top/{name}")
                member.size = len(data := encoded(name, content))
                archive.addfile(member, io.BytesIO(data))
    return path


@pytest.fixture
def ask(tmp_path):
    small = write_objects(tmp_path / "pod.yaml", [pod()])

    def run(*sources, stdin=None):
        for number, each in enumerate(sources):
            if isinstance(each, bytes):
                (tmp_path / f"file{number}").write_bytes(each)
        named = [tmp_path / f"file{number}" if isinstance(each, bytes) else each for number, each in enumerate(sources)]
        return check("--podspec", small, "--from", *named, stdin=stdin)

    return run


def refusal(result):
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.stderr
    return result.stderr


@pytest.mark.parametrize("form", ["folder", "tar", "tar.gz", "tar.xz", "tar.bz2", "zip"])
@pytest.mark.parametrize(
    ("files", "side_files", "doubt"),
    [(BUNDLE, 7, ""), (MUST_GATHER, 2, "a must-gather has the pods of only"), (INSIGHTS, 3, "an Insights archive has")],
    ids=["troubleshoot", "must-gather", "Insights"],
)
def test_each_tools_layout(files, side_files, doubt, form, ask, tmp_path):
    result = ask(save(tmp_path, files, form))
    passed_over, *others = result.stderr.splitlines()
    assert result.stdout == f"{ROOM}\n"
    assert passed_over.startswith(f"Warning: skipped {counted(side_files, 'file')} without Kubernetes objects: ")
    doubts = [doubt, "limitranges are missing from a dump", "resourcequotas are missing from a dump"] if doubt else []
    assert all(each.startswith(f"Warning: not exact: {start}") for each, start in zip(others, doubts, strict=True))


def test_all_the_pods_and_policies_beside_a_must_gather_make_it_whole(ask, tmp_path):
    grown = versioned(running("web", "b", "3", meta={"namespace": "shop"}), 11)
    with_pods = save(tmp_path, MUST_GATHER), encoded("", typed("Pod", SYSTEM, grown))
    result = ask(*with_pods)
    assert (result.stdout, "has the pods of only" in result.stderr) == (f"{ROOM - 1}\n", False)
    assert "not exact: resourcequotas" in result.stderr
    result = ask(*with_pods, encoded("", typed("ResourceQuota")), encoded("", typed("LimitRange")))
    assert (result.stdout, "not exact" in result.stderr) == (f"{ROOM - 1}\n", False)


def test_pods_that_were_listed_with_a_selector_are_not_taken_for_all(ask):
    def with_ready(pods):
        deployment = workload("Deployment", name="cart", status={"readyReplicas": pods}, meta={"namespace": "shop"})
        carts = running("cart", "a", "0", {"app": "web"}, meta={"namespace": "shop"})
        return ask(encoded("", {"kind": "List", "items": [*NODES, SYSTEM, WEB, carts, deployment]})).stderr

    assert "not exact: the files have 1 of the 5 ready pods of Deployment shop/cart" in with_ready(5)
    assert with_ready(1) == ""


@pytest.mark.parametrize(
    ("changes", "doubt"),
    [
        ({"cluster-resources/pods-errors.json": {"data": "forbidden"}}, "could not list all pods"),
        ({"cluster-resources/resource-quota-errors.json": ["forbidden"]}, "resourcequotas could not be listed"),
        ({"cluster-resources/pods/kube-system.json": ...}, "has the pods of only 2 namespaces"),
        ({"cluster-info/cluster_version.json": {"string": "v1.99.0"}}, "1.99.0"),
    ],
)
def test_what_a_bundle_says_of_itself(changes, doubt, ask, tmp_path):
    files = {name: content for name, content in (BUNDLE | changes).items() if content is not ...}
    assert doubt in ask(save(tmp_path, files)).stderr


@pytest.mark.parametrize("form", ["folder", "tar.gz"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cluster-resources/pods/shop.json", b""),
        ("cluster-resources/pods/shop.json", b"Error from server (Forbidden): pods is forbidden"),
        ("cluster-resources/nodes.json", encoded("", NODES)[:-30]),
        ("all-pods.json", {"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "forbidden"}),
        ("saved.json", encoded("", typed("Pod", WEB))[:90]),
        ("saved.yaml", encoded(".yaml", typed("Pod", WEB)).replace(b"    - image", b"\t- image")),
        ("saved.yaml", b"just words\n---\n" + encoded(".yaml", WEB)),
        ("saved.yaml", {key: value for key, value in pod().items() if key != "kind"}),
        ("saved.json", typed("Pod", WEB, remainingItemCount=1)),
        ("limits.yaml", encoded(".yaml", quota({"pods": "1"})) + b"  - ["),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_damaged_file_that_matters_is_an_error(name, content, form, ask, tmp_path):
    assert name in refusal(ask(save(tmp_path, BUNDLE | {name: content}, form)))


def test_a_folder_of_side_files_alone_is_an_error(ask, tmp_path):
    assert "none of its files contains Kubernetes objects" in refusal(ask(save(tmp_path, {"a.json": {"a": 1}})))


@pytest.mark.parametrize("form", ["tar", "tar.gz", "zip"])
def test_an_archive_that_is_cut_anywhere_is_an_error(form, ask, tmp_path):
    whole = save(tmp_path, BUNDLE, form).read_bytes()
    end = len(whole.rstrip(b"\0")) if form == "tar" else len(whole)
    for size in (*range(512, end, 512), end - 1):
        assert "not a complete" in refusal(ask(whole[:size])), size


def test_a_tar_comes_through_a_pipe_and_a_zip_says_that_it_cannot(ask, tmp_path):
    assert ask("-", stdin=save(tmp_path, BUNDLE, "tar.gz").read_bytes()).stdout == f"{ROOM}\n"
    assert "give its path" in refusal(ask("-", stdin=save(tmp_path, BUNDLE, "zip").read_bytes()))


@pytest.mark.parametrize("form", ["tar.gz", "zip"])
def test_the_limits_hold_in_an_archive(form, ask, tmp_path, monkeypatch):
    deep = {"pods.yaml": b"items: " + b"[" * 101 + b"]" * 101}
    assert "nested more than 100 levels deep" in refusal(ask(save(tmp_path, deep, form)))
    monkeypatch.setattr(dumps, "MAX_CLUSTER_BYTES", 2 * 1024**2)
    filler = b"{}" + b" " * 1024**2
    for files in ({"a.json": filler, "b.json": filler}, {"a.json.gz": gzip.compress(filler * 2)}):
        assert "larger than the limit of 2 MiB" in refusal(ask(save(tmp_path, BUNDLE | files, form)))
    assert ask(save(tmp_path, BUNDLE | {"a.log": filler * 3}, form)).stdout == f"{ROOM}\n"
    for limit in ("MAX_ARCHIVE_FILES", "MAX_ARCHIVE_BYTES"):
        with monkeypatch.context() as patched:
            patched.setattr(archives, limit, 5)
            assert "contains more than the limit" in refusal(ask(save(tmp_path, BUNDLE, form)))


def test_one_object_is_limited_and_a_list_is_not(ask, monkeypatch):
    monkeypatch.setattr(text, "MAX_OBJECT_BYTES", 2 * 1024**2)
    large = [manifest("Secret", str(number), data={"a": "x" * 500_000}) for number in range(8)]
    for name in (".json", ".yaml"):
        assert ask(encoded(name, {"items": [*large, *NODES, SYSTEM, WEB], "kind": "List"})).stdout == f"{ROOM}\n"
        assert "one object is larger than the limit of 2 MiB" in refusal(ask(encoded(name, {"other": large})))


def test_a_large_file_shows_progress_on_a_terminal(tmp_path):
    large = [manifest("Secret", str(number), data={"a": "x" * 500_000}) for number in range(5)]
    (path := tmp_path / "large.json").write_bytes(encoded("", [*large, *NODES, SYSTEM, WEB]))
    with on_terminal("check", "--podspec", write_objects(tmp_path / "p.yaml", [pod()]), "--from", path) as (
        run,
        screen,
    ):
        assert run.communicate(timeout=PATIENCE)[0] == f"{ROOM}\n"
    assert "Reading large.json: 2 MiB" in screen()
    assert screen().endswith("\r\x1b[K")


def test_a_fault_far_into_a_file_and_yaml_behind_large_json(ask):
    first = encoded("", [*(manifest("Secret", str(number)) for number in range(15_000)), *NODES]) + b"\n"
    assert ask(first + b"---\n" + encoded(".yaml", typed("Pod", SYSTEM, WEB))).stdout == f"{ROOM}\n"
    line = first.count(b"\n") + 3
    assert f"line {line}: not valid YAML" in refusal(ask(first + b"---\na: b\n\tc\n"))
    assert ": after line " in refusal(ask(first + b"{]\n\n"))


def test_the_simulators_export_brings_its_scheduler_profile(ask):
    assert (result := ask(encoded("", EXPORT))).output == f"{ROOM}\n", result.stderr
    only_a = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}]}
    arguments = {"addedAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": only_a}}
    export = encoded(
        "",
        EXPORT | {"schedulerConfig": {"profiles": [{"pluginConfig": [{"name": "NodeAffinity", "args": arguments}]}]}},
    )
    assert ask(export).output == "3\n"
    assert "not exact: the export's schedulerConfig is not used: the export comes" in ask("-", stdin=export).stderr
    odd = ask(encoded("", EXPORT | {"schedulerConfig": {"healthzBindAddress": "", "profiles": [{"plugins": 1}]}}))
    assert (odd.stdout, "is not used: " in odd.stderr, "healthz" in odd.stderr) == (f"{ROOM}\n", True, False)


@pytest.mark.parametrize("name", [".json", ".yaml"])
@pytest.mark.parametrize(
    "log", [b"", b"no newline", b"\xff\xfe{\n---\n", LOGS.replace(b"a/b", b"a/c") % b"", b"x" * 3_000_000], ids=len
)
def test_logs_of_any_content_are_left_out(name, log, ask):
    lists = [typed("Node", *NODES), typed("Pod", SYSTEM), typed("Pod", WEB)]
    stream = (b"\n" + LOGS % log + b"---\n" * (name == ".yaml")).join(encoded(name, each) for each in lists)
    assert ask(stream + b"\nCluster info dumped to standard output\n").output == f"{ROOM}\n"
    assert "ends in the middle of a container's log" in refusal(ask(stream[: stream.index(b"==== END")]))


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_what_the_real_kubectl_dumps(output, control_plane, ask, tmp_path):
    control_plane.api.load([manifest("Namespace", "shop"), *NODES, SYSTEM, WEB])

    def dump(*flags):
        # The nodes have no address, so each request for logs is refused at once.
        return control_plane.kubectl("cluster-info", "dump", "-o", output, *flags).stdout

    whole = dump("-A")
    assert "==== START logs" in whole
    dump("-A", f"--output-directory={tmp_path / 'out'}")
    for source in (whole.encode(), whole.replace("\n", "\r\n").encode("utf-16"), tmp_path / "out"):
        result = ask(source)
        assert result.stdout == f"{ROOM}\n"
        assert "not exact: resourcequotas are missing from `kubectl cluster-info dump`" in result.stderr
        assert "--all-namespaces" not in result.stderr
    assert "not exact: the dump was made without --all-namespaces" in ask(dump().encode()).stderr


def test_what_the_real_kubectl_gets_in_part_or_joins(control_plane, ask):
    control_plane.api.load([manifest("Namespace", "shop"), *NODES, SYSTEM, WEB])

    def get(*arguments):
        return control_plane.kubectl("get", *arguments).stdout.encode()

    nodes = get("nodes", "-o", "yaml")
    assert "only one page of a list" in refusal(ask(nodes, get("--raw", "/api/v1/pods?limit=1")))
    assert "all pods in the files are in namespace 'shop'" in ask(nodes, get("pods", "-n", "shop", "-o", "yaml")).stderr
    every = get("pods", "-A", "-o", "yaml")
    assert "is the file cut short?" in refusal(ask(nodes, every[: every.rindex(b"- apiVersion: v1")]))
    joined = ask(nodes + get("pods", "-A", "-o", "yaml", "--chunk-size=1"))
    assert (joined.stdout, joined.stderr.count("more objects follow this List")) == (f"{ROOM}\n", 1)
    assert "two objects run together" in refusal(ask(get("node", "a", "-o", "yaml") + get("pods", "-A", "-o", "yaml")))


def test_lists_that_name_their_kind_last_can_be_joined(ask):
    assert (
        ask(encoded(".yaml", typed("Node", *NODES)) + encoded(".yaml", typed("Pod", SYSTEM, WEB))).stdout == f"{ROOM}\n"
    )


def test_a_quota_without_status_gets_the_one_that_its_controller_gives(control_plane, tmp_path):
    def limit(name, hard, **spec):
        return manifest("ResourceQuota", name, spec={"hard": hard, **spec})

    finished = running("done", "a", "3") | {"status": {"phase": "Succeeded"}}
    pods = [running("one", "a", "300m"), running("short", "a", "200m", activeDeadlineSeconds=9), finished, SYSTEM]
    quotas = [
        limit("cpu", {"requests.cpu": "1"}),
        limit("objects", {"count/pods": "7"}),
        limit("lasting", {"pods": "4"}, scopes=["NotTerminating"]),
    ]
    small = write_objects(tmp_path / "pod.yaml", [pod("100m")])
    control_plane.api.load([*NODES, *pods])
    control_plane.start_controller_manager("resourcequota")
    counts = []
    for each in quotas:
        name = control_plane.api.create(each)["metadata"]["name"]
        control_plane.api_server.wait_until(
            lambda name=name: control_plane.api.get("ResourceQuota", name)["status"].get("used", {}).keys(), "its usage"
        )
        by_files = check("--podspec", small, "--from", write_objects(tmp_path / "c.yaml", [*NODES, *pods, each]))
        assert by_files.output == check("--podspec", small, "--kubeconfig", control_plane.kubeconfig).output
        counts.append(int(by_files.stdout))
        control_plane.api.delete("ResourceQuota", name)
    assert counts == [5, 4, 3]


def test_a_cluster_resource_quota_without_status_adds_up_its_namespaces(ask):
    team = [manifest("Namespace", name, {"labels": {"team": "a"}}) for name in ("default", "shop")]
    spec = {"selector": {"labels": {"matchLabels": {"team": "a"}}}, "quota": {"hard": {"pods": "3"}}}
    shared = manifest("ClusterResourceQuota", "a", apiVersion="quota.openshift.io/v1", spec=spec)
    assert ask(encoded("", [*team, *NODES, SYSTEM, WEB, shared])).output == "2\n"


def test_an_archives_names_stay_text(ask, tmp_path):
    files = BUNDLE | {"a\x1b[2J\udcff.json": {"items": [{"a": 1}]}}
    result = ask(save(tmp_path, dict(sorted(files.items())), "tar"))
    assert (result.stdout, "top/a\\x1b[2J\\udcff.json" in result.stderr) == (f"{ROOM}\n", True)


def test_a_packed_file_past_the_limit_is_refused_before_it_is_parsed(ask, monkeypatch):
    monkeypatch.setattr(dumps, "MAX_CLUSTER_BYTES", 4 * 1024**2)
    assert "larger than the limit of 4 MiB" in refusal(ask(gzip.compress(b"\t:" + b" " * 5 * 1024**2)))


def test_a_node_that_was_saved_twice_is_the_newer_unless_it_is_another(ask, tmp_path):
    def saved(uid, number, cpu):
        return versioned(node("a", cpu), number) | {
            "metadata": {"name": "a", "uid": uid, "resourceVersion": str(number)}
        }

    for name, uid in (("same", "1"), ("other", "2")):
        result = ask(save(tmp_path / name, {"a.json": saved("1", 10, "9"), "b.json": saved(uid, 9, "2")}))
        assert result.stdout == "9\n" if name == "same" else "differs from the object" in refusal(result)


def test_one_page_of_a_kind_that_is_not_read_spoils_no_folder(ask, tmp_path):
    page = {"cluster-resources/events/idle.json": typed("Event", remainingItemCount=9)}
    assert ask(save(tmp_path, BUNDLE | page)).stdout == f"{ROOM}\n"


def test_an_old_bundles_lists_have_no_kind_at_all(ask, tmp_path):
    old = {"cluster-resources/pods/shop.json": {"metadata": {"resourceVersion": "1"}, "items": [bare(WEB)]}}
    assert ask(save(tmp_path, BUNDLE | old)).stdout == f"{ROOM}\n"
