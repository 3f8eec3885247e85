"""The flags that describe a study, shared by the commands that analyse one."""

import csv
import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer.core import TyperCommand

from matchlift.data.errors import InputError, quoted

if TYPE_CHECKING:
    from matchlift.sources.options import Options


def _once(words: list[str]) -> str:
    if len(set(words)) > 1:
        raise ValueError("can be given only once")
    return words[0]


def _all_of(words: list[str]) -> str:
    return words[0] if len(words) == 1 else " AND ".join(f"({word})" for word in words)


def _number(word: str) -> float:
    try:
        if math.isfinite(number := float(word)):
            return number
    except ValueError:
        pass
    raise ValueError(f"has {quoted(word)} where a number, such as 0.5, is needed")


def _bounds(word: str) -> tuple[float, float]:
    if word.count(",") != 1:
        raise ValueError("needs two numbers, such as 0,100")
    low, high = map(_number, word.split(","))
    return low, high


def _split(word: str, mark: str = "=", *, last: bool = False) -> tuple[str, str]:
    before, _, after = word.rpartition(mark) if last else word.partition(mark)
    if not (before.strip() and after.strip()):
        raise ValueError(f"needs something on each side of {quoted(mark)}")
    return before.strip(), after.strip()


def _unique[T](pairs: list[tuple[str, T]]) -> dict[str, T]:
    found: dict[str, T] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise ValueError(f"gives {quoted(name) if name else 'all of them'} two values")
    return found


def _pairs(words: list[str]) -> dict[str, str]:
    return _unique([_split(word) for word in words])


def _codes(words: list[str]) -> dict[str, list[str]]:
    pairs = [_split(word) for word in words]
    return {column: [code for name, code in pairs if name == column] for column, _ in pairs}


def _factors(words: list[str]) -> dict[str, str]:
    """`COL=` makes the empty cells the control."""
    if lacking := [word for word in words if "=" not in word]:
        raise ValueError(f"names no control, the level of {quoted(lacking[0])} to compare with")
    return _unique([(word[:-1], "") if word.endswith("=") else _split(word) for word in words])


def _by_name(read: Callable[[str], object], *, named: bool = False) -> Callable[..., object]:
    def parse(words: list[str]) -> object:
        pairs = [_split(word, last=True) if named or "=" in word else ("", word) for word in words]
        return _unique([(name, read(value)) for name, value in pairs])

    return parse


def _lists_by_name(words: list[str]) -> object:
    """`a=1,2`, `a=3` and, for every outcome, `4`."""
    found: dict[str, list[str]] = {}
    for word in words:
        name, values = _split(word, last=True) if "=" in word else ("", word)
        found.setdefault(name, []).extend(value.strip() for value in values.split(","))
    return found


def _contrasts(words: list[str]) -> object:
    parts = {name: _split(rest, ":") for name, rest in _pairs(words).items()}
    return {
        name: {factor: [level.strip() for level in levels.split(",")]}
        for name, (factor, levels) in parts.items()
    }


def _wide(words: list[str]) -> dict[str, list[str]]:
    """A header that holds a comma goes in double quotes."""
    lists = _pairs(words).items()
    return {name: next(csv.reader([text], skipinitialspace=True)) for name, text in lists}


def _map(words: list[str]) -> object:
    columns: dict[str, list[tuple[str, dict[str, str]]]] = {}
    for column, rest in map(_split, words):
        value, levels = _split(rest, ":", last=True)
        columns.setdefault(column, []).append((value, _pairs(levels.split(","))))
    return {column: _unique(values) for column, values in columns.items()}


@dataclass(frozen=True)
class Flag:
    """One flag. `option` is its keyword in Python, where that differs; no `form` is a switch."""

    name: str
    form: str | None
    help: str
    parse: Callable[[list[str]], object] = _once
    option: str | None = None

    @property
    def keyword(self) -> str:
        return self.option or self.name.replace("-", "_")

    def parameter(self) -> inspect.Parameter:
        # Every value is collected, since a parser would silently keep the last of two.
        kind = list[str] | None if self.form else bool
        option = typer.Option(f"--{self.name}", metavar=self.form, help=self.help)
        return inspect.Parameter(
            f"flag_{self.keyword}",
            inspect.Parameter.KEYWORD_ONLY,
            default=None if self.form else False,
            annotation=Annotated[kind, option],
        )

    def words(self, given: list[str] | bool) -> list[str]:
        if isinstance(given, bool):
            return [f"--{self.name}"]
        return [word for value in given for word in (f"--{self.name}", value)]

    def read(self, words: list[str] | bool) -> object:
        if isinstance(words, bool):
            return words
        try:
            return self.parse(words)
        except ValueError as error:
            given = " ".join(self.words(words))
            raise InputError(f"{given}: this {error}. Write --{self.name} {self.form}.") from None


