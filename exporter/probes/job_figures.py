"""The counts of a probe whose workload has a queue or is a gang."""

from typing import NamedTuple

from exporter.probes.job_runs import JobPods
from exporter.queues.stops import Stop


class JobFigures(NamedTuple):
    admitted: int  # without a queue, a gang is admitted when it fits
    runnable: int
    queue: str  # the ClusterQueue or the Volcano queue; empty for none
    flavor: str  # of the next job that does not run
    stop: Stop | None  # what keeps the queue from admitting more
    pods: JobPods

    @property
    def fields(self) -> dict[str, object]:
        named = {"queue": self.queue, "flavor": self.flavor, "queueMessage": self.stop.message if self.stop else ""}
        return {"podsPerJob": self.pods.job.pods} | {key: text for key, text in named.items() if text}
