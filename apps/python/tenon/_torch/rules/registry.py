"""Rules by the names of their ops: "add" for every overload, or "to.dtype" for one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..values import Value

Rule = TypeVar("Rule", bound=Callable[..., Any])

RULES: dict[str, Callable[..., Any]] = {}
"""Each takes its op's arguments, with a Value for each tensor."""

SOURCES: set[str] = set()
"""The rules that may get no tensor, and so take the Function first."""


@dataclass
class Updated:
    """A rule's result, beside the buffers that it changes and their next values."""

    result: Any
    changes: list[tuple[Value, Value]]


def rule(names: str, *, source: bool = False) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        SOURCES.update(names.split() if source else ())
        return function

    return register
