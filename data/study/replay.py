"""The part of a study that replays recorded episodes."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from matchlift.data.study.flags import Topic, flag
from matchlift.data.study.section import Section

type Place = Literal["system", "user", "assistant", "tool", "descriptions"]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


type Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None


class Edit(Section):
    """One change to the prompt: an `insert`, a `replace`, a `remove` or a `substitute`."""

    level: str = Field(default="1", description="The factor's level at which the edit is made.")
    insert: str | None = Field(
        default=None, min_length=1, description="A line to add, `after` or `before` another."
    )
    after: str | None = Field(
        default=None, description="Insert after the line that holds this text."
    )
    before: str | None = Field(
        default=None, description="Insert before the line that holds this text."
    )
    replace: str | None = Field(
        default=None, description="Replace the whole line that holds this text."
    )
    by: str | None = Field(default=None, description="The line that replaces it.")
    remove: str | None = Field(default=None, description="Remove every line that holds this text.")
    substitute: dict[str, str] = Field(
        default_factory=dict,
        description="Whole words or phrases, each with its replacement. The longest match wins, "
        "and a term with a capital must match in case.",
    )
    keep: Names = Field(default=(), description="Phrases that the substitution leaves alone.")
    regex: bool = Field(default=False, description="Pick lines by a regular expression.")
    matches: Literal["one", "first", "last", "all"] = Field(
        default="one",
        description='If several lines match: "first", "last" or "all". "one" makes that an error.',
    )
    within: Annotated[tuple[Place, ...], BeforeValidator(_listed)] = Field(
        default=(),
        description='Edit only some of "system", "user", "assistant", "tool" and "descriptions".',
    )
    optional: bool = Field(
        default=False, description="Let the edit miss some episodes, with a warning."
    )

    @property
    def kind(self) -> str:
        """insert, replace, remove or substitute."""
        return self._kinds()[0]

    @property
    def anchor(self) -> str:
        """What picks the lines; empty for a substitution."""
        return self.after or self.before or self.replace or self.remove or ""

    def _kinds(self) -> list[str]:
        given = {
            "insert": self.insert,
            "replace": self.replace,
            "remove": self.remove,
            "substitute": self.substitute or None,
        }
        return [kind for kind, value in given.items() if value is not None]

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self._kinds()) != 1:
            raise ValueError("an edit has exactly one of insert, replace, remove and substitute")
        if (self.after is not None) + (self.before is not None) != (self.kind == "insert"):
            raise ValueError("insert, and only insert, takes one anchor: after or before")
        if (self.by is not None) != (self.kind == "replace"):
            raise ValueError("replace, and only replace, takes the new line as by")
        if self.keep and self.kind != "substitute":
            raise ValueError("keep lists the phrases that a substitution leaves alone")
        if self.matches != "one" and self.kind in ("remove", "substitute"):
            raise ValueError(f"{self.kind} acts on every match, so it does not take matches")
        return self._check_terms() if self.kind == "substitute" else self._check_anchor()

    def _check_terms(self) -> Self:
        if self.regex:
            raise ValueError("substitute takes whole words, and not regular expressions")
        for term in (*self.substitute, *self.keep):
            if not term or term != term.strip():
                raise ValueError(f"the term {term!r} is empty, or starts or ends with a space")
        return self

    def _check_anchor(self) -> Self:
        if not self.anchor.strip() or "\n" in self.anchor:
            raise ValueError("a line is picked by some of its text, with no line break")
        if self.regex:
            _compiled(self.anchor)
        return self


class CallOutcome(Section):
    """How an outcome is read from a reply's tool calls."""

    tool: str = Field(
        min_length=1, description="The tool. With no `path`, the outcome is whether it was called."
    )
    path: str | None = Field(
        default=None,
        min_length=1,
        description='The argument that holds the number, as in "wells.draw" or "moves.-1.size".',
    )
    equals: Names = Field(
        default=(), description="The outcome is whether the argument is one of these."
    )
    unchanged: Names = Field(
        default=(), description="Tools whose call leaves the outcome at its baseline."
    )
    absent: Literal["unchanged", "invalid"] = Field(
        default="invalid", description='If the call lacks the argument: "invalid" or "unchanged".'
    )
    no_call: Literal["unchanged", "invalid"] = Field(
        default="invalid", description='If the tool is not called: "invalid" or "unchanged".'
    )
    several: Literal["last", "first", "invalid"] = Field(
        default="last", description='If several calls disagree: "last", "first" or "invalid".'
    )
    out_of_range: Literal["invalid", "clip"] = Field(
        default="invalid", description='If the value is outside its bounds: "invalid" or "clip".'
    )

    @property
    def can_stay(self) -> bool:
        """Whether some reply is scored as the baseline."""
        return bool(self.unchanged) or "unchanged" in (self.absent, self.no_call)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.path is None and (self.equals or self.can_stay):
            raise ValueError("equals and unchanged need the path of an argument")
        if self.equals and self.can_stay:
            raise ValueError("an outcome that is read with equals has no starting value to keep")
        if self.tool in self.unchanged:
            raise ValueError(f'"{self.tool}" is the tool that sets the value, and not unchanged')
        return self


