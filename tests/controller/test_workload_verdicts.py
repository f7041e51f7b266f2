"""When a discovered workload is owed an Event, on a clock of the tests' own."""

from collections import Counter

import pytest

from exporter.api.health import FixedSource
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.controller.workload_verdicts import (
    ENOUGH,
    PERIOD_SECONDS,
    History,
    Posted,
    Verdict,
    followed,
    message_of,
    period_of,
    verdict_of,
)
from exporter.discover.finder import DiscoveryScope
from exporter.files.loading import load_files
from exporter.model.conditions import STALE
from exporter.model.kinds import QUOTAS
from tests.support import objects as o
from tests.support.manifests import write_objects
from tests.support.planning import app, deployment

FULL = Verdict("HeadroomLow", "NodesFull")
LETTERS = {
    "F": FULL,
    "Q": Verdict("HeadroomLow", "Quota"),
    "U": Verdict("HeadroomUnknown", "Pool"),
    ".": ENOUGH,
    " ": None,
}
WEB = ("default", "deployment/web")


def told(minutes):
    """Takes a letter for each minute's verdict, and returns the Events by minute. A verdict settles in five."""
    history, events = History(0), {}
    for minute, letter in enumerate(minutes):
        history.see(LETTERS[letter], now := 60 * minute, 300)
        if verdict := history.owed(period := now // PERIOD_SECONDS, now):
            events[minute] = letter
            history.posted = None if verdict == ENOUGH else Posted(verdict, period, 0)
    return events


@pytest.mark.parametrize(
    ("minutes", "events"),
    [
        pytest.param("." * 20, {}, id="well from the start"),
        pytest.param("F" * 20, {5: "F"}, id="short from the start"),
        pytest.param("..FFFF......" * 9, {}, id="passing shortages"),
        pytest.param("FFF." * 5, {9: "F"}, id="short most of the time"),
        pytest.param("FQ" * 3, {5: "Q"}, id="short for changing causes"),
        pytest.param("FFFFFF" + "....F" * 4, {5: "F"}, id="passing recoveries"),
        pytest.param("FFFFFF......FFFFFF", {5: "F", 11: ".", 17: "F"}, id="restored and short again"),
        pytest.param("FFFFFFQQQQQQ", {5: "F", 11: "Q"}, id="another cause"),
        pytest.param("FFFFFFUUUUUU......", {5: "F", 11: "U", 17: "."}, id="unknown in between"),
        pytest.param("FFFFFF" + " " * 60 + "FF", {5: "F", 66: "F"}, id="an outage neither restores nor renews"),
        pytest.param("F" * 70, {5: "F", 30: "F", 60: "F"}, id="renewed before it expires"),
        pytest.param("FFFFFF" + "." * 70, {5: "F", 11: "."}, id="only warnings are renewed"),
    ],
)
def test_only_a_verdict_that_lasts_is_told(minutes, events):
    assert told(minutes) == events


def test_renewals_are_spread_over_the_period():
    keys = [("shop", f"deployment/app-{number}") for number in range(3_000)]
    minutes = Counter(
        next(minute for minute in range(1, 31) if period_of(key, 60 * minute) > period_of(key, 0)) for key in keys
    )
    assert max(minutes.values()) < 2 * len(keys) / 30


@pytest.fixture
def results(tmp_path):
    def evaluate(*objects, unreadable=()):
        loaded = load_files([str(write_objects(tmp_path / "cluster.yaml", objects))])
        for kind in unreadable:
            loaded.state.mark_unreadable(kind)
        service = Service(FixedSource(loaded.state), Settings(discover=DiscoveryScope()))
        service.use_probes(loaded.probes)
        service.loop.settle()
        return service.store.published.results

    return evaluate


def test_only_discovered_workloads_with_a_warning_are_remembered(results):
    big = o.template("5")
    ignored = {"annotations": {"capacity-exporter.io/severity": "Info"}}
    found = results(
        *(o.node("a"), o.workload("Deployment", big), o.workload("Deployment", name="well")),
        *(o.workload("Deployment", big, name="meant", meta=ignored), o.probe("written", template=big, minHeadroom=1)),
    )
    histories = followed({}, found, 0, 300)
    assert list(histories) == [WEB]
    assert followed(histories, {}, 30, 300) == {}
    assert verdict_of(found[WEB].withheld(STALE, "out of touch")) is None


@pytest.mark.parametrize(
    ("placed", "more", "verdict"),
    [
        pytest.param(4, [], None, id="its surge pod has the last room"),
        pytest.param(3, [o.running("other", "a")], FULL, id="another pod has it"),
        pytest.param(4, [o.autoscaler(9)], FULL, id="its autoscaler lacks room too"),
    ],
)
def test_a_rollout_is_not_short_of_the_room_that_it_is_using(results, placed, more, verdict):
    found = results(o.node("a"), *app("web", "a " * placed)[1:], deployment("web", 3), *more)
    assert verdict_of(found[WEB]) == verdict


def test_a_shortage_at_the_peak_names_no_other_namespaces_workload(results):
    rival = {"namespace": "rival"}
    found = results(
        *(o.node("a"), o.workload("Deployment"), o.autoscaler(3)),
        *(o.workload("Deployment", name="rival", meta=rival), o.autoscaler(3, name="rival", meta=rival)),
    )
    (short, *_) = (result for result in found.values() if verdict_of(result) == FULL)
    assert message_of(short, FULL) == (
        "With every HPA at its maximum, 2 pods would not fit. The nodes are short of cpu."
    )


def test_room_that_is_not_known_is_a_warning(results):
    result = results(o.node("a"), o.workload("Deployment"), unreadable=[QUOTAS])[WEB]
    assert verdict_of(result) == Verdict("HeadroomUnknown", "Unreadable")
    assert message_of(result, verdict_of(result)).startswith("The cluster's resourcequotas could not be read.")
