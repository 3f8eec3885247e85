"""Write the manual's reference pages from the code: `python tools/write_reference.py FOLDER`.

The pages are Markdown with a title, as Quarto takes them. To change their words, change the help
of a flag, the description of a field, a docstring or a finding's templates.
"""

import gc
import inspect
import json
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from string import Formatter
from typing import get_args, get_origin

import polars as pl
import typer
from pydantic import BaseModel

import matchlift
from matchlift.cli import app
from matchlift.data.findings import FindingKind
from matchlift.data.results.estimates import Estimate
from matchlift.data.study import SETTINGS, Study
from matchlift.data.study.flags import ANY_NAME, Topic
from matchlift.data.upgrade import row_types

CONSEQUENCES = {
    "repair": "Repaired",
    "widen": "Interval widened",
    "withhold": "Number withheld",
    "qualify": "Stated beside the number",
}
TYPES = {pl.String(): "text", pl.Float64(): "number", pl.Int64(): "count", pl.Boolean(): "flag"}


def settings() -> Iterator[str]:
    """Settings"""
    yield (
        "Each setting is a flag of the commands that analyse, a keyword of `analyze` and a key of "
        "`study.toml`. A flag or a keyword overrides the file."
    )
    for topic in Topic:
        yield f"## {topic}"
        yield table(
            ["Flag", "Keyword", "Key", "Meaning"],
            (
                [
                    code(f"{setting.flag} {setting.declared.form or ''}".strip()),
                    code(setting.keyword),
                    code(".".join(setting.key)),
                    text(setting.declared.help),
                ]
                for setting in SETTINGS.values()
                if setting.declared.topic is topic
            ),
        )


def study_file() -> Iterator[str]:
    """The study file"""
    yield "An unknown key is an error. One value may stand for a list of one."
    described: dict[type[BaseModel], str] = {}
    for key, section in sections(Study, ()):
        name = f"`[{'.'.join(key)}]`" if key else "The top of the file"
        yield f"## {name}"
        if section in described:
            yield f"It has the keys of {described[section]}."
            continue
        described[section] = name
        if key:
            yield text(inspect.getdoc(section))
        yield table(["Key", "Default", "Meaning"], key_rows(section))


def sections(section: type[BaseModel], key: tuple[str, ...]) -> Iterator[tuple]:
    """The section and those within it, each with the key of its table."""
    yield key, section
    for name, field in section.model_fields.items():
        for names, inner in sections_of(field.annotation):
            yield from sections(inner, (*key, field.alias or name, *names))


def sections_of(annotation: object) -> Iterator[tuple]:
    """The sections in a field's type, each with the names that a user chooses on the way to it."""
    annotation = getattr(annotation, "__value__", annotation)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield (), annotation
    named = (ANY_NAME,) if get_origin(annotation) is dict else ()
    for argument in get_args(annotation):
        yield from (((*named, *names), inner) for names, inner in sections_of(argument))


def key_rows(section: type[BaseModel]) -> Iterator[list[str]]:
    for name, field in section.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        if field.is_required():
            shown = "Required"
        elif isinstance(default, BaseModel) or default in (None, (), {}, ""):
            shown = ""
        else:
            shown = code(json.dumps(default))
        is_table = any(sections_of(field.annotation))
        meaning = field.description or ("See its table below." if is_table else "")
        yield [code(field.alias or name), shown, text(meaning)]


def commands() -> Iterator[str]:
    """Commands"""
    study_flags = {setting.flag for setting in SETTINGS.values()}
    for words, command in subcommands(typer.main.get_command(app), "matchlift"):
        context = typer.Context(command)
        arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
        yield f"## `{' '.join([words, *arguments])}`"
        yield text(command.help)
        takes_settings = study_flags <= {parameter.opts[0] for parameter in command.params}
        records = [
            parameter.get_help_record(context)
            for parameter in command.params
            if not (takes_settings and parameter.opts[0] in study_flags)
        ]
        yield table(["Argument or flag", "Meaning"], ([code(a), text(b)] for a, b in records))
        if takes_settings:
            yield "It also takes each of the [settings](settings.md)."


def subcommands(command, words: str) -> Iterator[tuple]:
    if not hasattr(command, "commands"):
        yield words, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from subcommands(inner, f"{words} {name}")


def checks() -> Iterator[str]:
    """Checks"""
    yield (
        "Each table lists what a check can see, in the words of its findings; italics stand for "
        "your study's names and numbers. A fault that is too small to matter changes no number. "
        "`--accept CHECK` estimates the numbers that a check would withhold."
    )
    kinds = [kind for kind in gc.get_objects() if type(kind) is FindingKind]
    for check in sorted({kind.check for kind in kinds}):
        yield f"## `{check}`"
        if module := sys.modules.get(f"matchlift.analysis.checks.{check.replace('-', '_')}"):
            summary = inspect.getdoc(module).removeprefix(f"`{check}`: ")
            yield text(summary[0].upper() + summary[1:])
        rows = {finding_row(kind) for kind in kinds if kind.check == check}
        yield table(["What is seen", "What follows", "What to do"], sorted(rows))


def finding_row(kind: FindingKind) -> tuple[str, str, str]:
    readings = [
        f"{template(reading)}: {code(re.sub(r'[{]([^:}]+).*?[}]', lambda m: m[1].upper(), flags))}."
        for reading, flags in kind.readings.items()
    ]
    seen = template(f"{kind.reason} {kind.meaning}")
    return seen, CONSEQUENCES[kind.consequence], " ".join([template(kind.remedy), *readings])


