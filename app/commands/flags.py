"""Give a command a flag for each setting of the study, and group them in its --help."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from matchlift.data.study import SETTINGS
from matchlift.data.study.flags import Setting, Topic


@dataclass(frozen=True)
class Given:
    """The flags of one run: as keywords, and as the words that would give them again."""

    options: dict[str, Any]
    words: list[str]


def with_study_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command, which gets them as its parameter `given`."""
    declared = inspect.signature(command).parameters.values()
    source, *rest = (parameter for parameter in declared if parameter.name != "given")
    rest = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in rest]
    parameters = [source, *map(_parameter, SETTINGS.values()), *rest]

    @functools.wraps(command)
    def run(*arguments: Any, **values: Any) -> None:
        given = Given({}, [])
        for keyword, setting in SETTINGS.items():
            if typed := values.pop(f"flag_{keyword}", None):
                given.options[keyword] = setting.read(typed)
                given.words.extend(setting.words(typed))
        command(*arguments, **values, given=given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(setting: Setting) -> inspect.Parameter:
    flag = setting.declared
    # Every value is collected, since a parser would silently keep the last of two.
    kind = list[str] | None if flag.form else bool
    return inspect.Parameter(
        f"flag_{setting.keyword}",
        inspect.Parameter.KEYWORD_ONLY,
        default=None if flag.form else False,
        annotation=Annotated[kind, typer.Option(setting.flag, metavar=flag.form, help=flag.help)],
    )


class GroupedHelp(TyperCommand):
    """A command whose --help lists the common flags first, then its own, then the rest by topic."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        topics = {setting.flag: setting.declared.topic for setting in SETTINGS.values()}
        topics["--out"] = Topic.COMMON
        headings = ("Arguments", Topic.COMMON, "This command", *Topic)
        sections: dict[str, list[Any]] = {heading: [] for heading in headings}
        for parameter in self.get_params(ctx):
            other = "Arguments" if parameter.param_type_name == "argument" else "This command"
            sections[topics.get(parameter.opts[0], other)].append(parameter.get_help_record(ctx))
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl([record for record in records if record])
