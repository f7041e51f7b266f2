"""Asks `check --all`."""

import json

from tests.support.checking import check
from tests.support.manifests import write_objects


class Discovered:
    """`check --all` on a cluster that is given as objects."""

    def __init__(self, folder):
        self.path = folder / "cluster.yaml"

    def run(self, objects, *flags):
        return check("--all", "--from", write_objects(self.path, objects), *flags)

    def report(self, objects, *flags):
        done = self.run(objects, "-A", "-o", "json", *flags)
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    def __call__(self, objects, *flags):
        """The probes by name, worst first."""
        return {each["name"]: each for each in self.report(objects, *flags)["probes"]}
