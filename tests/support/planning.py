"""Asks `plan` about a cluster that is given as objects."""

import json

from tests.support.checking import run_plan
from tests.support.objects import HASH, node, owned_by, running, template, workload


class Planner:
    """`release` is the manifests for -f."""

    def __init__(self, folder):
        self._folder = folder

    def _file(self, name, objects):
        path = self._folder / name
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return path

    def run(self, cluster, *flags, release=None):
        applied = ("-f", self._file("release.json", release)) if release else ()
        return run_plan("--from", self._file("cluster.json", cluster), *applied, *flags)

    def __call__(self, cluster, *flags, release=None):
        result = self.run(cluster, *flags, "-o", "json", release=release)
        assert result.exit_code in (0, 1), result.stderr
        answer = json.loads(result.stdout)
        assert result.exit_code == (answer["verdict"] != "Fits")
        as_text = self.run(cluster, *flags, release=release)
        assert as_text.stdout.startswith(f"{answer['verdict']}: "), as_text.stderr
        return answer

    def verdict(self, cluster, *flags, release=None):
        return self(cluster, *flags, release=release)["verdict"]

    def lacking(self, cluster, *flags, release=None):
        """Of a scenario that must be Short: by workload, how many pods and what stops them."""
        answer = self(cluster, *flags, release=release)
        assert answer["verdict"] == "Short", answer["message"]
        return {each["workload"]: (each["pods"], each["limitedBy"]) for each in answer["shortfalls"]}

    def error(self, cluster, *flags, release=None):
        result = self.run(cluster, *flags, release=release)
        assert (result.exit_code, result.stdout) == (2, "")
        return result.stderr


def nodes(count, cpu="4", **more):
    """n0, n1 and so on, in the zones a, b and c by turns."""
    return [node(f"n{number}", cpu, "abc"[number % 3], **more) for number in range(count)]


def deployment(name, replicas, cpu="1", *, pod=None, meta=None, **spec):
    return workload(
        "Deployment", template(cpu, {"app": name}, **(pod or {})), name=name, meta=meta, replicas=replicas, **spec
    )


def app(name, on, cpu="1", *, pod=None, meta=None, **spec):
    """A Deployment, and its running pods: one for each node name in the text `on`."""
    where = {key: value for key, value in (meta or {}).items() if key == "namespace"}
    labels, owner = {"app": name, HASH: "7d9c6b"}, owned_by("ReplicaSet", f"{name}-7d9c6b") | where
    pods = [
        running(f"{name}-{index}", each, cpu, labels, meta=owner, **(pod or {}))
        for index, each in enumerate(on.split())
    ]
    return [deployment(name, len(pods), cpu, pod=pod, meta=meta, **spec), *pods]


def stateful_set(name, replicas, cpu="1", **spec):
    return workload("StatefulSet", template(cpu, {"app": name}), name=name, replicas=replicas, **spec)


def member(name, ordinal, on, cpu="1", **spec):
    """A StatefulSet's running pod."""
    return running(f"{name}-{ordinal}", on, cpu, {"app": name}, meta=owned_by("StatefulSet", name), **spec)


def daemon_set(name, cpu="1", *, pod=None, **spec):
    return workload("DaemonSet", template(cpu, {"app": name}, **(pod or {})), name=name, **spec)


def daemon(name, on, cpu="1"):
    return running(f"{name}-{on}", on, cpu, {"app": name}, meta=owned_by("DaemonSet", name))


def replica_set(name, replicas, cpu="1", *, value="7d9c6b", number=1, pod=None, image=None, status=None):
    """A revision of the Deployment of this name. By default it owns the pods that `app` makes."""
    of = template(cpu, {"app": name, HASH: value}, **(pod or {}))
    of["spec"]["containers"][0] |= {"image": image} if image else {}
    meta = owned_by("Deployment", name) | {"annotations": {"deployment.kubernetes.io/revision": str(number)}}
    return workload("ReplicaSet", of, name=f"{name}-{value}", meta=meta, replicas=replicas, status=status)


def job(name, on, status=None, **spec):
    """A Job, and its running pods."""
    pods = [
        running(f"{name}-{index}", each, "1", {"app": name}, meta=owned_by("Job", name))
        for index, each in enumerate(on.split())
    ]
    return [
        workload("Job", template("1", {"app": name}), name=name, status=status, parallelism=len(pods), **spec),
        *pods,
    ]


def unready(pod, phase="Running"):
    return pod | {"status": {"phase": phase, "conditions": [{"type": "Ready", "status": "False"}]}}


def down(of, key="unreachable"):
    """The node, as the node lifecycle controller taints it."""
    taints = [{"key": f"node.kubernetes.io/{key}", "effect": effect} for effect in ("NoSchedule", "NoExecute")]
    return of | {"spec": {"taints": taints}}
