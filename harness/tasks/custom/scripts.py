"""A task's templates, sorted into what is said in each cell under each wording."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod

from matchlift.data import limits
from matchlift.data.errors import InputError, listing
from matchlift.data.study.task import CONDITION, OTHERWISE, TaskSpec
from matchlift.data.templates import fill, placeholders
from matchlift.data.trials import cell_name

TARGET = {"target", "target_text"}
# What a follow-up can quote: as a letter, or with `_text` as the option's words.
ANSWERS = ("first_answer", "last_answer", "other_answer")


@dataclass(frozen=True)
class Script:
    """`parts` holds each factor's text, and `follow_ups` each later turn's text by branch."""

    levels: Mapping[str, str]
    wording: int
    system: str
    prompt: str
    parts: Mapping[str, str]
    follow_ups: Sequence[Mapping[str, str]]

    def fill(self, template: str, values: Mapping[str, str]) -> str:
        used = self.parts.keys() & placeholders(template)
        return fill(template, {**values, **{name: fill(self.parts[name], values) for name in used}})

    def without_options(self) -> "Script":
        """For an item that offers none: without the blank lines that stood after them."""
        return replace(self, prompt=re.sub(r"(?<!\{)\{options\}\n*", "", self.prompt))

    def opening_names(self) -> set[str]:
        """The placeholders of the system message and the prompt."""
        return self._names([self.system, self.prompt])

    def names(self) -> set[str]:
        """Every placeholder, those within the factors' texts included."""
        later = (text for turn in self.follow_ups for text in turn.values())
        return self.opening_names() | self._names(list(later))

    def _names(self, templates: Sequence[str]) -> set[str]:
        outer = {name for template in templates for name in placeholders(template)}
        return outer.union(*(placeholders(self.parts[name]) for name in outer & set(self.parts)))


def cells(spec: TaskSpec) -> list[list[Script]]:
    """For each combination of levels, a script for each wording."""
    if (count := prod(map(len, spec.levels.values()))) > limits.CELLS:
        raise InputError(
            f"[task] has {count:,} combinations of levels, and the limit is {limits.CELLS}. Split "
            "the factors over several studies."
        )
    settings = product(*spec.levels.values())
    return [list(_scripts(spec, dict(zip(spec.levels, one, strict=True)))) for one in settings]


def _scripts(spec: TaskSpec, levels: Mapping[str, str]) -> Iterator[Script]:
    """The nth wording takes the nth of every list; a shorter list starts again."""
    condition = levels.get(CONDITION, OTHERWISE)
    prompts = spec.prompt or spec.conditions[condition]
    parts = {name: texts[levels[name]] for name, texts in spec.factors.items()}
    turns = [(turn.get(condition) or turn[OTHERWISE]).branches for turn in spec.follow_ups]
    lists = [prompts, *parts.values(), *(texts for turn in turns for texts in turn.values())]
    for wording in range(max(map(len, lists))):
        yield Script(
            levels,
            wording,
            spec.system or "",
            prompts[wording % len(prompts)],
            _nth(parts, wording),
            [_nth(turn, wording) for turn in turns],
        )


def _nth(lists: Mapping[str, Sequence[str]], wording: int) -> dict[str, str]:
    return {name: texts[wording % len(texts)] for name, texts in lists.items()}


def columns_used(spec: TaskSpec, scripts: Sequence[Sequence[Script]]) -> dict[str, str]:
    """The columns of the items that the templates name, each with its place. Checks the rest."""
    given = {
        *spec.factors,
        *(["options"] if spec.options else ()),
        *(TARGET if spec.target else ()),
    }
    quotable = {*ANSWERS, *(f"{name}_text" for name in ANSWERS)} if spec.options else {*ANSWERS[:2]}
    quotable = quotable if spec.follow_ups else set()
    used: dict[str, str] = {}
    named: set[str] = set()
    for wordings in scripts:
        place = _place(spec, wordings[0])
        each = [script.names() for script in wordings]
        opening = [script.opening_names() for script in wordings]
        if spec.options and not all("options" in names for names in opening):
            raise InputError(f"{place} never shows the options. Put {{options}} in it.")
        if spec.target and len({bool(names & TARGET) for names in each}) > 1:
            raise InputError(f"{place}: every wording must name the {{target}}, or none.")
        if early := sorted(set().union(*opening) & quotable):
            raise InputError(
                f"{place} has {{{early[0]}}} before any answer. Keep it to follow-ups."
            )
        for text in (text for script in wordings for text in script.parts.values()):
            if nested := spec.factors.keys() & placeholders(text):
                raise InputError(
                    f"A text under [task.factors] holds the factor {listing(nested)}. Put both "
                    "factors in the prompt, the system message or a follow-up."
                )
        named = named.union(*each)
        for name in sorted(set().union(*each) - given - quotable):
            used[name] = f"{{{name}}} in {place}"
    if idle := [name for name in spec.factors if name not in named]:
        raise InputError(
            f"[task.factors.{idle[0]}] changes nothing. Put {{{idle[0]}}} in the prompt, the "
            "system message or a follow-up."
        )
    return used


def _place(spec: TaskSpec, script: Script) -> str:
    if spec.conditions and not (spec.factors or spec.follow_ups):
        return f"task.conditions.{script.levels[CONDITION]}"
    return f"[task] ({cell_name(script.levels)})" if script.levels else "[task]"
