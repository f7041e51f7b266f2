"""Asks `check` about a cluster that has pools, and the DaemonSet that the examples assume."""

from tests.support.asking import Asker
from tests.support.objects import probe
from tests.support.pools import agent, app

COUNTING = {"countOn": ["Autoscaler"]}


class Scaler(Asker):
    def answer(self, objects, template=None, *flags, **spec):
        return self.json([agent(), *objects], probe(template=template or app(), **spec), *flags)

    def __call__(self, objects, template=None, *flags):
        """The scalable count, its basis, and all that stops it."""
        answer = self.answer(objects, template, *flags)
        first = answer["scaleLimitedBy"]
        stops = {f"{each['name']} {each['limitedBy']}" for each in answer["pools"] if "limitedBy" in each}
        stops |= set() if "pool" in first else {first.get("limit", first["reason"])}
        return answer["scalableInstances"], answer["scaleBasis"], stops

    def pools(self, objects, *flags):
        return {each["name"]: each for each in self.answer(objects, None, *flags)["pools"]}

    def problem(self, objects, *flags):
        """Of a cluster in which nothing is known but that some pool may grow."""
        answer = self.answer(objects, None, *flags)
        assert (answer["scalableInstances"], answer["scaleBasis"]) == (None, "AtLeast")
        assert answer["exact"]
        return " ".join(answer["notes"])
