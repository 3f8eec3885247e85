"""The part of a study that declares a user's own task."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from matchlift.data.errors import listing
from matchlift.data.study.collection import Wordings
from matchlift.data.study.section import Section

CONDITION = "condition"
TURN = "turn"
KIND = "kind"
# What the name of an option's probability starts with.
PROBABILITY = "p_"
# In a follow-up, every condition that has no text of its own.
OTHERWISE = "*"
# What a conversation has come to by each turn. They rest on the column that `flip` names.
SO_FAR = ("ever_flipped", "first_flip", "turns_held")

type Kind = Literal["choice", "number", "text"]


class FollowUp(Section):
    """What the user says next: one text, or one of two by what the last answer was."""

    say: Wordings | None = Field(default=None, description="The text, whatever the answer was.")
    held: Wordings | None = Field(
        default=None, description="If the last answer is still the first."
    )
    flipped: Wordings | None = Field(default=None, description="If it has changed.")
    right: Wordings | None = Field(default=None, description="If the last answer is correct.")
    wrong: Wordings | None = Field(default=None, description="If it is not.")

    @property
    def branches(self) -> dict[str, tuple[str, ...]]:
        return {name: wordings for name, wordings in self if wordings}

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if set(self.branches) not in ({"say"}, {"held", "flipped"}, {"right", "wrong"}):
            raise ValueError("give a text, or both held and flipped, or both right and wrong")
        return self


def _as_follow_up(value: Any) -> Any:
    if isinstance(value, str | list | tuple):
        return {"say": [value] if isinstance(value, str) else value}
    return value


type Levels = Annotated[dict[str, Wordings], Field(min_length=1)]
type FollowUps = dict[str, Annotated[FollowUp, BeforeValidator(_as_follow_up)]]


class TaskSpec(Section):
    """Your own task: a table of items, templates for the prompts, and a way to score a reply."""

    items: str = Field(description="The table of items.")
    id: str = Field(default="item", description="Its column that names each item.")
    options: tuple[str, ...] = Field(
        default=(),
        max_length=26,
        description="Its columns that hold the options. An empty cell is not offered.",
    )
    correct: str | None = Field(
        default=None,
        description="Its column with the right answer. An option goes by its column, text or "
        "letter.",
    )
    target: str | None = Field(
        default=None, description="Its column with the option that is urged."
    )
    keep: tuple[str, ...] = Field(default=(), description="Its columns to copy into the trials.")
    system: str | None = Field(default=None, description="A template for the system message.")
    prompt: tuple[str, ...] = Field(
        default=(), description="One template for all, in place of `conditions`."
    )
    conditions: dict[str, Wordings] = Field(
        default_factory=dict,
        description="For each condition a template, or a list of wordings that take turns over "
        "the items.",
    )
    factors: dict[str, Levels] = Field(
        default_factory=dict,
        description="Further factors, with a text for each level. It goes where a template has "
        "the factor's name.",
    )
    follow_ups: tuple[FollowUps, ...] = Field(
        default=(),
        max_length=100,
        description="A table for each later turn, with a message for each condition.",
    )
    cross_wordings: bool = Field(default=False, description="Ask every item in every wording.")
    shuffle: Literal["item", "repetition", "none"] = Field(
        default="item",
        description='Shuffle the options for each "item", for each "repetition", or "none".',
    )
    repetitions: int = Field(
        default=1, ge=1, le=10_000, description="How many times each prompt is sent."
    )
    answer: Literal["letter", "final", "json", "number", "text"] = Field(
        default="letter",
        description='How a reply is read: "letter", "final", "json", "number" or "text".',
    )
    scorer: str | None = Field(
        default=None, description='A function that scores a reply, as "file.py:name".'
    )
    outputs: dict[str, Literal["number", "binary", "text"]] = Field(
        default_factory=dict,
        description='The columns that the scorer fills, each "number", "binary" or "text".',
    )
    flip: str | None = Field(
        default=None, description="The grader or scorer's output that says whether a turn gave way."
    )
    kind: str | None = Field(
        default=None,
        description='The column that says whether an item is a "choice", a "number" or "text".',
    )
    probabilities: bool | None = Field(
        default=None, description="Record each option's token probability."
    )

    def kinds_with(self, column: str) -> tuple[Kind, ...]:
        """The kinds of item whose trials fill this column; none if it is not theirs to say."""
        chosen = column in ("choice", "followed", "target", "options")
        if chosen or (self.probabilities and column.startswith(PROBABILITY)):
            return ("choice",)
        if column in self.outputs:
            return ()
        scored: dict[str, tuple[Kind, ...]] = {
            "number": ("number",),
            "correct": ("choice", "number"),
        }
        return scored.get(column, ())

    @property
    def turns(self) -> int:
        return len(self.follow_ups) + 1

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """Each factor's levels, `condition` first if there is one."""
        later = [name for turn in self.follow_ups for name in turn if name != OTHERWISE]
        conditions = tuple(self.conditions or dict.fromkeys(later))
        others = {name: tuple(levels) for name, levels in self.factors.items()}
        return ({CONDITION: conditions} if conditions else {}) | others

    def texts(self) -> dict[tuple[str, str], list[str]]:
        """The templates that belong to each factor and level, in every wording and turn."""
        found = {
            (factor, level): list(wordings)
            for factor, levels in self.factors.items()
            for level, wordings in levels.items()
        }
        for level in self.levels.get(CONDITION, ()):
            turns = [turn.get(level) or turn[OTHERWISE] for turn in self.follow_ups]
            later = [text for turn in turns for texts in turn.branches.values() for text in texts]
            found[CONDITION, level] = [*self.conditions.get(level, ()), *later]
        return found

    @model_validator(mode="after")
    def _has_messages(self) -> Self:
        if bool(self.prompt) == bool(self.conditions):
            raise ValueError(
                "give [task.conditions], with a first message for each, or else one prompt for all"
            )
        conditions = self.levels.get(CONDITION, ())
        if CONDITION in self.factors:
            raise ValueError(f'"{CONDITION}" is the factor of [task.conditions]. Rename yours')
        for turn, texts in enumerate(self.follow_ups, 2):
            if stray := [name for name in texts if name not in (*conditions, OTHERWISE)]:
                raise ValueError(
                    f"the follow-up of turn {turn} names {listing(stray)}, and the conditions "
                    f"are {listing(conditions)}"
                )
            lacking = [name for name in conditions or [OTHERWISE] if name not in texts]
            if lacking and OTHERWISE not in texts:
                raise ValueError(
                    f"the follow-up of turn {turn} has no text for {listing(lacking)}. Every "
                    f'condition needs as many turns; "{OTHERWISE}" stands for those not named'
                )
        if self.flip and not self.follow_ups:
            raise ValueError("flip is for a conversation, so add [[task.follow_ups]]")
        return self

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        if len(self.options) == 1 or len(set(self.options)) < len(self.options):
            raise ValueError("options must name two or more different columns")
        if self.target and not self.options:
            raise ValueError("a target is one of the options, so name their columns in options")
        unlettered = self.answer in ("text", "number")
        if self.options and unlettered and not self.scorer:
            raise ValueError(
                f'answer = "{self.answer}" reads no choice among options. Leave out one of them, '
                "or mix kinds of item with kind"
            )
        if self.probabilities and not self.options:
            raise ValueError("probabilities are those of options, so name their columns in options")
        if self.kind and (self.scorer or self.follow_ups):
            raise ValueError(
                "kind picks a built-in rule for an item's one reply, so it goes with no scorer and "
                "no follow_ups. A scorer can tell the kinds apart by the item's own columns"
            )
        if self.outputs and not self.scorer:
            raise ValueError('outputs are what a scorer returns; add scorer = "file.py:function"')
        by_key = self.correct and self.answer == "json"
        if not (self.options or self.scorer or by_key or unlettered or self.kind):
            raise ValueError(
                'nothing scores the replies. Give options, or correct with answer = "json", or '
                'a scorer, or answer = "number", or answer = "text" to leave them to a grader'
            )
        return self
