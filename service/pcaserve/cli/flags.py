"""A pydantic model's fields as command-line flags."""

from argparse import ArgumentParser

from pydantic import BaseModel


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_flags(parser: ArgumentParser, model: type[BaseModel]) -> None:
    for name, field in model.model_fields.items():
        text = (field.description or "").replace("%", "%%")
        if field.annotation is bool and not field.default:
            parser.add_argument(flag(name), action="store_const", const="true", help=text)
        else:
            shown = not field.default_factory and field.default
            parser.add_argument(flag(name), help=f"{text} (default: {shown})" if shown else text)
