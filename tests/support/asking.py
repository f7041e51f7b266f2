"""The two ways to ask about a cluster that is given as objects."""

import json

from exporter.advice.next_steps import next_steps
from exporter.files.loading import load_files
from exporter.model.conditions import conditions_in
from exporter.model.config import ClusterConfig
from exporter.outputs.summaries import summary
from exporter.probes.pipeline import evaluate
from exporter.probes.result import Result
from exporter.probes.sentences import in_words
from exporter.probes.spec import read_probe
from exporter.probes.status import content_of
from tests.support.checking import check, run_pending
from tests.support.objects import probe as probe_object


class Asker:
    """`subject` is an object or several for --podspec, or a KIND/NAME for --workload."""

    def __init__(self, folder):
        self._folder = folder

    def _file(self, name, objects):
        path = self._folder / name
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return str(path)

    def run(self, objects, subject, *flags):
        listed = subject if isinstance(subject, list) else [subject]
        named = ("--workload", subject) if isinstance(subject, str) else ("--podspec", self._file("pod.json", listed))
        return check("--from", self._file("cluster.json", objects), *named, *flags)

    def report(self, objects, subject, *flags):
        result = self.run(objects, subject, *flags, "-o", "json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def json(self, objects, subject, *flags):
        return self.report(objects, subject, *flags)["status"]

    def count(self, objects, subject, *flags):
        result = self.run(objects, subject, *flags)
        assert result.exit_code == 0, result.stderr
        return int(result.stdout)

    def run_pending(self, objects, *arguments):
        return run_pending(*arguments, "--from", self._file("cluster.json", objects))

    def pending(self, objects, *arguments):
        """The groups that `pending` lists."""
        result = self.run_pending(objects, *arguments, "-o", "json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)["groups"]

    def state(self, objects, config=ClusterConfig()):
        return load_files([self._file("cluster.json", objects)], config).state

    def status(self, objects, *, unreadable=(), config=ClusterConfig(), **spec):
        """The status of a probe with this spec."""
        state = self.state(objects, config)
        for kind in unreadable:
            state.mark_unreadable(kind)
        snapshot, probe = state.snapshot(), probe_with(**spec)
        return content_of(Result(probe).evaluated(snapshot).with_all_failovers(snapshot))

    def advised(self, objects, others=(), **spec):
        """A probe's summary, and its next steps. `others` are the specs of further probes."""
        snapshot, probe = self.state(objects).snapshot(), probe_with(**spec)
        evaluation = evaluate(probe, snapshot)
        result = Result(probe).answered(evaluation.answer, snapshot).with_all_failovers(snapshot)
        assert in_words(result) == summary(result)["summary"]
        further = [read_probe(probe_object(f"other-{number}", **other)) for number, other in enumerate(others)]
        steps = next_steps(result, evaluation, [Result(other).evaluated(snapshot) for other in further])
        return summary(result), [" ".join(step).strip() for step in steps]


def probe_with(**spec):
    return read_probe(probe_object("probe", **spec))


def condition(status, kind):
    """Its status, reason and message."""
    found = conditions_in(status)[kind]
    return found["status"], found["reason"], found["message"]


def split(status):
    return {each["nodeName"]: each["replicas"] for each in status["pods"][0]["replicasOnNodes"]}
