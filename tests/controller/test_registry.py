"""The races between kopf's events, the exporter's lists and the answers to its writes."""

import pytest

from exporter.controller import registry
from exporter.controller.registry import ProbeRegistry
from tests.end_to_end.live.objects import probe


def body(version: int, *, name: str = "web", uid: str = "first", generation: int = 1) -> dict:
    written = probe(name)
    written["metadata"] |= {"resourceVersion": str(version), "uid": uid, "generation": generation}
    return written


def listed(probes: ProbeRegistry, version: int, *bodies: dict) -> bool:
    return probes.replace(map(probes.read, bodies), str(version))


def held(probes: ProbeRegistry) -> list[tuple[str, str, int]]:
    return [(each.name, each.uid, each.generation) for each in probes.probes().values()]


@pytest.fixture
def probes() -> ProbeRegistry:
    probes = ProbeRegistry()
    listed(probes, 10, body(5))
    return probes


def test_a_late_event_does_not_undo_an_edit(probes):
    probes.observe(body(12, generation=3))
    probes.observe(body(11, generation=2))
    assert held(probes) == [("web", "first", 3)]


def test_a_slow_list_keeps_what_happened_after_it(probes):
    probes.observe(body(21, generation=2))
    probes.observe(body(22, name="new"))
    assert not listed(probes, 20, body(5))
    assert held(probes) == [("new", "first", 1), ("web", "first", 2)]


def test_a_slow_list_or_write_does_not_revive_a_deleted_probe(probes):
    probes.observe(body(21), deleted=True)
    probes.observe(body(15))
    assert held(probes) == []
    listed(probes, 20, body(15))
    assert held(probes) == []


def test_a_list_removes_a_probe_whose_deletion_was_missed_for_good(probes):
    assert listed(probes, 20)
    probes.observe(body(15))
    assert held(probes) == []


def test_a_late_deletion_spares_the_probe_s_successor(probes):
    listed(probes, 20, body(18, uid="second"))
    probes.observe(body(15), deleted=True)
    assert held(probes) == [("web", "second", 1)]


def test_a_successor_survives_a_list_from_before_the_deletion(probes):
    probes.observe(body(21), deleted=True)
    probes.observe(body(22, uid="second"))
    listed(probes, 20, body(5))
    assert held(probes) == [("web", "second", 1)]


def test_a_rewound_history_is_believed(probes):
    probes.observe(body(12, generation=2))
    listed(probes, 7, body(5))
    probes.observe(body(8, name="new"))
    assert held(probes) == [("new", "first", 1), ("web", "first", 1)]


def test_a_status_change_is_kept_and_wakes_nobody(probes):
    wakes, before = [], probes.probes()["default", "web"]
    probes.on_change = lambda: wakes.append(1)
    probes.observe(body(11) | {"status": {"schedulableInstances": 3}})
    assert probes.probes()["default", "web"] is before
    assert (probes.get(("default", "web")).status, wakes) == ({"schedulableInstances": 3}, [])
    probes.observe(body(12, generation=2))
    assert wakes == [1]


def test_a_crash_in_reading_one_probe_spares_the_list(probes, monkeypatch):
    monkeypatch.setattr(registry, "read_probe", lambda _: 1 / 0)
    listed(probes, 20, body(5), body(15, name="odd"))
    problems = {each.name: each.problem for each in probes.probes().values()}
    assert problems == {"odd": "reading the spec failed with ZeroDivisionError; see the log", "web": ""}
