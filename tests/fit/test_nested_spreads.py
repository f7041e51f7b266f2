"""The bounds for a spread over hosts within one over zones, against every order of placement."""

import random

import numpy as np

from exporter.fit.bounds import bounds_of
from exporter.fit.budget import Budget
from exporter.fit.rules import Reason, Spread
from tests.support.generated.seeds import batches, naming


def every_total(zone, have, room, zone_skew, host_skew):
    totals, seen, stack = set(), set(), [tuple(have)]
    while stack:
        counts = stack.pop()
        by_zone = {each: sum(count for count, its in zip(counts, zone, strict=True) if its == each) for each in zone}
        feasible = [
            host
            for host, count in enumerate(counts)
            if count < have[host] + room[host]
            and count - min(counts) < host_skew
            and by_zone[zone[host]] - min(by_zone.values()) < zone_skew
        ]
        if not feasible:
            totals.add(sum(counts) - sum(have))
        onward = {(*counts[:host], counts[host] + 1, *counts[host + 1 :]) for host in feasible} - seen
        seen |= onward
        stack += onward
    return totals


@batches(1_500, size=500)
def test_every_order_ends_within_the_bounds_and_a_hostname_skew_of_one_is_exact(seeds):
    for seed in seeds:
        with naming(seed):
            choice = random.Random(seed)
            hosts = range(choice.randint(2, 6))
            zone = np.unique([choice.randrange(3) for _ in hosts], return_inverse=True)[1]
            have = np.array([choice.choice((0, 0, 0, 1, 2, 4)) for _ in hosts])
            room = np.array([choice.choice((0, 1, 2, 3, 4, 5, 5, 6)) for _ in hosts])
            zone_skew, host_skew, zones = choice.randint(1, 3), choice.choice((1, 1, 2, 3)), zone.max() + 1
            reason, in_zones = Reason("", ""), np.bincount(zone, have, zones + 1).astype(np.int64)
            rules = [
                Spread(reason, "zone", zone, in_zones, zone_skew, np.arange(zones)),
                Spread(reason, "host", np.array(hosts), np.append(have, 0), host_skew, np.array(hosts)),
            ]

            at_least, at_most = bounds_of(rules, room, Budget())
            totals = every_total(zone.tolist(), have.tolist(), room.tolist(), zone_skew, host_skew)

            assert at_least <= min(totals) <= max(totals) <= at_most
            assert host_skew > 1 or at_least == at_most
