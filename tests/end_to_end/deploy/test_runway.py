"""The shipped rules for the pools' runway, under `promtool test rules`, over three weeks with a sample each hour.

Each case is a pool of its own, so that one run serves them all. A pool has 1,000 cores unless it says otherwise.
"""

import math
import random
from collections.abc import Callable
from pathlib import Path

import yaml

from deploy.generate import DEPLOY
from tests.end_to_end.deploy.scenario import Scenario
from tests.end_to_end.deploy.test_alerts import EXPORTER

ALERT, RUNWAY = "CapacityPoolRunwayShort", "pool:capacity_pool_runway_weeks:min"
DAY, WEEK, END = 24, 168, 504  # in hours, from a Monday's midnight
REST = "This already counts the nodes that the autoscaler can add. For today's figures, run: capacity-exporter pools"
Curve = Callable[[int], float | None] | float


def growing(start: float, per_week: float) -> Callable[[int], float]:
    return lambda hour: start + per_week * hour / WEEK


def during(day: float, hours: int, hour: int) -> bool:
    return day * DAY <= hour < day * DAY + hours


def at_work(hour: int) -> bool:
    return hour % WEEK < 5 * DAY and 8 <= hour % DAY < 18


STEADY = growing(700, 50)  # full after six weeks


class Pools(Scenario):
    def __init__(self, folder: Path) -> None:
        (group,) = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"]
        of_pools = [rule for rule in group["rules"] if "capacity_pool_" in rule["expr"]]  # the others only take time
        (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": [group | {"rules": of_pools}]}))
        super().__init__(folder, folder / "rules.yaml", step="1h")

    def series(self, metric: str, curve: Curve, **labels: str) -> None:
        values = (curve(hour) if callable(curve) else curve for hour in range(END + 1))
        text = " ".join("_" if value is None else "Inf" if value == math.inf else f"{value:.3f}" for value in values)
        self.exporter(f"capacity_pool_{metric}", text, **labels)

    def add(self, pool: str, requested: Curve, labels: dict[str, str] | None = None, **curves: Curve) -> None:
        of_pool = {"pool": pool, "resource": "cpu", "unit": "core"} | (labels or {})
        for metric, curve in ({"requested": requested, "allocatable": 1000, "unusable": 0} | curves).items():
            self.series(metric, curve, **of_pool, **({} if metric == "addable" else {"zone": "a"}))

    def fires(self, pool: str, first_day: float = 0, last_day: float = 0) -> None:
        """The pool's one alert fires without a break between these days, and not a day earlier or later."""

        def hours(start: float, end: float, expected: float) -> None:
            if (length := round((min(end, END / DAY) - start) * DAY)) > 0:
                firing = f'count(ALERTS{{alertname="{ALERT}", pool="{pool}"}}) or vector(0)'
                at = round(start * DAY + length) * 60
                for extreme in ("min", "max"):
                    self.expect_value(f"{extreme}_over_time(({firing})[{length}h:1h])", [at], expected)

        hours(0, first_day - 1, 0)
        hours(first_day, last_day, 1)
        hours(last_day + 1 if last_day else 0, END / DAY, 0)

    def runway(self, pool: str, day: float, weeks: float | None) -> None:
        """To a tenth of a week. None is no series."""
        of_pool, at = f'{RUNWAY}{{pool="{pool}"}}', [round(day * DAY) * 60]
        if weeks is None:
            self.expect_value(f"count({of_pool}) or vector(0)", at, 0)
        elif weeks == math.inf:
            self.expect_value(f"count({of_pool} == +Inf)", at, 1)
        else:
            self.expect_value(f"round(10 * sum({of_pool}))", at, round(10 * weeks))


def test_growth_that_would_fill_a_pool_fires(tmp_path: Path) -> None:
    s = Pools(tmp_path)
    s.add("steady", STEADY)
    s.runway("steady", 14, 4.1)  # the peak leaves out the week's last tenth
    s.fires("steady", 15, 21)

    s.add("only by day", lambda hour: 300 + at_work(hour) * (450 + 50 * hour / WEEK))
    s.add("only by day", 0, {"resource": "nvidia.com/gpu", "unit": "integer"})
    s.fires("only by day", 10, 21)

    s.add("in weekly steps", lambda hour: 700 + 60 * ((hour + 100) // WEEK))
    s.fires("in weekly steps", 19, 21)

    s.add("until it is full", lambda hour: min(growing(900, 80)(hour), 995))
    s.runway("until it is full", 21, 0)
    s.fires("until it is full", 10, 21)

    s.add("until nodes come", growing(850, 50), allocatable=lambda hour: 1000 if hour < 15 * DAY else 2000)
    s.fires("until nodes come", 10, 15.5)

    s.add("to its limit", STEADY, allocatable=growing(710, 50), addable=growing(290, -50))
    s.fires("to its limit", 15, 21)

    s.add("behind placeholders", 1000, placeholder_requested=growing(300, -50))
    s.fires("behind placeholders", 15, 21)

    s.add("fragmented", growing(400, 50), unusable=300)
    s.fires("fragmented", 15, 21)

    s.add("through a batch", lambda hour: growing(800, 50)(hour) + 90 * during(5.8, 12, hour))
    s.fires("through a batch", 10, 21)

    s.add("through a deployment", lambda hour: growing(750, 40)(hour) + 100 * (hour > 12 * DAY))
    s.fires("through a deployment", 13, 21)

    for pod, is_up in (("old", lambda hour: hour < 12 * DAY), ("new", lambda hour: hour > 12 * DAY + 2)):
        for replica in (pod, f"{pod}-too"):
            curves = {"requested": growing(800, 50), "allocatable": lambda _: 1000, "unusable": lambda _: 0}
            while_up = {
                name: lambda hour, c=curve, up=is_up: c(hour) if up(hour) else None for name, curve in curves.items()
            }
            s.add("through a restart", labels={"pod": replica}, **while_up)
    s.fires("through a restart", 10, 21)
    assert not s.failures()


def test_what_is_not_lasting_growth_raises_nothing(tmp_path: Path) -> None:
    s, chance = Pools(tmp_path), random.Random(1)
    quiet: dict[str, Curve] = {
        "a rollout": lambda hour: 800 + 200 * during(12, 2, hour),
        "one night's batch": lambda hour: 800 + 200 * during(11.8, 12, hour),
        "a batch on the first night": lambda hour: 800 + 200 * during(0, 12, hour),
        "a batch while growing slowly": lambda hour: growing(700, 10)(hour) + 280 * during(11.8, 12, hour),
        "a batch each night": lambda hour: 700 + 280 * (hour % DAY < 6),
        "one large deployment": lambda hour: 600 + 300 * (hour > 11 * DAY),
        "a deployment while growing slowly": lambda hour: growing(600, 8)(hour) + 250 * (hour > 11 * DAY),
        "a deployment that fills it": lambda hour: 600 + 400 * (hour > 11 * DAY),
        "working days": lambda hour: 500 + 450 * at_work(hour),
        "noise": lambda hour: 930 + chance.uniform(-30, 30),
        # In a pool this full, about one seed in ten does look like growth.
        "days that differ": lambda hour: 930 + random.Random(1500 + hour // DAY).uniform(-25, 25),
        "always full": 1000,
        "slow growth": growing(500, 20),
    }
    for pool, requested in quiet.items():
        s.add(pool, requested)
        s.fires(pool)
    s.runway("one night's batch", 13, math.inf)
    s.runway("always full", 13, 0)
    s.runway("slow growth", 21, 22.1)

    s.add("a drain", growing(500, 20), unusable=lambda hour: 450 * during(12, 10, hour))
    s.fires("a drain")

    s.add("memory beside full cpu", 900)
    memory = {"resource": "memory", "unit": "byte"}
    s.add("memory beside full cpu", growing(190, 20), memory, unusable=growing(790, -22))
    s.fires("memory beside full cpu")

    s.add("new", lambda hour: None if hour < 12 * DAY else 100 + 4 * (hour - 12 * DAY))
    s.runway("new", 21, None)
    s.fires("new")

    for pool, addable, weeks in (("far from its limit", 1000, 20.1), ("unlimited", math.inf, math.inf)):
        s.add(pool, growing(850, 50), allocatable=growing(855, 50), addable=lambda hour, most=addable: most - 5)
        s.runway(pool, 21, weeks)
        s.fires(pool)

    s.add("unknown", growing(850, 50))
    s.series("scaling", 1, pool="unknown", state="Unknown")
    s.runway("unknown", 21, None)
    s.fires("unknown")
    assert not s.failures()


def test_the_alert_names_the_resource_and_keeps_clusters_apart(tmp_path: Path) -> None:
    s = Pools(tmp_path)
    s.add("general", growing(800, 50), {"cluster": "east"})
    s.add("general", growing(850, 50), {"cluster": "east", "resource": "memory", "unit": "byte"})
    s.add("general", 500, {"cluster": "west"})
    s.add("", lambda hour: min(growing(900, 80)(hour), 1000), {"cluster": "west"})
    labels = EXPORTER | {"severity": "info"}
    soon = "Pool general will run out of memory in about 1.5 weeks, if its requests keep growing as they did last week."
    s.expect_exactly(
        ALERT,
        11 * DAY * 60,
        (labels | {"cluster": "east", "pool": "general"}, f"{soon} {REST}"),
        (labels | {"cluster": "west"}, f"The group of nodes that are in no pool has run out of cpu. {REST}"),
    )
    assert not s.failures()