def template(source: str) -> str:
    """A finding's template in its plural form, with the parts that only some findings have."""
    words = []
    for literal, name, form, _ in Formatter().parse(source):
        words.append(text(literal))
        if name is None or form.startswith("!"):
            continue
        placeholder = f"*{name.replace('_', ' ')}*"
        if form.startswith("?"):
            words.append(template(form[1:]))
        elif form.startswith("#"):
            singular, _, plural = form[1:].partition("/")
            words.append(f"{placeholder} {plural or singular + 's'}")
        else:
            words.append(template(form.partition("/")[2]) if "/" in form else placeholder)
    return "".join(words)


def tables() -> Iterator[str]:
    """Tables"""
    yield (
        "A results folder has a CSV file for each table that its study calls for, and "
        "`Result.tables` has the same as frames. `group` is the value of `--by`. Shares run from 0 "
        "to 1, and a number that does not apply is empty."
    )
    yield "## The columns of every estimate"
    entries = re.split(r"\n    (?=\w)", inspect.getdoc(Estimate).partition("Attributes:")[2])[1:]
    meanings = (entry.split(": ", 1) for entry in entries)
    yield table(["Columns", "Meaning"], ([names(a.split(", ")), text(b)] for a, b in meanings))
    shared = set(Estimate.__dataclass_fields__) - {"group"}
    for kind in sorted(row_types(), key=lambda kind: kind.TABLE):
        yield f"## `{kind.TABLE}.csv`"
        yield text(inspect.getdoc(kind))
        is_estimate = issubclass(kind, Estimate)
        columns = [
            f"{code(name)} ({TYPES[dtype]})"
            for name, dtype in kind.columns().items()
            if not (is_estimate and name in shared)
        ]
        rest = ", and those of [every estimate](#the-columns-of-every-estimate)"
        yield f"Columns: {', '.join(columns)}{rest if is_estimate else ''}."


def api() -> Iterator[str]:
    """Python API"""
    yield "These names are public. Every submodule, such as `matchlift.data`, may change."
    public = [getattr(matchlift, name) for name in matchlift.__all__]
    for thing in sorted(public, key=lambda it: (inspect.isclass(it), it is not matchlift.Result)):
        yield from documented("##", thing.__name__, thing)
        for name, member in vars(thing).items() if thing is matchlift.Result else ():
            if not name.startswith("_"):
                yield from documented("###", f"Result.{name}", member)


def documented(level: str, name: str, thing: object) -> Iterator[str]:
    """A docstring in NumPy's style, as Markdown."""
    yield f"{level} `{name}`"
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        yield code(f"{name}{inspect.Signature(plain)}")
    opening, *parts = re.split(r"(?m)^(\w+)\n-{3,}\n", inspect.getdoc(thing))
    yield text(opening)
    for heading, body in zip(parts[::2], parts[1::2], strict=True):
        yield f"**{heading}**"
        if heading == "Examples":
            yield "``` {.python}\n" + re.sub(r"(?m)^(>>>|\.\.\.) ", "", body.strip()) + "\n```"
            continue
        for entry in re.split(r"\n(?=\S)", body.strip()):
            term, _, meaning = entry.partition("\n")
            yield code(term) + (f"\n:   {text(' '.join(meaning.split()))}" if meaning else "")


def text(prose: str) -> str:
    """Prose in which Markdown sees no markup, but for flags and what is in backticks."""
    flags_as_code = re.sub(r"(`[^`]*`)|--\w[\w-]*", lambda m: m[1] or code(m[0]), prose)
    parts = re.split(r"(`[^`]*`)", flags_as_code)
    parts[::2] = [re.sub(r"[\\*_<>\[\]@$^~|]", r"\\\g<0>", p) for p in parts[::2]]
    return "".join(parts)


def code(source: str) -> str:
    return f"`{source}`"


def names(words: Iterable[str]) -> str:
    return ", ".join(map(code, words))


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    """A pipe table, without the columns that are empty. Pandoc leaves a pipe in code alone."""
    columns = [
        column for column in zip(header, *rows, strict=True) if any(map(str.strip, column[1:]))
    ]
    # The dashes set each column's share of the page.
    rules = ["-" * min(max(map(len, column)), 60) for column in columns]
    first, *rest = ([" ".join(cell.split()) for cell in row] for row in zip(*columns, strict=True))
    return "\n".join(f"| {' | '.join(row)} |" for row in (first, rules, *rest))


def write_pages(folder: Path) -> list[Path]:
    """Write each page into the folder, and give their paths."""
    # Findings and tables are declared beside the code that makes them.
    for module in pkgutil.walk_packages(matchlift.__path__, "matchlift."):
        if not module.name.startswith("matchlift.models."):
            import_module(module.name)
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for page in (commands, settings, study_file, checks, tables, api):
        paths.append(folder / f"{page.__name__.replace('_', '-')}.md")
        blocks = [f"---\ntitle: {page.__doc__}\n---", *(block.strip() for block in page())]
        paths[-1].write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return paths


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Name the folder for the pages: python tools/write_reference.py FOLDER")
    print(*write_pages(Path(sys.argv[1])), sep="\n")
