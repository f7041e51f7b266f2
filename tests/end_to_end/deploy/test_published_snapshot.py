"""The example that publishes snapshots: its CronJob's command with its own rights, and the commands in its header."""

import gzip
import json
import os
import random
import re
import subprocess

import pytest

from deploy.generate import DEPLOY
from exporter.model.kinds import QUEUE_KINDS
from tests.end_to_end.deploy.cluster import in_cluster
from tests.end_to_end.deploy.helm import only
from tests.support import objects as o
from tests.support.binaries import binary
from tests.support.exporter import COMMAND, environment, run
from tests.support.manifests import parse_objects, read_objects, write_objects
from tests.support.team import team_kubeconfig
from tests.support.waiting import PATIENCE, wait_until

EXAMPLE = DEPLOY / "examples" / "published-snapshot.yaml"
NAMESPACE = "capacity-snapshot"
GRANT, *FETCH, GATE = re.findall(r"^#   (.*)", EXAMPLE.read_text().replace("\\\n#", ""), re.MULTILINE)
POD = only(read_objects(EXAMPLE), "CronJob")["spec"]["jobTemplate"]["spec"]["template"]
# Only root could put the account where the client looks for it in a pod.
MOVED_ACCOUNT = """
import os
from kubernetes.config import incluster_config
incluster_config.SERVICE_TOKEN_FILENAME = os.environ["CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR"] + "/token"
incluster_config.SERVICE_CERT_FILENAME = os.environ["CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR"] + "/ca.crt"
"""


class Example:
    def __init__(self, plane, folder):
        self.plane, self.folder = plane, folder
        plane.api.load([o.node("a", "4"), o.running("agent", "a", "0")])
        assert plane.kubectl("apply", "-f", EXAMPLE).stderr == ""  # Pod Security has no warning
        self.team = team_kubeconfig(plane)
        self._variables = in_cluster(plane, NAMESPACE, POD["spec"]["serviceAccountName"], folder / "account")
        self._variables["CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR"] = str(folder / "account")
        (folder / "pod").mkdir()

    def _run(self, command, folder, variables):
        path = os.pathsep.join((str(COMMAND.parent), str(binary("kubectl").parent), os.environ["PATH"]))
        env = environment(variables | {"PATH": path, "HOME": str(folder)})
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=PATIENCE)

    def shell(self, *lines, kubeconfig=None):
        return self._run(["sh", "-ec", "\n".join(lines)], self.folder, {"KUBECONFIG": str(kubeconfig or self.team)})

    def grant(self):
        assert self.shell(GRANT, kubeconfig=self.plane.kubeconfig).returncode == 0
        wait_until(lambda: self.shell(FETCH[0]).returncode == 0, "the binding to take effect")

    def publish(self):
        (container,) = POD["spec"]["containers"]
        command = [*container["command"], MOVED_ACCOUNT + container["args"][0]]
        return self._run(command, self.folder / "pod", self._variables)

    def gate(self, replicas):
        write_objects(self.folder / "release.yaml", [o.workload("Deployment", replicas=replicas)])
        return self.shell(*FETCH, GATE)

    def parts(self):
        return [
            each["metadata"]["name"] for each in self.plane.api.items("ConfigMap", NAMESPACE, labelSelector="snapshot")
        ]


@pytest.fixture
def example(control_plane, tmp_path):
    return Example(control_plane, tmp_path)


def test_a_team_gates_its_release_on_the_newest_snapshot(example):
    assert "forbidden" in example.gate(1).stderr
    example.grant()
    assert example.gate(1).returncode == 2  # nothing is published yet

    published = example.publish()
    assert (published.returncode, published.stderr) == (0, "")
    fits, short = example.gate(3), example.gate(5)
    assert (fits.returncode, short.returncode) == (0, 1)
    assert re.fullmatch(r"The snapshot was taken at \S+Z, \d+ \w+ ago\.\n", fits.stderr)
    live = example.shell(GATE.partition("--from")[0], kubeconfig=example.plane.kubeconfig)
    assert short.stdout == live.stdout

    example.plane.api.create(o.running("other", "a", "2"))
    assert example.publish().returncode == 0
    assert example.gate(3).returncode == 1


def test_a_snapshot_larger_than_a_config_map_arrives_whole_and_only_two_are_kept(example):
    draw = random.Random(0).randbytes
    example.plane.api.load(
        o.node(f"n{number}", labels={draw(31).hex(): draw(31).hex() for _ in range(2_000)}) for number in range(12)
    )
    example.grant()
    assert example.publish().returncode == 0
    first = example.parts()
    assert example.shell(*FETCH).returncode == 0
    fetched = (example.folder / "cluster.json.gz").read_bytes()
    assert len(fetched) > 1024**2
    assert fetched == (example.folder / "pod" / "cluster.json.gz").read_bytes()

    assert example.publish().returncode == 0
    assert set(first) < set(example.parts())
    assert example.publish().returncode == 0
    assert set(first).isdisjoint(example.parts())
    assert len(example.parts()) == 2 * len(first)


