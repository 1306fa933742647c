"""The types of a reply's fields: arrays to the code, and lists to the OpenAPI document.

A reply is defined by a TypedDict of these. mypy holds the code that fills it to that definition,
and FastAPI publishes it, at no cost to a request.
"""

from typing import Annotated, Any, NotRequired, TypedDict

from numpy.typing import NDArray
from pydantic import Field, GetPydanticSchema


def published_as(kind: Any) -> GetPydanticSchema:
    return GetPydanticSchema(lambda _, handler: handler(kind))


def doc(text: str) -> Any:
    return Field(description=text)


Vector = Annotated[NDArray[Any], published_as(list[float])]
Matrix = Annotated[NDArray[Any], published_as(list[list[float]])]
Integers = Annotated[NDArray[Any], published_as(list[int])]
Booleans = Annotated[NDArray[Any], published_as(list[bool])]
Scalar = Annotated[Any, published_as(str | float | bool | None)]


class Notice(TypedDict):
    code: str
    message: str


Remedies = Annotated[
    list[dict[str, Any]], doc("Each is a set of options that settles it. Lists add to any given.")
]


class Fault(TypedDict):
    code: Annotated[str, doc("Stable, for programs.")]
    detail: Annotated[str, doc("The cause and the remedy, for people.")]
    row: NotRequired[Annotated[int, doc("From 0.")]]
    column: NotRequired[Annotated[int, doc("From 0, in the table as posted.")]]
    column_name: NotRequired[str]
    line: NotRequired[Annotated[int, doc("From 1, in a text file.")]]
    remedies: NotRequired[Remedies]