# Under the headings of --help. A new flag also needs its keyword in `Options`.
GROUPS = {
    "The design": (
        Flag(
            "outcome",
            "COL|NAME=SQL",
            'What was measured, or how to work it out: "held=turns >= 5". Repeatable.',
            list,
        ),
        Flag(
            "factor",
            "COL=CONTROL",
            "What was varied, and its control. Repeatable.",
            _factors,
            "factors",
        ),
        Flag("model", "COL", "The model's name.  [default: model]"),
        Flag("item", "COL", "What is held fixed; several make one key.  [default: item]", list),
        Flag("independent", None, "Each row is a run of its own: there is no item."),
        Flag("cluster", "COL", "Items that belong together."),
        Flag("repetition", "COL", "Which repetition a trial is."),
        Flag("carry-control", None, "What was not tried again keeps its latest outcome."),
        Flag("where", "SQL", "Keep the rows that meet this condition.", _all_of),
    ),
    "Further questions": (
        Flag("by", "COL", "A separate analysis for each value. Repeatable.", list),
        Flag(
            "contrast",
            "NAME=FACTOR:A,B",
            "Levels A and B together against the control.",
            _contrasts,
            "contrasts",
        ),
        Flag(
            "compare",
            "COMPARISON",
            'Any cells against any others: "NAME: a=1,b=0 vs a=0,b=0". Repeatable.',
            list,
        ),
        Flag("trend", "FACTOR", 'The slope along a numeric factor, or "log(FACTOR)".', list),
        Flag("subgroup", "COL", "Each effect within each kind of item. Repeatable.", list),
        Flag("trait", "COL", 'Effects against a property of the models, or "log(COL)".', list),
        Flag("template", "COL", "Which wording a trial used: adds each wording's effect."),
        Flag("robust", None, "Also give the effects under other defensible analyses. Slow."),
        Flag(
            "scale",
            "[OUTCOME=]SCALE",
            "Also as a ratio of means (ratio), of odds (odds) or of geometric means (log).",
            _lists_by_name,
        ),
        Flag(
            "grades",
            "OUTCOME",
            "An ordered score's distribution, and the effect on reaching each grade.",
            list,
        ),
        Flag("pass-k", "[OUTCOME=]K,K", "pass@k and pass^k, from repetitions.", _lists_by_name),
    ),
    "How an outcome is read": (
        Flag("baseline", "[OUTCOME=]COL", "Analyse the change from this value.", _by_name(str)),
        Flag("bounds", "[OUTCOME=]LOW,HIGH", "The ends of the outcome's scale.", _by_name(_bounds)),
        Flag(
            "rope", "[OUTCOME=]NUMBER", "A smaller effect is practically zero.", _by_name(_number)
        ),
        Flag(
            "threshold",
            "[OUTCOME=]NUMBER",
            "Also give the share of trials at or above this.",
            _by_name(_number),
        ),
        Flag("label", "OUTCOME=COL", "Trusted scores on some items correct a grader's.", _pairs),
        Flag(
            "label-sheet",
            "FILE",
            "Take those from a sheet that `matchlift sheet` drew. Repeatable.",
            list,
        ),
        Flag("missing", "COL=VALUE", "This value means no value. Repeatable.", _codes),
        Flag(
            "invalid",
            "OUTCOME=NUMBER",
            "Score invalid trials instead of leaving them out.",
            _by_name(_number, named=True),
        ),
        Flag("status", "COL", "Why a trial was invalid."),
        Flag("ok", "STATUS", "A status that means valid. Repeatable.", list),
    ),
    "Choices among options": (
        Flag("choice", "COL", "The option picked: a label, or a position from 0 or 1."),
        Flag("target", "COL", 'The option pushed. With --choice, adds "followed".'),
        Flag("correct", "COL", "The right option or options."),
        Flag("options", "COL", "The options on offer, in the order shown."),
        Flag("n-options", "COL", "Only their number."),
        Flag(
            "coding",
            "[ROLE=]CODE",
            "How choice, target and correct name an option: label, from0, from1 or letter.",
            _by_name(str),
        ),
    ),
    "Reading the source": (
        Flag("pattern", "PATTERN", "Columns from file names: {condition}-{model}.csv"),
        Flag(
            "wide", "NAME=COL,COL", "These headers are the values of NAME, over the outcome.", _wide
        ),
        Flag("each", "COL", "A row for each element of this list. Repeatable.", list),
        Flag("map", "COL=VALUE:A=1,B=0", "Give rows with that value these new columns.", _map),
        Flag("constant", "COL=VALUE", "Add a column of one value.", _pairs, "constants"),
        Flag("sheet", "NAME", "The sheet of a workbook."),
        Flag("encoding", "NAME", "The text encoding, where it cannot be told."),
        Flag("decimal", "MARK", "The decimal mark, where it cannot be told."),
        Flag("recorded", None, "Analyse the replies that a replay study's episodes hold."),
    ),
    "The report": (
        Flag("title", "TEXT", "The report's title."),
        Flag("simulated", None, "Label the data as simulated."),
        Flag("seed", "N", "The random seed.  [default: 1]"),
    ),
}
FLAGS = tuple(flag for flags in GROUPS.values() for flag in flags)


class GroupedHelp(TyperCommand):
    """A command whose --help lists the study's flags under their headings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        heading = {f"--{flag.name}": name for name, flags in GROUPS.items() for flag in flags}
        sections: dict[str, list[Any]] = {name: [] for name in ("Arguments", "Options", *GROUPS)}
        for parameter in self.get_params(ctx):
            own = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if record := parameter.get_help_record(ctx):
                sections[heading.get(parameter.opts[0], own)].append(record)
        for name, records in sections.items():
            with formatter.section(name):
                formatter.write_dl(records)


@dataclass(frozen=True)
class Given:
    """The flags of one run: parsed, and as the words that would give them again."""

    options: "Options"
    words: list[str]


def with_study_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command, which gets them as its parameter `given`."""
    own = inspect.signature(command).parameters
    source, *rest = (each for each in own.values() if each.name != "given")
    rest = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in rest]
    parameters = [source, *(flag.parameter() for flag in FLAGS), *rest]

    @functools.wraps(command)
    def run(*arguments: Any, **values: Any) -> None:
        used = {flag: got for flag in FLAGS if (got := values.pop(f"flag_{flag.keyword}", None))}
        options = {flag.keyword: flag.read(got) for flag, got in used.items()}
        words = [word for flag, got in used.items() for word in flag.words(got)]
        command(*arguments, **values, given=Given(cast("Options", options), words))

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