def test_a_run_that_fails_leaves_the_last_snapshot(example):
    example.grant()
    assert example.publish().returncode == 0
    quota = o.quota({"count/configmaps": "0"})
    example.plane.api.create(quota | {"metadata": {"name": "full", "namespace": NAMESPACE}})
    create = ("-n", NAMESPACE, "create", "configmap", "one-more", "--dry-run=server")
    wait_until(lambda: example.plane.kubectl(*create, check=False).returncode, "the quota to take effect")
    assert "exceeded quota" in example.publish().stderr
    assert example.gate(3).returncode == 0


@pytest.mark.parametrize("queues", [False, True], ids=["as it is", "with the rules for queues uncommented"])
def test_it_may_list_what_the_exporter_may_and_nothing_more(queues):
    def listed(objects):
        roles = (each for each in objects if each["kind"].endswith("Role"))
        return {
            (role["metadata"].get("namespace"), *rule["apiGroups"], resource, *rule.get("resourceNames", ()))
            for role in roles
            for rule in role["rules"]
            for resource in rule["resources"]
            if "list" in rule["verbs"] and role["metadata"]["name"] != "read-snapshot"
        }

    not_in_snapshots = {(None, "capacity-exporter.io", each) for each in ("capacityprobes", "capacityscenarios")}
    text = re.sub(r"^  # (?=[- ] )", "  " if queues else "  # ", EXAMPLE.read_text(), flags=re.MULTILINE)
    of_queues = {(None, kind.group, kind.plural) for kind in QUEUE_KINDS if queues}
    assert listed(parse_objects(text)) == listed(read_objects(DEPLOY / "rbac.yaml")) - not_in_snapshots | of_queues


def test_what_a_snapshot_reveals_is_what_the_docs_say(example):
    """Each word stands in one field of another team's objects."""
    pod = o.template(
        labels={"app": "shown-pod-label"},
        nodeSelector={"disk": "shown-selector"},
        tolerations=[{"key": "shown-toleration", "operator": "Exists"}],
        serviceAccountName="hidden-account",
        imagePullSecrets=[{"name": "hidden-pull-secret"}],
        volumes=[
            {"name": "a", "secret": {"secretName": "hidden-secret-name"}},
            {"name": "b", "configMap": {"name": "hidden-config-name"}},
            {"name": "shown-volume", "persistentVolumeClaim": {"claimName": "shown-claim"}},
        ],
    )
    pod["spec"]["containers"][0] |= {
        "name": "shown-container",
        "image": "hidden-image",
        "command": ["hidden-command"],
        "args": ["hidden-argument"],
        "env": [{"name": "HIDDEN_VARIABLE", "value": "hidden-value"}],
        "ports": [{"containerPort": 31337}],
        "securityContext": {"capabilities": {"add": ["SHOWN_CAPABILITY"]}},
    }
    meta = {"namespace": "shown-namespace", "annotations": {"note": "hidden-annotation"}}
    pod["metadata"]["annotations"] = meta["annotations"]
    node = o.node("shown-node", labels={"rack": "shown-rack"}, providerID="aws:///shown-instance")
    node["status"]["addresses"] = [{"type": "InternalDNS", "address": "hidden-address"}]
    volume = o.volume("shown-pv")
    volume["spec"]["csi"] |= {"volumeHandle": "shown-handle", "volumeAttributes": {"key": "hidden-attribute"}}
    waiting = o.pending("shown-pod", said="shown-refusal", meta=meta)
    status = o.manifest("ConfigMap", "cluster-autoscaler-status", {"namespace": "kube-system"})
    objects = [
        *(node, volume, waiting | {"spec": pod["spec"]}, status | {"data": {"status": "shown-autoscaler-status"}}),
        o.workload("Deployment", pod, name="shown-workload", meta=meta),
        o.quota({"pods": "54321"}) | {"metadata": meta | {"name": "shown-quota"}},
        o.manifest("Secret", "hidden-secret", meta, stringData={"key": "hidden-password"}),
        o.manifest("ConfigMap", "hidden-config", meta, data={"key": "hidden-setting"}),
        o.manifest("Service", "hidden-service", meta, spec={"clusterIP": "None"}),
    ]
    example.plane.api.load(objects)
    assert example.publish().returncode == 0
    text = gzip.decompress((example.folder / "pod" / "cluster.json.gz").read_bytes()).decode()

    words = re.compile(r"(?:shown|hidden)[-\w]+|31337|54321", re.IGNORECASE)
    expected = {word for word in words.findall(json.dumps(objects)) if "hidden" not in word.lower()}
    assert set(words.findall(text)) == expected
    (workload,) = (item for item in json.loads(text)["items"] if item["kind"] == "Deployment")
    assert re.fullmatch("[0-9a-f]{16}", workload["spec"]["templateDigest"])


@pytest.mark.parametrize(
    "command", ["plan -f RELEASE", "check --podspec RELEASE", "check --all", "pending", "snapshot"]
)
def test_a_team_that_asks_the_cluster_is_pointed_to_the_events_and_the_example(control_plane, tmp_path, command):
    release = write_objects(tmp_path / "release.yaml", [o.workload("Deployment")])
    done = run(*command.replace("RELEASE", str(release)).split(), "--kubeconfig", team_kubeconfig(control_plane))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith("Error: not allowed to read nodes")
    assert "kubectl events --for" in done.stderr
    assert str(EXAMPLE.relative_to(DEPLOY.parent)) in done.stderr
