"""Write the manual's reference pages from the code: `python tools/write_reference.py FOLDER`.

To change their words, change the help of a flag, the description of a field, a docstring or a
finding's templates. `--check` writes nothing, and fails if the folder's pages are out of date.
"""

import argparse
import gc
import inspect
import json
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from string import Formatter
from typing import get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import matchlift
from matchlift.analysis.checks import CHECKS
from matchlift.cli import app
from matchlift.data.findings import FindingKind
from matchlift.data.results.estimates import Estimate
from matchlift.data.study import SETTINGS, Study
from matchlift.data.study.flags import ANY_NAME, Flag, Topic
from matchlift.data.upgrade import row_types

CONSEQUENCES = {"withhold": "withhold numbers", "widen": "widen intervals"}
NOTICE = "<!-- Written from the code by `make reference`. -->"


def settings() -> Iterator[str]:
    """Settings"""
    yield (
        "Each setting is a flag of the commands that analyse, a key of "
        "[`study.toml`](study-file.md) and a keyword of [`analyze`](api.md#analyze). A flag or a "
        "keyword overrides the file. Without `OUTCOME=`, a value applies to every outcome."
    )
    yield (
        "The keyword is the last word of the key, except that `outcomes` is `outcome`. A "
        'repeatable flag takes a list, and `NAME=VALUE` a dict: `item=["task", "id"]`, '
        '`factors={"condition": "neutral"}`, `rope={"score": 2}`, '
        '`contrasts={"urged": {"condition": ["bluff", "notice"]}}`.'
    )
    for topic in Topic:
        yield f"## {topic}"
        yield table(
            ["Flag", "Key", "Meaning"],
            (
                [
                    code(f"{setting.flag} {setting.declared.form or ''}".strip()),
                    code(".".join(setting.key)),
                    text(setting.declared.help),
                ]
                for setting in SETTINGS.values()
                if setting.declared.topic is topic
            ),
        )


def study_file() -> Iterator[str]:
    """The study file"""
    yield (
        "`study.toml` declares a study once, for planning, running, analysis and the report. Name "
        "the file or its folder as the source, or give it with `--study`. Every results folder has "
        "one to copy from. Paths start at the file's folder, and an unknown key is an error. "
        "A key that has a default is shown with it."
    )
    described: dict[type[BaseModel], str] = {}
    for key, section in sections(Study, ()):
        name = f"`[{'.'.join(key)}]`" if key else "The top of the file"
        yield f"## {name}"
        inherited = next((kind for kind in section.__mro__ if kind in described), None)
        if inherited:
            yield f"It has the keys of {described[inherited]}."
        elif key:
            yield text(inspect.getdoc(section))
        described.setdefault(section, name)
        fields = {
            field.alias or name: field
            for name, field in section.model_fields.items()
            if not (inherited and name in inherited.model_fields)
            and not any(sections_of(field.annotation))
        }
        flags = [name for name in fields if any(type(it) is Flag for it in fields[name].metadata)]
        if flags:
            yield f"These keys are [also flags](settings.md): {names(flags)}."
        if rows := [key_row(name, field) for name, field in fields.items() if name not in flags]:
            yield table(["Key", "Meaning"], rows)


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


def key_row(name: str, field: FieldInfo) -> list[str]:
    if not field.description:
        raise ValueError(f"The key {name} has no description. Give its Field one.")
    meaning = text(field.description)
    if field.is_required():
        return [code(name), f"{meaning} Required."]
    if default := field.get_default(call_default_factory=True):
        return [code(f"{name} = {json.dumps(default).replace(': ', ' = ')}"), meaning]
    return [code(name), meaning]


def commands() -> Iterator[str]:
    """Commands"""
    yield "A flag that several commands share is described at the first of them."
    study_flags = {setting.flag for setting in SETTINGS.values()}
    described = set()
    for words, command in subcommands(typer.main.get_command(app), "matchlift"):
        arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
        yield f"## `{' '.join([words, *arguments])}`"
        yield text(command.help)
        takes_settings = study_flags <= {parameter.opts[0] for parameter in command.params}
        records = [
            help_record(parameter, command)
            for parameter in command.params
            if not (takes_settings and parameter.opts[0] in study_flags)
        ]
        if new := [record for record in records if record not in described]:
            yield table(["Argument", "Meaning"], ([code(a), text(b)] for a, b in new))
        shared = [code(record[0].split()[0]) for record in records if record in described]
        shared += ["the [settings](settings.md)"] if takes_settings else []
        if shared:
            yield f"It also takes {', '.join(shared)}."
        described.update(records)


def help_record(parameter, command) -> tuple[str, str]:
    """Its line of --help, without its Python type and the range of numbers that it accepts."""
    usage, meaning = parameter.get_help_record(typer.Context(command))
    if parameter.param_type_name == "argument":
        usage = parameter.metavar
    meaning = re.sub(r"; x>=\d+(?=\])|\[(required|[\d<=]*x[<>=\d]+)\]", "", meaning)
    return re.sub("[<>]", "", usage), meaning


def subcommands(command, words: str) -> Iterator[tuple]:
    if not hasattr(command, "commands"):
        yield words, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from subcommands(inner, f"{words} {name}")


