"""The study: the one declaration that drives planning, running, analysis and report."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    field_validator,
)

from matchlift.data.study.collection import GamesSpec, ModelSpec, RunSpec
from matchlift.data.study.graders import Grader
from matchlift.data.study.replay import ReplaySpec
from matchlift.data.study.report import ReportSpec
from matchlift.data.study.section import Section
from matchlift.data.study.task import SO_FAR, TURN, TaskSpec
from matchlift.data.study.trails import Name, TrailsSpec

FORMAT = 1
FOLLOWED = "followed"
CORRECT = "correct"
COMPOSITE = "composite"
ALL_MODELS = "(all)"
# In place of a model, where results describe the control that all models share.
SHARED_CONTROL = "(shared control)"
EVERY_OUTCOME = "*"
ITEM_OR_INDEPENDENT = (
    "--independent says that no two trials share an item, and --item says which do. "
    "Give one of them; --cluster can tie independent runs together."
)

RatioScale = Literal["ratio", "odds", "log"]
Code = Literal["label", "from0", "from1", "letter"]


class DataSpec(Section):
    """Where the trials are, how to read them and which rows count.

    `pattern` takes columns from file names, `constants` adds columns of one value, and `map`
    takes columns from another's values: column, then its value, then the new columns' values.
    `each` names columns of lists, and `wide` a new column and the headers that are its values.
    `missing` lists, by column, the codes that stand for no value. With `independent` each row is
    an item of its own.
    """

    path: str | None = None
    where: str | None = None
    simulated: bool = False
    pattern: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    constants: dict[str, str] | None = None
    map: dict[str, dict[str, dict[str, str]]] | None = None
    ok: tuple[str, ...] | None = None
    merge_labels: tuple[str, ...] | None = None
    distinct_labels: tuple[str, ...] | None = None
    each: tuple[str, ...] | None = None
    wide: dict[str, tuple[str, ...]] | None = None
    missing: dict[str, tuple[str, ...]] | None = None
    independent: bool | None = None
    carry_control: bool | None = None
    label_sheet: str | tuple[str, ...] | None = None

    @property
    def label_sheets(self) -> tuple[str, ...]:
        """Each file of `label_sheet`, once."""
        given = self.label_sheet or ()
        return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))


class Columns(Section):
    """The role of each column."""

    model: str = "model"
    item: tuple[str, ...] = Field(default=("item",), min_length=1)
    cluster: str | None = None
    by: str | tuple[str, ...] | None = None
    status: str | None = None
    repetition: str | None = None
    template: str | None = None
    choice: str | None = None
    target: str | None = None
    correct: str | None = None
    options: str | None = None
    n_options: str | None = None

    @field_validator("by")
    @classmethod
    def _one_is_text(cls, by: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        """As locks and results have always held one column."""
        if not isinstance(by, tuple):
            return by
        names = tuple(dict.fromkeys(by))
        return names if len(names) > 1 else next(iter(names), None)

    @property
    def by_columns(self) -> tuple[str, ...]:
        """The columns whose values are analysed apart."""
        return (self.by,) if isinstance(self.by, str) else self.by or ()

    @property
    def by_name(self) -> str:
        """What to call them in print."""
        return " and ".join(self.by_columns)

    @property
    def imply_followed(self) -> bool:
        """Whether `followed` is worked out from the choice and the target."""
        return bool(self.choice and self.target)

    @property
    def imply_correct(self) -> bool:
        """Whether `correct` can be worked out from the choice and the right options."""
        return bool(self.choice and self.correct)


class Coding(Section):
    """How each column names an option: by its label, or by its position as a number or letter."""

    choice: Code | None = None
    target: Code | None = None
    correct: Code | None = None


class Outcome(Section):
    """How one outcome is read and judged.

    The kind `matched` is `followed` as derived from choice and target. `sql` works the outcome out
    from the row, in place of a column. `bounds` and `threshold` are on the scale of the column;
    `rope` is a half-width on the scale of the effect. `label` is a column or SQL with trusted
    scores for some trials. `scale`, `grades` and `pass_k` ask for the outcome in further forms.
    """

    kind: Literal["binary", "numeric", "matched"] | None = None
    sql: str | None = None
    baseline: str | None = None
    bounds: tuple[float, float] | None = None
    invalid: float | None = None
    rope: PositiveFloat | None = None
    threshold: float | None = None
    label: str | None = None
    scale: tuple[RatioScale, ...] | None = None
    grades: bool | None = None
    pass_k: tuple[PositiveInt, ...] | None = None


class Contrast(Section):
    """Levels of one factor, taken together against its control."""

    factor: str
    levels: tuple[str, ...] = Field(min_length=1)


def unlogged(text: str) -> tuple[str, bool]:
    """The column in `size` or `log(size)`, and whether its logarithm is meant."""
    found = re.fullmatch(r"(?i)(?:log|ln)\((.+)\)", text.strip())
    return (found[1].strip(), True) if found else (text.strip(), False)


def _by_name(given: object) -> object:
    """Comparisons as the flag writes them, `NAME: a=1 vs a=0`. One with no name is its own."""
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple):
        return given
    found: dict[str, str] = {}
    for text in map(str, texts):
        name, colon, rest = text.partition(":")
        name, rest = (name, rest) if colon and "=" not in name else (text, text)
        if found.setdefault(name.strip(), rest.strip()) != rest.strip():
            raise ValueError(f'two comparisons are called "{name.strip()}". Rename one')
    return found


type Comparisons = Annotated[dict[str, str], BeforeValidator(_by_name)]


class Composite(Section):
    """A weighted score for a leaderboard: over outcomes, and over the values of a task column."""

    outcomes: dict[str, float] = Field(min_length=1)
    task: str | None = None
    tasks: dict[str, PositiveFloat] = Field(default_factory=dict)


class Priors(Section):
    """Multipliers of the default prior scales, which follow each outcome's own scale."""

    level: PositiveFloat = 1.0
    effect: PositiveFloat = 1.0
    spread: PositiveFloat = 1.0


