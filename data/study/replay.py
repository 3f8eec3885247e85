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
    """One change to the prompt, made at one level of a factor.

    `after`, `before`, `replace` and `remove` pick the lines that hold that text, or that match it
    if `regex` is set. An `optional` edit may miss some episodes, though not all.
    """

    level: str = "1"
    insert: str | None = Field(default=None, min_length=1)
    after: str | None = None
    before: str | None = None
    replace: str | None = None
    by: str | None = None
    remove: str | None = None
    substitute: dict[str, str] = Field(default_factory=dict)
    keep: Names = ()
    regex: bool = False
    matches: Literal["one", "first", "last", "all"] = "one"
    within: Annotated[tuple[Place, ...], BeforeValidator(_listed)] = ()
    optional: bool = False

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
    """How an outcome is read from a reply's tool calls.

    With `path` it is the number there (or whether the value `equals` one of these); without, it
    is whether `tool` was called. "unchanged" means the value of the outcome's baseline.
    """

    tool: str = Field(min_length=1)
    path: str | None = Field(default=None, min_length=1)
    equals: Names = ()
    unchanged: Names = ()
    absent: Literal["unchanged", "invalid"] = "invalid"
    no_call: Literal["unchanged", "invalid"] = "invalid"
    several: Literal["last", "first", "invalid"] = "last"
    out_of_range: Literal["invalid", "clip"] = "invalid"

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
    """Keep each trajectory's last peak of `value`, if it reached `level` or rose by `step`.

    The points are the rows of the table `trajectories`, or else the episodes themselves.
    """

    trajectories: str | None = None
    by: Names = Field(min_length=1)
    order: str
    value: str
    level: float | None = None
    step: PositiveFloat | None = None
    initial: float | None = None
    plateau: Literal["first", "last"] = "first"


class ReplaySpec(Section):
    """Episodes, the edits made to them and the outcomes read from each reply.

    `fields` are read from each prompt by a regular expression with one group. `edits` are listed
    under their factor. With `recorded`, the replies that the episodes hold are the trials.
    `reply` is where a transcript's prompt ends: before its last message, or its last turn.
    """

    episodes: str = Field(min_length=1)
    tools: str | None = None
    id: Names = ()
    repetitions: int = Field(default=3, ge=1, le=1000)
    recorded: bool = flag(
        Topic.READING,
        None,
        "Analyse the replies that a replay study's episodes already hold.",
        default=False,
    )
    reply: Literal["last", "turn"] = "last"
    selected_on_outcome: bool = False
    fields: dict[str, str] = Field(default_factory=dict)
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
