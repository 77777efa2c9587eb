"""Write the pages of the reference that are made from the code. `make docs` runs this."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer

from safelabel.cli import commands
from safelabel.service.app import create_app
from safelabel.service.db.engine import Database
from safelabel.settings import Settings, TableLimits

FOLDER = Path(__file__).parent / "reference"

_NOTICE = "<!-- Made from the code by `make docs`. Do not edit. -->"
_READING = "Reading the file"
_CONNECTING = ("url", "api_key")


def pages() -> dict[Path, str]:
    blocks = {"commands.md": _commands(), "routes.md": _routes(), "settings.md": _settings()}
    return {FOLDER / name: "\n\n".join([_NOTICE, *its]) + "\n" for name, its in blocks.items()}


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield "Each follows the word `safelabel`. `safelabel COMMAND --help` says the same."
    panels, shared = defaultdict(list), {}
    for name, entry in typer.main.get_command(commands()).commands.items():
        verbs = {f"{name} {verb}": each for verb, each in getattr(entry, "commands", {}).items()}
        panels[entry.rich_help_panel] += (verbs or {name: entry}).items()
    for panel, entries in panels.items():
        yield f"## {panel}"
        for name, command in entries:
            arguments = [each for each in command.params if each.param_type_name == "argument"]
            options = [each for each in command.params if each not in arguments]
            shared |= {each.name: each for each in options if _is_shared(each)}
            yield f"### `{' '.join([name, *map(_placeholder, arguments)])}`"
            yield command.help
            if own := [each for each in options if not _is_shared(each)]:
                yield _table(["Option", "Meaning"], map(_option, own))
    yield "## Shared options"
    yield "Every command that calls a service takes these."
    yield _table(["Option", "Meaning"], (_option(shared.pop(name)) for name in _CONNECTING))
    yield "Commands that read a file take those of these that apply. They overrule the guesses."
    yield _table(["Option", "Meaning"], map(_option, shared.values()))


def _is_shared(option: Any) -> bool:
    return option.name in _CONNECTING or option.rich_help_panel == _READING


def _placeholder(argument: Any) -> str:
    name = argument.name.upper()
    return name if argument.required else f"[{name}]"


def _option(option: Any) -> list[str]:
    names = ", ".join(f"`{name}`" for name in (*option.opts, *option.secondary_opts))
    has_default = option.default is not None and not option.is_flag
    parts = [
        f"`{option.metavar}`." if option.metavar else "",
        option.help or "",
        f"Default: {option.default}." if has_default else "",
    ]
    return [names, " ".join(filter(None, parts))]


def _routes() -> Iterator[str]:
    yield "# Routes"
    yield (
        "A running service describes each route at `/docs`, with its fields and an example. "
        "[HTTP API](api.md) has the rules that hold for all of them."
    )
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=home, database_url=None, path_prefix="")
        document = create_app(settings, Database(settings)).openapi()
    for section in document["tags"]:
        yield f"## {section['name']}"
        yield section["description"]
        rows = (
            [f"`{method.upper()} {path}`", _purpose(operation)]
            for path, operations in document["paths"].items()
            for method, operation in operations.items()
            if section["name"] in operation["tags"]
        )
        yield _table(["Route", "Purpose"], rows)


def _purpose(operation: dict[str, Any]) -> str:
    first_paragraph = operation.get("description", "").partition("\n\n")[0]
    return f"{operation['summary'].capitalize()}. {first_paragraph}"


def _settings() -> Iterator[str]:
    yield "# Settings"
    yield (
        "Each setting is an environment variable of `safelabel serve` and `safelabel worker`. "
        "Commands that call a service read `SAFELABEL_URL` and `SAFELABEL_API_KEY` too."
    )
    limits = TableLimits.model_fields
    own = {name: field for name, field in Settings.model_fields.items() if name not in limits}
    for title, fields in (("The service", own), ("Limits on tables", limits)):
        yield f"## {title}"
        rows = (
            [f"`SAFELABEL_{name.upper()}`", _default(field.default), field.description]
            for name, field in fields.items()
        )
        yield _table(["Variable", "Default", "Meaning"], rows)


def _default(value: object) -> str:
    return f"`{value}`" if value or value is False else ""


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        escaped = (" ".join(cell.split()).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
