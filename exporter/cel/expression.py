"""What can be told from a selector's tokens without running it: what it may cost, and which attributes it reads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

MAX_LENGTH = 10 * 1024  # as at the API server
_MOST_ITERATIONS = 10_000  # at which the library stops
_LONGEST_VALUE = 64  # of an attribute; a device has fewer attributes than that, too
_REGEX_COST, _REPETITION_COST = 100, 50_000  # in microseconds: a pattern is compiled anew each time

_TOKEN = re.compile(
    r"""//[^\n]*
    | [bB]?[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*')
    | [bB]?(?:\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')
    | \w+ | == | != | \S""",
    re.VERBOSE | re.DOTALL,
)
_MAPS = ("attributes", "capacity")
# These can make a value grow, and a few cel.bind around them make it grow exponentially.
_GROWING = frozenset({"replace", "join", "format", "quote", "map", "optMap", "optFlatMap"})
_COMPREHENSIONS = frozenset({"all", "exists", "exists_one", "existsOne", "filter"})
_REGEX_FUNCTIONS = frozenset({"matches", "find", "findAll"})
_CONSTANTS = frozenset({"true", "false", "null", ",", ":", "-", ".", "[", "]", "{", "}"})

PADDED = "WithEveryDomain"  # the end of the name of each map's second variable
NOT_A_VERSION = "unlessVersion"


def _is_text(token: str) -> bool:
    return len(token) > 1 and token[-1] in "\"'"


def _is_name(token: str) -> bool:
    return token.isidentifier() and token != "in"


class Expression:
    def __init__(self, text: str) -> None:
        self._length = len(text)
        matches = [token for token in _TOKEN.finditer(text[:MAX_LENGTH]) if not token[0].startswith("//")]
        self._text, self._ends = text, [match.end() for match in matches]
        self._tokens = [match[0] for match in matches]

    def _at(self, index: int) -> str:
        return self._tokens[index] if 0 <= index < len(self._tokens) else ""

    def _ends_operand(self, index: int) -> bool:
        token = self._at(index)
        return token in (")", "]", "}") or _is_text(token) or _is_name(token)

    def _calls(self, names: frozenset[str]) -> list[str]:
        return [token for index, token in enumerate(self._tokens) if token in names and self._at(index + 1) == "("]

    def _literals(self) -> Iterator[list[str]]:
        """Yield the tokens of each outermost list or map literal."""
        depth, start = 0, 0
        for index, token in enumerate(self._tokens):
            if depth:
                depth += (token in "[{") - (token in "]}")
                if not depth:
                    yield self._tokens[start:index]
            elif token == "{" or (token == "[" and not self._ends_operand(index - 1)):
                depth, start = 1, index

    def _after_selection(self, index: int) -> int | None:
        """Return where `.name`, `.?name` or `["name"]` ends, if one starts here."""
        name = index + 1 + (self._at(index + 1) == "?")
        if self._at(index) == "." and _is_name(self._at(name)) and self._at(name + 1) != "(":
            return name + 1
        if self._at(index) == "[" and _is_text(self._at(name)) and self._at(name + 1) == "]":
            return name + 2
        return None

    @cached_property
    def _mentions(self) -> list[int]:
        """Return the index of the last token of each `device.attributes` and `device.capacity`."""
        tokens = enumerate(self._tokens)
        return [at for at, token in tokens if token in _MAPS and self._tokens[max(at - 2, 0) : at] == ["device", "."]]

    def _is_padded(self, mention: int) -> bool:
        """Say whether this mention must see absent domains as empty. Any domain can be selected, and is then empty.

        But `in` and iteration see only those that the device has.
        """
        is_bound = self._at(mention - 3) == "," and self._at(mention + 1) == ","
        return is_bound or self._at(mention + 1) == "[" or self._after_selection(mention + 1) is not None

    @cached_property
    def obstacle(self) -> str:
        """Why it is not run at all; empty if it is."""
        if self._length > MAX_LENGTH:
            return f"it is longer than {MAX_LENGTH:,} characters"
        if growing := "+" if "+" in self._tokens else next(iter(self._calls(_GROWING)), ""):
            return f"it uses {growing}, which could take too long to evaluate"
        for literal in self._literals():
            if not all(token in _CONSTANTS or _is_text(token) or token[0].isdigit() for token in literal):
                return "it has a list or map with entries that are not constants, which could take too long to evaluate"
        binds_all = any(self._at(mention + 1) == "," and self._is_padded(mention) for mention in self._mentions)
        if binds_all and not {"in", "size", *_COMPREHENSIONS}.isdisjoint(self._tokens):
            return "it binds a device's whole map of attributes or capacities to a variable, and may list its keys"
        return ""

    @cached_property
    def cost(self) -> int:
        """An upper estimate for one evaluation, in microseconds."""
        texts = list(filter(_is_text, self._tokens))
        longest = max([_LONGEST_VALUE, *map(len, texts), *map(len, self._literals())])
        loops = len(self._calls(_COMPREHENSIONS))
        iterations: int = min(longest ** min(loops, 3), _MOST_ITERATIONS)
        may_repeat = any(re.search(r"\{|\\[pPxuU0-7]", text) for text in texts)
        # A pattern can also come out of a longer text, so each is charged for the whole expression.
        per_pattern = self._length // 5 + (_REPETITION_COST if may_repeat else _REGEX_COST)
        scans = len(self._tokens) * (1 + longest // 1_000)
        return 30 + iterations * (scans // 4 + 1 + per_pattern * len(self._calls(_REGEX_FUNCTIONS)))

    @cached_property
    def names(self) -> frozenset[str]:
        """Every word and text in it, and so every domain and attribute that it spells out."""
        texts = (token.lstrip("bBrR").strip("\"'") for token in self._tokens if _is_text(token))
        return frozenset([*texts, *filter(_is_name, self._tokens)])

    @cached_property
    def reads_only_named(self) -> bool:
        """Whether the values of the attributes that it does not name cannot matter."""
        for index, token in enumerate(self._tokens):
            if token == "[" and self._ends_operand(index - 1) and self._after_selection(index) is None:
                if not self._at(index + 1).isdigit():
                    return False
            elif _is_text(token) and "\\" in token and "[" in (self._at(index - 1), self._at(index - 2)):
                return False
        whole_maps = 0  # two of them can be compared
        for mention in self._mentions:
            if self._at(mention - 3) != "in":
                domain = self._after_selection(mention + 1)
                whole_maps += 2 if domain is None else self._after_selection(domain) is None
        return whole_maps < 2

    @cached_property
    def runnable(self) -> str:
        """Return the expression with the two changes that make the library give the scheduler's verdicts."""
        insertions = {self._ends[mention]: PADDED for mention in self._mentions if self._is_padded(mention)}
        for index, token in enumerate(self._tokens):
            # To the scheduler, a version that is compared with text or a number is an error, and not just unequal.
            is_against_constant = _is_text(self._at(index + 1)) or self._at(index + 1)[:1].isdigit()
            is_selected = self._at(index - 1) == "]" or (_is_name(self._at(index - 1)) and self._at(index - 2) == ".")
            if token == "==" and is_against_constant and is_selected and self._at(index - 3) != "device":
                insertions.setdefault(self._ends[index - 1], f".{NOT_A_VERSION}()")
        text = self._text
        for position in sorted(insertions, reverse=True):
            text = text[:position] + insertions[position] + text[position:]
        return text
