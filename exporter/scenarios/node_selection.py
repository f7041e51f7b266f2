"""Finds the nodes that a scenario names. A name or a selector that finds nothing is an error."""

from collections.abc import Sequence

from exporter.cluster.columns import NONE
from exporter.cluster.nodes import NodeTable
from exporter.model.errors import NotFoundError, shown
from exporter.model.selectors import LabelSelector
from exporter.model.words import did_you_mean
from exporter.pending.refusal import no_such_label


def check_label_key(key: str, nodes: NodeTable, what: str) -> None:
    if not nodes.topology(key).names:
        raise NotFoundError(f"{what}: {no_such_label(key, nodes)}")


def select_loss(text: str, nodes: NodeTable) -> tuple[str, set[str] | None]:
    """Return the key of `lose`, and its one domain if it names one."""
    key, has_value, value = text.partition("=")
    check_label_key(key, nodes, "lose")
    if has_value and value not in (known := nodes.topology(key).codes):
        raise NotFoundError(f"lose: no node has the label {key}={value}{did_you_mean(value, known)}")
    return key, {value} if has_value else None


def select_nodes(names: Sequence[str], selector: LabelSelector | None, nodes: NodeTable, what: str) -> list[str]:
    """Return the nodes that are named or selected, in name order."""
    for name in names:
        if nodes.row(name) == NONE:
            raise NotFoundError(f"{what}: there is no node {shown(name)}{did_you_mean(name, nodes.names)}")
    selected: list[str] = []
    if selector is not None:
        selected = nodes.by_name.values[nodes.matching(selector.requirements)].tolist()
        if not selected:
            for requirement in selector.requirements:
                check_label_key(requirement.key, nodes, what)
            raise NotFoundError(f"{what}: no node matches the selector")
    return sorted({*names, *selected})