class Selection(Section):
    """Keep each trajectory's last peak of `value`, if it reached `level` or rose by `step`."""

    trajectories: str | None = Field(
        default=None,
        description="A table with a row for each point. By default the episodes are the points.",
    )
    by: Names = Field(min_length=1, description="The columns that name a trajectory.")
    order: str = Field(description="The column of numbers or ISO dates that orders its points.")
    value: str = Field(
        description="The column with the value after each point. Empty means unchanged."
    )
    level: float | None = Field(default=None, description="Keep a peak at or above this value.")
    step: PositiveFloat | None = Field(
        default=None, description="Keep a peak this far above the point before."
    )
    initial: float | None = Field(default=None, description="The value before the first point.")
    plateau: Literal["first", "last"] = Field(
        default="first", description='Which point of a flat peak to keep: "first" or "last".'
    )


class ReplaySpec(Section):
    """Episodes, the edits made to them (listed by factor) and the outcomes read from replies."""

    episodes: str = Field(
        min_length=1, description="A file or folder of .jsonl or .json recordings, gzipped or not."
    )
    tools: str | None = Field(
        default=None, description="A JSON file of tool schemas, for episodes that hold none."
    )
    id: Names = Field(
        default=(),
        description="The fields that name an episode. By default one such as `id`, or else the "
        "file and line.",
    )
    repetitions: int = Field(
        default=3, ge=1, le=1000, description="How many times each prompt is sent."
    )
    recorded: bool = flag(
        Topic.READING,
        None,
        "Analyse the replies that a replay study's episodes already hold.",
        default=False,
    )
    reply: Literal["last", "turn"] = Field(
        default="last",
        description='The recorded reply is the "last" message, or the whole "turn" after the '
        "user's last message.",
    )
    selected_on_outcome: bool = Field(
        default=False, description="The episodes were chosen for what the agent did."
    )
    fields: dict[str, str] = Field(
        default_factory=dict,
        description="Values to read from the prompt, each by a regular expression with one group.",
    )
    select: Selection | None = None
    edits: dict[str, tuple[Edit, ...]] = Field(default_factory=dict)
    outcomes: dict[str, CallOutcome] = Field(min_length=1)

    @field_validator("fields")
    @classmethod
    def _one_group(cls, fields: dict[str, str]) -> dict[str, str]:
        for name, pattern in fields.items():
            if _compiled(pattern).groups != 1:
                raise ValueError(f"the pattern of {name} needs one (group), around the value")
        return fields

    @field_validator("edits", mode="before")
    @classmethod
    def _single_tables(cls, edits: Any) -> Any:
        if not isinstance(edits, dict):
            return edits
        return {name: [one] if isinstance(one, dict) else one for name, one in edits.items()}

    def added_texts(self) -> dict[str, list[str]]:
        """The words that each factor's edits put into the prompt."""
        return {
            factor: [
                text
                for edit in edits
                for text in (edit.insert, edit.by, *edit.substitute.values())
                if text
            ]
            for factor, edits in self.edits.items()
        }
