"""Checks a pod template's affinity terms and spread constraints."""

from __future__ import annotations

from collections.abc import Collection

from exporter.model.errors import shown
from exporter.model.pod import REQUIRED, AffinityTerm, NodeAffinity, PodSpec, SpreadConstraint
from exporter.model.selectors import LabelSelector, NodeSelector, Requirement
from exporter.schema.reader import invalid
from exporter.schema.values import at_most, check_each, check_labels, check_syntax, one_of

MAX_POD_TERMS = 16
MAX_SPREAD_CONSTRAINTS = 8
MAX_REQUIREMENTS = 256

_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def _check_label_keys(keys: tuple[str, ...], selector: LabelSelector | None, path: str) -> None:
    check_each("label key", keys, path)
    if keys and selector is None:
        raise invalid(path, "needs a labelSelector")


class _Selectors:
    """Counts the requirements of all a pod's selectors against one limit."""

    def __init__(self) -> None:
        self._count = 0

    def _expressions(
        self, requirements: tuple[Requirement, ...], operators: Collection[str], path: str, of: str = "label value"
    ) -> None:
        self._count += len(requirements)
        if self._count > MAX_REQUIREMENTS:
            raise invalid(path, f"the pod's selectors have more than {MAX_REQUIREMENTS} expressions in all")
        for index, requirement in enumerate(requirements):
            at = f"{path}[{index}]"
            check_syntax("label key", requirement.key, f"{at}.key")
            one_of(requirement.operator, operators, f"{at}.operator")
            if bool(requirement.values) == (requirement.operator in ("Exists", "DoesNotExist")):
                raise invalid(
                    f"{at}.values", f"must {'' if requirement.values else 'not '}be empty for {requirement.operator}"
                )
            if requirement.operator in ("Gt", "Lt") and len(requirement.values) != 1:
                raise invalid(f"{at}.values", f"must be a single number for {requirement.operator}")
            check_each(of, requirement.values, f"{at}.values")

    def labels(self, selector: LabelSelector | None, path: str) -> None:
        if selector:
            check_labels(selector.match_labels, f"{path}.matchLabels")
            self._count += len(selector.match_labels)
            self._expressions(selector.match_expressions, _SET_OPERATORS, f"{path}.matchExpressions")

    def nodes(self, selector: NodeSelector, path: str) -> None:
        if not selector.node_selector_terms:
            raise invalid(path, "must have at least one term")
        for index, term in enumerate(selector.node_selector_terms):
            at = f"{path}[{index}]"
            self._expressions(term.match_expressions, (*_SET_OPERATORS, "Gt", "Lt"), f"{at}.matchExpressions")
            self._expressions(term.match_fields, ("In", "NotIn"), f"{at}.matchFields", "node name")
            for position, requirement in enumerate(term.match_fields):
                one_of(requirement.key, ("metadata.name",), f"{at}.matchFields[{position}].key")
                if len(requirement.values) != 1:
                    raise invalid(f"{at}.matchFields[{position}].values", "must be a single node name")

    def terms(self, terms: tuple[AffinityTerm, ...], path: str) -> None:
        at_most(len(terms), MAX_POD_TERMS, "terms", path)
        for index, term in enumerate(terms):
            at = f"{path}[{index}]"
            check_syntax("label key", term.topology_key, f"{at}.topologyKey")
            self.labels(term.label_selector, f"{at}.labelSelector")
            self.labels(term.namespace_selector, f"{at}.namespaceSelector")
            check_each("namespace", term.namespaces, f"{at}.namespaces")
            _check_label_keys(term.match_label_keys, term.label_selector, f"{at}.matchLabelKeys")
            _check_label_keys(term.mismatch_label_keys, term.label_selector, f"{at}.mismatchLabelKeys")
            if both := set(term.match_label_keys).intersection(term.mismatch_label_keys):
                raise invalid(f"{at}.matchLabelKeys", f"{shown(min(both))} is in mismatchLabelKeys too")

    def spread(self, constraints: tuple[SpreadConstraint, ...], path: str) -> None:
        at_most(len(constraints), MAX_SPREAD_CONSTRAINTS, "constraints", path)
        seen = set()
        for index, constraint in enumerate(constraints):
            at = f"{path}[{index}]"
            check_syntax("label key", constraint.topology_key, f"{at}.topologyKey")
            one_of(constraint.when_unsatisfiable, ("DoNotSchedule", "ScheduleAnyway"), f"{at}.whenUnsatisfiable")
            one_of(constraint.node_affinity_policy, ("Honor", "Ignore"), f"{at}.nodeAffinityPolicy")
            one_of(constraint.node_taints_policy, ("Honor", "Ignore"), f"{at}.nodeTaintsPolicy")
            for name, number in (("maxSkew", constraint.max_skew), ("minDomains", constraint.min_domains)):
                if number is not None and number < 1:
                    raise invalid(f"{at}.{name}", "must be at least 1")
            if constraint.min_domains is not None and constraint.when_unsatisfiable != "DoNotSchedule":
                raise invalid(f"{at}.minDomains", "needs whenUnsatisfiable: DoNotSchedule")
            if (constraint.topology_key, constraint.when_unsatisfiable) in seen:
                raise invalid(at, "repeats an earlier constraint's topologyKey and whenUnsatisfiable")
            seen.add((constraint.topology_key, constraint.when_unsatisfiable))
            self.labels(constraint.label_selector, f"{at}.labelSelector")
            _check_label_keys(constraint.match_label_keys, constraint.label_selector, f"{at}.matchLabelKeys")


def check_label_selector(selector: LabelSelector | None, path: str) -> None:
    _Selectors().labels(selector, path)


def check_node_affinity(affinity: NodeAffinity, path: str) -> None:
    if affinity.required:
        _Selectors().nodes(affinity.required, f"{path}.{REQUIRED}.nodeSelectorTerms")


def check_spread(constraints: tuple[SpreadConstraint, ...], path: str) -> None:
    _Selectors().spread(constraints, path)


def check_selectors(spec: PodSpec, path: str) -> None:
    selectors = _Selectors()
    if required := spec.affinity.node_affinity.required:
        selectors.nodes(required, f"{path}.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms")
    selectors.terms(spec.affinity.pod_affinity.required, f"{path}.affinity.podAffinity.{REQUIRED}")
    selectors.terms(spec.affinity.pod_anti_affinity.required, f"{path}.affinity.podAntiAffinity.{REQUIRED}")
    selectors.spread(spec.topology_spread_constraints, f"{path}.topologySpreadConstraints")
