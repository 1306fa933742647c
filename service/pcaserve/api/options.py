"""Options from the query string and from beside `data`, checked against one pydantic model."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, Literal, Self, TypeVar, get_args, get_origin
from urllib.parse import parse_qsl

from pydantic import Field, ValidationError

from pcaserve.engine.options import Options
from pcaserve.errors import InvalidError, quoted
from pcaserve.tables import json_text
from pcaserve.tables.columns import suggestion
from pcaserve.tables.options import ReadOptions
from pcaserve.tables.sources import Body

T = TypeVar("T", bound=Options)


class BodyOptions(ReadOptions):
    """What every call that takes rows accepts."""

    def also_missing(self, na_values: Sequence[str]) -> Self:
        """With a model's `na_values` as well."""
        if not na_values:
            return self
        return self.model_copy(
            update={"na_values": [*dict.fromkeys([*self.na_values, *na_values])]}
        )


class ReplyOptions(Options):
    format: Literal["json", "csv", "npy", "arrow", "parquet"] | None = Field(
        None, description="Anything but `json` returns the main matrix alone. Overrides `Accept`."
    )
    dtype: Literal["float64", "float32"] = Field("float64", description="The main matrix's type.")


class TableOptions(BodyOptions, ReplyOptions):
    """For a table in and a matrix out."""


class MatchOptions(BodyOptions):
    """For rows that a model is applied to."""

    missing: Literal["error", "model", "drop"] = Field(
        "error",
        description="Refuse a gap, give it its expected value under a PCA model, or drop its row.",
    )


class ApplyOptions(MatchOptions, ReplyOptions):
    pass


@lru_cache(maxsize=256)
def from_query(kind: type[Options], query: bytes) -> Options:
    return from_text(kind, _pairs(query))


def from_text(kind: type[T], pairs: Iterable[tuple[str, str]]) -> T:
    return _validated(kind, _gathered(kind, pairs), strict=False)


def _pairs(query: bytes) -> list[tuple[str, str]]:
    return parse_qsl(query.decode(errors="replace"), keep_blank_values=True)


def _gathered(kind: type[Options], pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for name, value in pairs:
        if name in _list_options(kind):
            given.setdefault(name, []).extend(value.split(","))
        elif given.setdefault(name, value) != value:
            raise _given_twice(name)
    return given


def with_body(options: T, given: Mapping[str, Any]) -> T:
    """`options` with those beside `data`, where JSON has types and so "2" is no count."""
    if given.get("stream") and "stream" in type(options).model_fields:
        raise InvalidError("invalid_option", "stream goes in the query: the body comes too late.")
    return merged(options, _validated(type(options), given, strict=True))


def from_json(kind: type[T], query: bytes, body: Body) -> T:
    """A request whose whole body is options."""
    given = json_text.parse(body)
    if not isinstance(given, dict):
        raise InvalidError("invalid_option", "The body must be a JSON object.")
    request = _validated(kind, given, strict=True)
    if not query:
        return request
    required = {
        name: given[name] for name, field in kind.model_fields.items() if field.is_required()
    }
    return merged(
        _validated(kind, _gathered(kind, _pairs(query)) | required, strict=False), request
    )


def merged(options: T, more: T) -> T:
    if not options.model_fields_set:
        return more
    first, second = (part.model_dump(exclude_unset=True) for part in (options, more))
    for name in first.keys() & second.keys():
        if _as_text(first[name]) != _as_text(second[name]):
            raise _given_twice(name)
    return _validated(type(options), first | second, strict=False)


def _as_text(value: Any) -> Any:
    """A column's position is "2" in a query and 2 in JSON."""
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _validated(kind: type[T], given: Mapping[str, Any], *, strict: bool) -> T:
    for name in given:
        if name not in kind.model_fields:
            known = list(kind.model_fields)
            hint = suggestion(name, known) or f" This call takes: {', '.join(known) or 'none'}."
            raise InvalidError("unknown_option", f"There is no option {quoted(name)}.{hint}")
    try:
        return kind.model_validate(given, strict=strict)
    except ValidationError as error:
        faults = error.errors()
        name = str(faults[0]["loc"][0])
        reasons = dict.fromkeys(
            f["msg"].removeprefix("Input ") for f in faults if f["loc"][0] == name
        )
        shown = f"={quoted(given[name])}" if name in given else ""
        raise InvalidError(
            "invalid_option", f"The option {name}{shown} is invalid: {' or '.join(reasons)}."
        ) from None


@cache
def _list_options(kind: type[Options]) -> frozenset[str]:
    return frozenset(
        name
        for name, field in kind.model_fields.items()
        if list in map(get_origin, (field.annotation, *get_args(field.annotation)))
    )


def _given_twice(name: str) -> InvalidError:
    return InvalidError(
        "conflicting_options", f"The option {quoted(name)} is given twice, with different values."
    )
