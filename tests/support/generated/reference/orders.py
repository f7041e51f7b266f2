"""Placing copies one by one: in some order, or in search of an order that gives a claimed placement."""

from collections import Counter

from tests.support.generated.reference.scheduler import bind, reasons

_MOST_STATES = 20_000


def fill(cluster, pod, ranking):
    """The full cluster and the copies per node. Each goes to the first node of `ranking(copies)` that takes it."""
    copies = Counter()
    while name := next((name for name in ranking(copies) if not reasons(cluster, pod, name)), None):
        cluster = bind(cluster, pod, name)
        copies[name] += 1
    return cluster, dict(copies)


def rankings(cluster, random):
    """Orders that tend to end far apart: at random, evenly, and piled up from either end."""
    names = random.sample(list(cluster.nodes), len(cluster.nodes))
    return [
        lambda _: random.sample(names, len(names)),
        lambda copies: sorted(names, key=copies.__getitem__),
        lambda _: names,
        lambda _: names[::-1],
    ]


def _volumes_taken(cluster):
    return frozenset((key, volume["metadata"]["name"]) for key, volume in cluster.bindings.items())


def ways_to(cluster, wanted):
    """Yields the cluster after each valid order, as far as they differ, that places `wanted[pod, node]` copies."""
    moves, goal = list(wanted), tuple(wanted.values())
    seen = set()

    def onward(state, done):
        # Whatever lags furthest goes first, which seldom needs taking back.
        for index in sorted(range(len(moves)), key=lambda index: done[index] / goal[index]):
            if done[index] < goal[index] and not reasons(state, *moves[index]):
                yield bind(state, *moves[index]), (*done[:index], done[index] + 1, *done[index + 1 :])

    stack = [iter([(cluster, (0,) * len(moves))])]
    while stack:
        state, done = next(stack[-1], (None, None))
        if state is None:
            stack.pop()
        elif (key := (done, _volumes_taken(state))) not in seen:
            seen.add(key)
            assert len(seen) < _MOST_STATES, "the search for a valid order is too long"
            if done == goal:
                yield state
            else:
                stack.append(onward(state, done))


def ways_to_split(cluster, pod, split):
    return ways_to(cluster, {(pod, name): count for name, count in split.items()})
