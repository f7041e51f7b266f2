"""A selector's verdict on one device."""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from exporter.cel.expression import PADDED, Expression
from exporter.model.devices import Attribute
from exporter.model.quantity import Quantity
from exporter.model.words import counted

if TYPE_CHECKING:
    from cel_expr_python import cel

MAX_COST = 4_000_000  # of one selector on all devices, in estimated microseconds
_MOST_REMEMBERED = 1_024
_OURS = ("too large", "out of range")  # in errors that come from a limit which the scheduler does not have


class Match(IntEnum):
    NO = 0
    YES = 1
    ERROR = 2  # which fails the scheduler's whole attempt
    UNKNOWN = 3  # it cannot be evaluated here
    BARRED = 4  # the device is selected, but the request may not have it, as with a taint


class Verdict(NamedTuple):
    match: Match
    why: str = ""


class Field(NamedTuple):
    """An attribute or a capacity."""

    map: str  # attributes or capacity
    domain: str
    name: str


class Facts(NamedTuple):
    """What a selector can see of a device. A value that it cannot read is None, so that more devices are alike."""

    driver: str
    is_shareable: bool
    fields: tuple[Field, ...]
    values: tuple[Attribute | Quantity | None, ...]


class Selector:
    def __init__(self, text: str, knows_sharing: bool) -> None:
        self.expression = Expression(text)
        self._knows_sharing = knows_sharing
        self._verdicts: dict[Facts, Verdict] = {}

    def reads(self, field: Field) -> bool:
        return field.name in self.expression.names or not self.expression.reads_only_named

    def obstacle(self, evaluations: int) -> str:
        """Why it cannot be evaluated so many times; empty if it can."""
        if self.expression.obstacle:
            return self.expression.obstacle
        if self.expression.cost * evaluations > MAX_COST:
            return f"running it on {counted(evaluations, 'different device')} could take too long"
        return self._program if isinstance(self._program, str) else ""

    def knows(self, facts: Facts) -> bool:
        return facts in self._verdicts

    def verdict(self, facts: Facts) -> Verdict:
        """Evaluate a selector that has no obstacle for one device."""
        if (verdict := self._verdicts.get(facts)) is None:
            verdict = self._evaluated(facts)
            if len(self._verdicts) < _MOST_REMEMBERED:
                self._verdicts[facts] = verdict
        return verdict

    @cached_property
    def _program(self) -> cel.Expression | str:
        from exporter.cel import library

        try:
            program = library.environment(knows_sharing=self._knows_sharing).compile(self.expression.runnable)
        except RuntimeError as error:  # the scheduler has functions that are missing here, so this is not its error
            return f"the exporter cannot compile it: {str(error).splitlines()[0].rpartition(': ')[2][:200]}"
        return program if library.may_be_boolean(program) else "it does not evaluate to true or false"

    def _evaluated(self, facts: Facts) -> Verdict:
        from exporter.cel import library

        assert not isinstance(self._program, str)
        try:
            result = self._program.eval(data=self._variables(facts))
        except (RuntimeError, ValueError) as error:
            return Verdict(Match.UNKNOWN, str(error)[:200])
        if (failure := library.failure_of(result)) is None:
            return Verdict(Match.YES if result.value() else Match.NO)
        return Verdict(Match.UNKNOWN if any(our in failure for our in _OURS) else Match.ERROR, failure[:200])

    def _variables(self, facts: Facts) -> dict[str, Any]:
        from exporter.cel import library

        maps: dict[str, dict[str, dict[str, Any]]] = {"attributes": {}, "capacity": {}}
        for field, value in zip(facts.fields, facts.values, strict=True):
            if not isinstance(value, Attribute):
                plain: object = library.quantity(value.milli if value else 0)
            elif value.version is not None:
                plain = library.version(value.version)
            elif (
                plain := next((known for known in (value.integer, value.boolean) if known is not None), value.string)
            ) is None:
                raise ValueError(f"the attribute {field.name} is of a type that is not modelled")
            maps[field.map].setdefault(field.domain, {})[field.name] = plain
        variables = {"device.driver": facts.driver, "device.allowMultipleAllocations": facts.is_shareable}
        for name, domains in maps.items():
            padded = dict.fromkeys((facts.driver, *self.expression.names), _EMPTY) | domains
            variables |= {f"device.{name}": domains, f"device.{name}{PADDED}": padded}
        return variables


_EMPTY: dict[str, Any] = {}
selector_for = lru_cache(maxsize=256)(Selector)