def checks() -> Iterator[str]:
    """Checks"""
    yield (
        "These checks run in every analysis. Some can "
        "[withhold a number or widen its interval](../intervals.md#withheld-numbers), and the "
        "message then spells out the flags that mend it. `--accept CHECK` overrules a withholding."
    )
    kinds = [kind for kind in gc.get_objects() if type(kind) is FindingKind]
    binding = [kind for kind in kinds if kind.consequence in CONSEQUENCES]
    for check in CHECKS:
        yield f"## `{check}`"
        module = sys.modules[f"matchlift.analysis.checks.{check.replace('-', '_')}"]
        summary = inspect.getdoc(module).removeprefix(f"`{check}`: ")
        yield text(summary[0].upper() + summary[1:])
        yield consequences([kind for kind in binding if kind.check == check])
    yield "## Other reasons to withhold"
    yield "Italics stand for your study's names and numbers."
    others = [kind for kind in binding if kind.check not in CHECKS]
    rows = ([code(kind.check), template(f"{kind.reason} {kind.remedy}")] for kind in others)
    yield table(["Finding", "Message"], sorted(rows))
    yield "## Other findings"
    rest = {kind.check for kind in kinds} - {*CHECKS, *(kind.check for kind in others)}
    yield (
        "These say how the input was read or repaired, or state a limit of a number, and withhold "
        f"nothing: {names(sorted(rest))}."
    )


def consequences(kinds: list[FindingKind]) -> str:
    """What a check's findings can do to a number, and the flags that they offer."""
    if not kinds:
        return ""
    actions = " or ".join(sorted({CONSEQUENCES[kind.consequence] for kind in kinds}))
    advice = " ".join(words for kind in kinds for words in (kind.remedy, *kind.readings.values()))
    flags = sorted(set(re.findall(r"--[a-z-]+", advice)))
    return f"**It can {actions}.**" + (f" See {names(flags)}." if flags else "")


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
        "`Result.tables` has the same as frames. Each has a column `group`, the value of `--by`. "
        "Shares run from 0 to 1, and a number that does not apply is empty."
    )
    yield "## The columns of every estimate"
    entries = re.split(r"\n    (?=\w)", inspect.getdoc(Estimate).partition("Attributes:")[2])[1:]
    meanings = (entry.split(": ", 1) for entry in entries)
    yield table(["Columns", "Meaning"], ([names(a.split(", ")), text(b)] for a, b in meanings))
    shared = set(Estimate.__dataclass_fields__)
    for kind in sorted(row_types(), key=lambda kind: kind.TABLE):
        yield f"## `{kind.TABLE}.csv`"
        # A docstring may name a constant, where a reader of the table sees its value.
        constants = vars(sys.modules[kind.__module__])
        yield text(re.sub(r"`([A-Z_]+)`", partial(spelt, constants), inspect.getdoc(kind)))
        is_estimate = issubclass(kind, Estimate)
        columns = [name for name in kind.columns() if name not in shared or not is_estimate]
        columns = [code(name) for name in columns if name != "group"]
        columns += ["[an estimate](#the-columns-of-every-estimate)"] if is_estimate else []
        yield f"Columns: {', '.join(columns)}."


def spelt(constants: dict, name: re.Match[str]) -> str:
    value = constants[name[1]]
    return names([value] if isinstance(value, str) else value)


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
            yield "```python\n" + re.sub(r"(?m)^(>>>|\.\.\.) ", "", body.strip()) + "\n```"
            continue
        entries = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", body.strip()))
        yield "\n".join(
            f"- {code(term.partition(' : ')[0])}{': ' if meaning else ''}"
            + text(" ".join(meaning.split()))
            for term, _, meaning in entries
        )


def text(prose: str) -> str:
    """Prose in which Markdown sees no markup, but for flags and what is in backticks."""
    flags_as_code = re.sub(r"(`[^`]*`)|--\w[\w-]*", lambda m: m[1] or code(m[0]), prose)
    parts = re.split(r"(`[^`]*`)", flags_as_code)
    parts[::2] = [re.sub(r"[\\*<>\[\]$|]", r"\\\g<0>", p) for p in parts[::2]]
    return "".join(parts)


def code(source: str) -> str:
    """Alternatives are set apart, since GitHub ends a table's cell at a pipe even in code."""
    return " or ".join(f"`{part}`" for part in source.split("|"))


def names(words: Iterable[str]) -> str:
    return ", ".join(map(code, words))


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in row)} |" for row in lines)


def pages() -> dict[str, str]:
    """The text of each page, by its file's name."""
    # Findings and tables are declared beside the code that makes them.
    for module in pkgutil.walk_packages(matchlift.__path__, "matchlift."):
        if not module.name.startswith("matchlift.models."):
            import_module(module.name)
    return {
        f"{page.__name__.replace('_', '-')}.md": "\n\n".join(
            [f"# {page.__doc__}", NOTICE, *filter(None, map(str.strip, page()))]
        )
        + "\n"
        for page in (commands, settings, study_file, checks, tables, api)
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    for name, content in pages().items():
        path = options.folder / name
        if not options.check:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != content:
            sys.exit(f"{path} is out of date. Run `make reference`, and commit the result.")
