"""Says why the exporter cannot see the cluster as it is now, and since when."""

from __future__ import annotations

from http import HTTPStatus
from typing import NamedTuple

from exporter.advice.step import Step
from exporter.model.words import first_few
from exporter.outputs.result_store import ResultStore

_NAMED_KINDS = 4
_LOG = "The exporter's log has the error."


class Outage(NamedTuple):
    headline: str
    text: str  # followed by the time, if there is one
    since: float | None
    step: Step | None = None


def _of_the_server(address: str, status: int | None) -> tuple[str, Step]:
    if status == HTTPStatus.UNAUTHORIZED:
        renew = Step(f"Renew the exporter's token or kubeconfig. {_LOG}")
        return f"The API server at {address} rejects the exporter's credentials", renew
    if status == HTTPStatus.FORBIDDEN:
        grant = Step(f"Bind the exporter's ClusterRole to its ServiceAccount. {_LOG}")
        return f"The API server at {address} refuses the exporter's requests", grant
    check = Step(f"Check that the API server is up, and that the exporter may connect to it. {_LOG}")
    return f"The API server at {address} is unreachable", check


def outage_of(store: ResultStore) -> Outage | None:
    source, server = store.stats.source, store.api_server
    if store.is_wedged:
        step = Step("Restart the exporter, unless its liveness probe does so.")
        return Outage("The exporter is stuck", "It has finished no evaluation since", store.stats.last_cycle, step)
    if server is None:
        return None
    silent_since, is_synced = source.silent_since(), source.is_synced
    if is_synced and not silent_since:
        return None
    followed = {kind: health for kind, health in source.health.items() if health.synced or not health.is_known}
    failing = [kind.resource for kind, health in followed.items() if not health.is_in_touch]
    since = silent_since or server.first_asked_at
    if 0 < len(failing) < len(followed) and any(health.synced and health.is_in_touch for health in followed.values()):
        kinds = first_few(failing, _NAMED_KINDS)
        step = Step(f"Check that the API server is healthy, and that the exporter may list and watch them. {_LOG}")
        headline = f"The exporter cannot read {kinds} from the API server at {server.address}"
        return Outage(headline, "It has had no news of them since", since, step)
    if not (failing or silent_since):
        return Outage(
            "The exporter is reading the cluster", f"It has been listing objects at {server.address} since", since
        )
    headline, step = _of_the_server(server.address, server.failure)
    if silent_since:
        return Outage(headline, "The exporter has had no news from the API server since", since, step)
    return Outage(headline, "The exporter has not been able to read the cluster since it started, at", since, step)