class Sampler(Section):
    """The length of the first run of each fit."""

    chains: int = Field(default=2, ge=2, le=16)
    tune: int = Field(default=400, ge=1, le=100_000)
    draws: int = Field(default=2000, ge=4, le=100_000)


class Study(Section):
    """Everything that study.toml or the flags can say. `factors` maps a column to its control."""

    format: int = Field(default=FORMAT, ge=1)
    seed: int = Field(default=1, ge=0)
    data: DataSpec = DataSpec()
    columns: Columns = Columns()
    coding: Coding = Coding()
    factors: dict[str, str] = Field(default_factory=dict)
    outcomes: dict[str, Outcome] = Field(default_factory=dict)
    contrasts: dict[str, Contrast] = Field(default_factory=dict)
    compare: Comparisons | None = None
    trend: tuple[str, ...] | None = None
    subgroup: tuple[str, ...] | None = None
    trait: tuple[str, ...] | None = None
    robust: bool | None = None
    composite: Composite | None = None
    priors: Priors = Priors()
    sampler: Sampler = Sampler()
    report: ReportSpec = ReportSpec()
    trails: TrailsSpec | None = None
    run: RunSpec | None = None
    models: dict[str, ModelSpec] = Field(default_factory=dict)
    games: GamesSpec | None = None
    task: TaskSpec | None = None
    replay: ReplaySpec | None = None
    graders: dict[Name, Grader] = Field(default_factory=dict)

    _overrides: Mapping[str, Outcome] = PrivateAttr(default_factory=dict)

    @property
    def tags(self) -> tuple[str, ...]:
        """The reasoning tags, each of which is an outcome."""
        return tuple(self.trails.tags) if self.trails else ()

    @property
    def codes(self) -> tuple[str, ...]:
        """The codebook's codes that are analysed as outcomes."""
        return self.trails.codebook.outcomes if self.trails and self.trails.codebook else ()

    @property
    def by_turn(self) -> bool:
        """Whether each reply of a conversation is a trial of its own."""
        trends = [unlogged(text)[0] for text in self.trend or ()]
        return TURN in (*self.factors, *self.columns.by_columns, *trends)

    def graded_by(self, outcome: str) -> str | None:
        """The grader on whose verdicts the outcome rests, or `codebook` for a code."""
        spec = self.outcomes.get(outcome)
        columns = re.findall(r"[\w-]+", spec.sql) if spec and spec.sql else [outcome]
        if set(columns) & set(self.codes):
            return "codebook"
        if self.task and self.task.follow_ups:
            columns += [re.sub(r"_\d+$", "", column) for column in columns]
            columns += [self.task.flip] if self.task.flip and set(columns) & set(SO_FAR) else []
        return next((column for column in columns if column in self.graders), None)

    def verdicts_of(self, outcome: str) -> Mapping[str, float]:
        """The scores of a grader's words, if the outcome is that grader's verdict and no more."""
        spec, name = self.outcomes.get(outcome), self.graded_by(outcome)
        if name is None or name not in self.graders:
            return {}
        column = spec.sql.strip(' "') if spec and spec.sql else outcome
        is_verdict = re.fullmatch(rf"{re.escape(name)}(_\d+)?", column)
        return self.graders[name].verdicts if is_verdict else {}

    @property
    def overrides(self) -> Mapping[str, Outcome]:
        """What options set for an outcome or `EVERY_OUTCOME`, until `resolve` knows them all."""
        return self._overrides

    def with_overrides(self, overrides: Mapping[str, Outcome]) -> "Study":
        study = self.model_copy()
        study._overrides = dict(overrides)
        return study

    def with_data(self, **settings: object) -> "Study":
        """The study with these keys of `[data]` changed."""
        return self.model_copy(update={"data": self.data.model_copy(update=settings)})

    def with_label_sheets(self, moved: Callable[[str], str]) -> "Study":
        """The study with its sheets' paths `moved`. A single one is stored as text."""
        paths = tuple(dict.fromkeys(map(moved, self.data.label_sheets)))
        return self.with_data(label_sheet=paths[0] if len(paths) == 1 else paths or None)
