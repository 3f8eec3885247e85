"""The part of a study that has a model grade replies."""

from typing import Self

from pydantic import Field, model_validator

from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.data.study.section import Section
from matchlift.data.study.task import Kind
from matchlift.data.templates import placeholders

GRADERS = "graders"
YES_NO = {"yes": 1.0, "no": 0.0}


class Grader(Section):
    """A model that scores replies. Its scores are an outcome that has the grader's name."""

    prompt: str = Field(description="What the grader is asked. `{name}` is a column of the trial.")
    verdicts: dict[str, float] = Field(
        default_factory=YES_NO.copy,
        min_length=2,
        max_length=101,
        description="The answers that it may give, each with its score.",
    )
    tag: str | None = Field(
        default=None, description="Fill in this tag's sheet of labels, and give no outcome."
    )
    model: ModelSpec = ModelSpec()
    run: RunSpec = RunSpec()
    folder: str | None = Field(
        default=None, description="Where its lock and log go. By default, graders/NAME."
    )
    kinds: tuple[Kind, ...] | None = Field(
        default=None,
        description='In a mixed task, the kinds of item that it reads. By default, "text".',
    )

    @property
    def shown(self) -> tuple[str, ...]:
        """The columns that the grader sees."""
        return tuple(dict.fromkeys(placeholders(self.prompt)))

    @property
    def is_binary(self) -> bool:
        return set(self.verdicts.values()) == {0, 1}

    def place(self, name: str) -> str:
        """Its folder, given its name."""
        return f"{GRADERS}/{name}" if self.folder is None else self.folder

    @model_validator(mode="after")
    def _can_grade(self) -> Self:
        if not self.shown:
            raise ValueError("the prompt shows no column. Put in one, such as {reply}")
        if len({word.casefold().strip() for word in self.verdicts}) < len(self.verdicts):
            raise ValueError("two verdicts differ only in case or spaces")
        if len(set(self.verdicts.values())) < 2:
            raise ValueError("every verdict has the same score")
        if self.tag and not self.is_binary:
            raise ValueError("a tag's labels are yes or no, so its verdicts must score 1 or 0")
        return self
