"""The base of every set of options, and how they are checked wherever they were given."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Self, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from pcaserve.errors import InvalidError, quoted, suggestion


class Options(BaseModel):
    """Fixed once made, and strict about unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def of(cls, given: Mapping[str, Any], *, strict: bool = False) -> Self:
        """With `strict`, values have their types, as in JSON, and so "2" is no count."""
        given = dict(given)
        for name, value in given.items():
            if name not in cls.model_fields:
                raise _unknown(name, list(cls.model_fields))
            if not strict and name in list_options(cls):
                given[name] = _as_list(value)
            elif isinstance(value, np.generic):
                given[name] = value.item()
        try:
            return cls.model_validate(given, strict=strict)
        except ValidationError as error:
            raise _invalid(error, given) from None

    @classmethod
    def gathered(cls, pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
        """From a query, a form or flags, where a list is repeated or has commas."""
        given: dict[str, Any] = {}
        for name, value in pairs:
            if name in list_options(cls):
                given.setdefault(name, []).extend(value.split(","))
            elif given.setdefault(name, value) != value:
                raise _given_twice(name)
        return given

    @classmethod
    def from_text(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        return cls.of(cls.gathered(pairs))

    def if_present(self, name: str, default: Any = None) -> Any:
        """An option that only some subclasses have. `getattr` is slow to find that one lacks it."""
        return self.__dict__.get(name, default)

    def joined(self, more: Options) -> Self:
        """These and the options from another place. One that both have must be the same."""
        if not self.model_fields_set and isinstance(more, type(self)):
            return more
        first = self.model_dump(exclude_unset=True)
        second = more.model_dump(exclude_unset=True)
        for name in first.keys() & second.keys():
            if _as_text(first[name]) != _as_text(second[name]):
                raise _given_twice(name)
        return self.of(first | second)


@cache
def list_options(kind: type[Options]) -> frozenset[str]:
    return frozenset(
        name
        for name, field in kind.model_fields.items()
        if list in map(get_origin, (field.annotation, *get_args(field.annotation)))
    )


def _as_list(value: Any) -> Any:
    """Python's callers give text with commas, one value, or any sequence, also of numpy's."""
    if isinstance(value, str):
        return value.split(",")
    if value is None:
        return None
    items = value if isinstance(value, Iterable) else [value]
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def _as_text(value: Any) -> str:
    """A column's position is "2" in a query and 2 in JSON."""
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _unknown(name: str, known: list[str]) -> InvalidError:
    hint = suggestion(name, known) or f" This call takes: {', '.join(known) or 'none'}."
    return InvalidError("unknown_option", f"There is no option {quoted(name)}.{hint}")


def _invalid(error: ValidationError, given: Mapping[str, Any]) -> InvalidError:
    faults = error.errors()
    name = str(faults[0]["loc"][0])
    messages = (fault["msg"] for fault in faults if fault["loc"][0] == name)
    reasons = dict.fromkeys(message.removeprefix("Input ") for message in messages)
    shown = f"={quoted(given[name])}" if name in given else ""
    return InvalidError(
        "invalid_option", f"The option {name}{shown} is invalid: {' or '.join(reasons)}."
    )


def _given_twice(name: str) -> InvalidError:
    return InvalidError(
        "conflicting_options", f"The option {quoted(name)} is given twice, with different values."
    )
