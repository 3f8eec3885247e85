"""The study: the one declaration that drives planning, running, analysis and report."""

import re
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    field_validator,
    model_validator,
)

from matchlift.data.study import flags
from matchlift.data.study.collection import GamesSpec, ModelSpec, RunSpec
from matchlift.data.study.flags import Topic, flag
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
    """Where the trials are, how to read them and which rows count."""

    path: str | None = Field(
        default=None, description="A table, a log or a folder. By default, the study's own folder."
    )
    where: str | None = flag(
        Topic.COMMON,
        "SQL",
        'Keep only the rows that meet this condition, such as "round <= 5".',
        flags.all_of,
    )
    simulated: bool = flag(
        Topic.REPORT, None, "Label the data as simulated wherever results are shown.", default=False
    )
    pattern: str | None = flag(
        Topic.READING,
        "PATTERN",
        'Take columns from the names of the files, as in "{condition}-{model}.csv".',
    )
    sheet: str | None = flag(Topic.READING, "NAME", "Read this sheet of a workbook.")
    encoding: str | None = flag(
        Topic.READING, "NAME", "The text encoding, such as gbk, if it cannot be told from the file."
    )
    decimal: Literal[".", ","] | None = flag(
        Topic.READING, "MARK", "The decimal mark, a point or a comma, if the numbers do not tell."
    )
    constants: dict[str, str] | None = flag(
        Topic.READING,
        "COL=VALUE",
        "Add a column that has one value in every row, such as a model's name. Repeatable.",
        flags.pairs,
        name="constant",
    )
    map: dict[str, dict[str, dict[str, str]]] | None = flag(
        Topic.READING,
        "COL=VALUE:A=1,B=0",
        "Split a combined condition into factors: rows with this value get these new "
        "columns. Repeatable.",
        flags.columns_for_values,
    )
    ok: tuple[str, ...] | None = flag(
        Topic.OUTCOMES,
        "STATUS",
        "A value of the status column that means a valid trial. Repeatable.",
        list,
    )
    merge_labels: tuple[str, ...] | None = Field(
        default=None,
        description="Columns in which labels that differ only in case or spacing are one.",
    )
    distinct_labels: tuple[str, ...] | None = Field(
        default=None, description="Columns in which such labels are different."
    )
    each: tuple[str, ...] | None = flag(
        Topic.READING,
        "COL",
        "This column holds lists: make a row for each element. Repeatable.",
        list,
    )
    wide: dict[str, tuple[str, ...]] | None = flag(
        Topic.READING,
        "NAME=COL,COL",
        "The table has a column of outcomes for each condition. These headers become the "
        "values of a new column NAME.",
        flags.lists,
    )
    missing: dict[str, tuple[str, ...]] | None = flag(
        Topic.OUTCOMES,
        "COL=VALUE",
        "This value is a code for no value, as in score=-1. Repeatable.",
        flags.repeated_pairs,
    )
    independent: bool | None = flag(
        Topic.DESIGN,
        None,
        "There are no items: each row is a run of its own, and nothing is paired.",
    )
    carry_control: bool | None = flag(
        Topic.DESIGN,
        None,
        "Only some items were tried again. Each of the others keeps its latest outcome.",
    )
    label_sheet: str | tuple[str, ...] | None = flag(
        Topic.OUTCOMES,
        "FILE",
        "Take trusted scores from a filled-in sheet that `matchlift sheet` drew. Repeatable.",
        list,
    )
    studies: tuple[str, ...] | None = Field(
        default=None, description="Study folders under `path`, to be analysed as one source."
    )

    @property
    def label_sheets(self) -> tuple[str, ...]:
        """Each file of `label_sheet`, once."""
        given = self.label_sheet or ()
        return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))


class Columns(Section):
    """The role of each column."""

    model: str = flag(
        Topic.COMMON,
        "COL",
        'The column that names the model. The default is "model".',
        default="model",
    )
    item: Annotated[tuple[str, ...], Field(min_length=1)] = flag(
        Topic.COMMON,
        "COL",
        'The column that says which question or task a trial was on. The default is "item". '
        "Repeat it if several columns together name the item.",
        list,
        default=("item",),
    )
    cluster: str | None = flag(
        Topic.COMMON,
        "COL",
        "The column that groups items which are not independent, such as the questions on "
        "one passage.",
    )
    by: str | tuple[str, ...] | None = flag(
        Topic.COMMON, "COL", "Analyse each value of this column separately. Repeatable.", list
    )
    status: str | None = flag(
        Topic.OUTCOMES, "COL", "The column that says whether a trial was valid, and if not, why."
    )
    repetition: str | None = flag(
        Topic.DESIGN, "COL", "The column that numbers the repeats of the same prompt."
    )
    template: str | None = flag(
        Topic.QUESTIONS,
        "COL",
        "The column that says which wording a trial used. Adds each wording's effect.",
    )
    choice: str | None = flag(
        Topic.CHOICES,
        "COL",
        "The column with the option that the model picked: its label, or its position.",
    )
    target: str | None = flag(
        Topic.CHOICES,
        "COL",
        "The column with the option that the prompt pushed. With the choice, it adds the "
        'outcome "followed".',
    )
    correct: str | None = flag(Topic.CHOICES, "COL", "The column with the right option or options.")
    options: str | None = flag(
        Topic.CHOICES, "COL", "The column with the options on offer, in the order shown."
    )
    n_options: str | None = flag(
        Topic.CHOICES, "COL", "The column with the number of options, if they are not listed."
    )

    @field_validator("by")
    @classmethod
    def _one_is_text(cls, by: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        """One column is the same setting whether or not it is typed as a list."""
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

    choice: Code | None = Field(
        default=None,
        description='How the choice names an option: "label", "from0", "from1" or "letter".',
    )
    target: Code | None = Field(default=None, description="The same, for the target.")
    correct: Code | None = Field(default=None, description="The same, for the right option.")


class Outcome(Section):
    """How one outcome is read and judged. Its name is a column, unless `sql` is given."""

    kind: Literal["binary", "numeric", "matched"] | None = Field(
        default=None, description='By default the values tell. "matched" is only for "followed".'
    )
    sql: str | None = Field(
        default=None, description='Works the outcome out from the row, as in "turns_held >= 5".'
    )
    baseline: str | None = flag(
        Topic.OUTCOMES,
        "[OUTCOME=]COL",
        "Analyse the outcome as its change from the starting value in this column.",
        flags.by_name(str),
    )
    bounds: tuple[float, float] | None = flag(
        Topic.OUTCOMES,
        "[OUTCOME=]LOW,HIGH",
        "The lowest and highest values that the outcome can take.",
        flags.by_name(flags.two_numbers),
    )
    invalid: float | None = flag(
        Topic.OUTCOMES,
        "OUTCOME=NUMBER",
        "Give invalid trials this score. By default they are counted and left out.",
        flags.by_name(flags.number, needs_name=True),
    )
    rope: PositiveFloat | None = flag(
        Topic.OUTCOMES,
        "[OUTCOME=]NUMBER",
        "An effect smaller than this is practically zero. For a rate, 0.05 is 5 points.",
        flags.by_name(flags.number),
    )
    threshold: float | None = flag(
        Topic.OUTCOMES,
        "[OUTCOME=]NUMBER",
        "Also give the share of trials at or above this value.",
        flags.by_name(flags.number),
    )
    label: str | None = flag(
        Topic.OUTCOMES,
        "OUTCOME=COL",
        "Correct a grader's scores with the trusted scores that this column has for a random "
        "part of the trials.",
        flags.pairs,
    )
    scale: tuple[RatioScale, ...] | None = flag(
        Topic.QUESTIONS,
        "[OUTCOME=]SCALE",
        'Also give effects as ratios: of means ("ratio"), of odds ("odds") or of geometric '
        'means ("log").',
        flags.lists_by_name,
    )
    grades: bool | None = flag(
        Topic.QUESTIONS,
        "OUTCOME",
        "For an ordered score, also give its distribution and the effect on reaching each grade.",
        list,
    )
    pass_k: tuple[PositiveInt, ...] | None = flag(
        Topic.QUESTIONS,
        "[OUTCOME=]K,K",
        "Also give the chance that at least one of k repetitions passes (pass@k), and that "
        "all do (pass^k).",
        flags.lists_by_name,
    )


class Contrast(Section):
    """Levels of one factor, taken together against its control."""

    factor: str = Field(description="The factor's name.")
    levels: tuple[str, ...] = Field(min_length=1, description="The levels to take together.")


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


def _definitions(given: object) -> object:
    """Columns as the flag writes them, `NAME=SQL`."""
    texts = [given] if isinstance(given, str) else given
    return flags.pairs(list(map(str, texts))) if isinstance(texts, list | tuple) else given


def _listed(given: object) -> object:
    """A list as the flag writes it, `A,B`."""
    return flags.between_commas(given) if isinstance(given, str) else given


def _two_columns(given: object) -> object:
    names = _listed(given)
    if isinstance(names, list | tuple) and (len(names) != 2 or names[0] == names[1]):
        raise ValueError("name two different columns, as in model_a,model_b")
    return names


type Comparisons = Annotated[dict[str, str], BeforeValidator(_by_name)]
type Definitions = Annotated[dict[str, str], BeforeValidator(_definitions)]
type Attempts = Annotated[tuple[str, ...], Field(min_length=2), BeforeValidator(_listed)]
type Sides = Annotated[tuple[str, str], BeforeValidator(_two_columns)]


class Subgroup(Section):
    """A property of the items by which an effect may differ. Its levels are a column's values."""

    column: str | None = Field(
        default=None, description="The column. By default, the subgroup's name."
    )
    is_model: bool = Field(
        default=False,
        description='The levels are "own" and "other", by whether the value names the model that '
        "replies.",
    )
    aliases: dict[str, str] = Field(
        default={}, description="Values to rename, each with its new name."
    )
    cuts: tuple[float, ...] = Field(
        default=(), description="Divide a numeric column at these values."
    )
    control: str | None = Field(default=None, description="The level to compare the others with.")

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.cuts and (self.is_model or self.aliases):
            raise ValueError("cuts divide numbers, so they cannot go with is_model or aliases")
        if any(low >= high for low, high in pairwise(self.cuts)):
            raise ValueError("cuts must rise, as in cuts = [50, 80]")
        return self


def _plain_subgroups(given: object) -> object:
    """A name alone stands for the column of that name."""
    names = [given] if isinstance(given, str) else given
    return {str(name): {} for name in names} if isinstance(names, list | tuple) else given


type Subgroups = Annotated[dict[str, Subgroup], BeforeValidator(_plain_subgroups)]


class Composite(Section):
    """A weighted score for a leaderboard: over outcomes, and over the values of a task column."""

    outcomes: dict[str, float] = Field(min_length=1, description="Each outcome's weight.")
    task: str | None = Field(
        default=None, description="A column whose values are weighed, however many items each has."
    )
    tasks: dict[str, PositiveFloat] = Field(
        default_factory=dict,
        description="A weight for each of those values. By default they are equal.",
    )


class Priors(Section):
    """Multipliers of the default prior scales, which follow each outcome's own scale."""

    effect: PositiveFloat = Field(
        default=1.0, description="Multiplies the prior scale of the effects."
    )
    spread: PositiveFloat = Field(
        default=1.0,
        description="Multiplies the prior scale of how much models differ. More pools less.",
    )


class Sampler(Section):
    """The length of the first run of each fit. A fit that fails its checks is run longer."""

    chains: int = Field(default=2, ge=2, le=16, description="The number of chains.")
    tune: int = Field(default=400, ge=1, le=100_000, description="Tuning steps in each chain.")
    draws: int = Field(default=2000, ge=4, le=100_000, description="Draws kept from each chain.")


class Study(Section):
    """Everything that study.toml, the flags or the keywords of `analyze` can say.

    Locks and results hash only what differs from its default, so a new setting changes no hash.
    """

    format: int = Field(default=FORMAT, ge=1, description="The version of this file's format.")
    seed: NonNegativeInt = flag(
        Topic.REPORT,
        "N",
        "The random seed. The default is 1, so the same input gives the same output.",
        default=1,
    )
    data: DataSpec = DataSpec()
    columns: Columns = Columns()
    coding: Coding = flag(
        Topic.CHOICES,
        "[ROLE=]CODE",
        "How the choice, target and correct columns name an option, if the values do not "
        "tell: label, from0, from1 or letter.",
        flags.by_name(str),
        default=Coding(),
    )
    factors: dict[str, str] = flag(
        Topic.COMMON,
        "COL=CONTROL",
        "The column that you varied, and the level that the others are compared with, as in "
        "condition=neutral. Repeatable.",
        flags.controls,
        name="factor",
        default={},
    )
    outcomes: dict[str, Outcome] = flag(
        Topic.COMMON,
        "COL|NAME=SQL",
        'The column that you measured, or a way to work it out, as in "held=turns >= 5". '
        "Repeatable.",
        list,
        keyword="outcome",
        default={},
    )
    contrasts: dict[str, Contrast] = flag(
        Topic.QUESTIONS,
        "NAME=FACTOR:A,B",
        "Compare levels A and B, taken together, with the control. Repeatable.",
        flags.levels_of_factors,
        name="contrast",
        default={},
    )
    compare: Comparisons | None = flag(
        Topic.QUESTIONS,
        "COMPARISON",
        'Compare any cells with others or with a number, as in "NAME: a=1,b=0 vs a=0,b=0" or '
        '"NAME: a=1 vs 0.25". Repeatable.',
        list,
    )
    trend: tuple[str, ...] | None = flag(
        Topic.QUESTIONS,
        "FACTOR",
        'Give the slope along a numeric factor, or along "log(FACTOR)". Repeatable.',
        list,
    )
    subgroup: Subgroups | None = flag(
        Topic.QUESTIONS,
        "COL",
        "Give each effect within each kind of item, and the differences. Repeatable.",
        list,
    )
    trait: tuple[str, ...] | None = flag(
        Topic.QUESTIONS,
        "COL",
        'Relate the effects to a property of the models, such as their size or "log(size)". '
        "Repeatable.",
        list,
    )
    robust: bool | None = flag(
        Topic.QUESTIONS,
        None,
        "Also give the effects under other defensible analyses. This is slow.",
    )
    reference: tuple[str, ...] | None = flag(
        Topic.DESIGN,
        "MODEL",
        "This model is people or a baseline. Each model is compared with it, and it is left "
        "out of pooling, ranks and the mean over models. Repeatable.",
        list,
    )
    column: Definitions | None = flag(
        Topic.READING,
        "NAME=SQL",
        'Add a column that is worked out from the others, as in "long=tokens > 500". It can '
        "take any role. Repeatable.",
        flags.pairs,
    )
    retried: str | None = flag(
        Topic.DESIGN,
        "SQL",
        'Which trials were meant to be tried again, as in "correct = 0". Each of the others '
        "keeps its outcome.",
    )
    attempts: Attempts | None = flag(
        Topic.DESIGN,
        "A,B,C",
        "These levels are attempts that follow one another, and do not each follow the control.",
    )
    formula: str | None = flag(
        Topic.OTHER_ANALYSES,
        "FORMULA",
        'Fit a regression for each model, as in "log(y) ~ a * x + z". It names its own outcome.',
    )
    family: Literal["gaussian", "binomial", "poisson"] | None = flag(
        Topic.OTHER_ANALYSES,
        "FAMILY",
        "The regression's family: gaussian, binomial or poisson. By default it follows the "
        "kind of outcome.",
    )
    statistic: tuple[str, ...] | None = flag(
        Topic.OTHER_ANALYSES,
        "STATISTIC",
        "Give a statistic for each model and cell, and its contrasts, as in "
        '"auroc(confidence, correct)". Repeatable.',
        list,
    )
    pairwise: Sides | None = flag(
        Topic.OTHER_ANALYSES,
        "LEFT,RIGHT",
        "Rate the models from battles. These two columns name the models of each row, in the "
        "order shown.",
    )
    winner: str | None = flag(
        Topic.OTHER_ANALYSES,
        "COL",
        "The column that says who won a battle: a model's name, a side, or a tie.",
    )
    accept: tuple[str, ...] | None = flag(
        Topic.REPORT,
        "CHECK",
        "Estimate the numbers that this check would withhold. The report says that you did. "
        "Repeatable.",
        list,
    )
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
    _functions: Mapping[str, Callable[[Any], object]] = PrivateAttr(default_factory=dict)

    @property
    def needs_outcome(self) -> bool:
        """False where statistics or battles are all that is asked."""
        return not (self.statistic or self.pairwise or self.winner)

    @property
    def functions(self) -> Mapping[str, Callable[[Any], object]]:
        """The statistics that are Python functions, of which a file keeps only the names."""
        return self._functions

    def with_functions(self, functions: Mapping[str, Callable[[Any], object]]) -> "Study":
        study = self.model_copy()
        study._functions = dict(functions)
        return study

    @property
    def tags(self) -> tuple[str, ...]:
        """The reasoning tags, each of which is an outcome."""
        return tuple(self.trails.tags) if self.trails else ()

    @property
    def codes(self) -> tuple[str, ...]:
        """The codebook's codes that are analysed as outcomes."""
        return self.trails.codebook.outcomes if self.trails and self.trails.codebook else ()

    @property
    def subgroup_columns(self) -> dict[str, str]:
        """The column of each subgroup."""
        return {name: rule.column or name for name, rule in (self.subgroup or {}).items()}

    @property
    def by_turn(self) -> bool:
        """Whether each reply of a conversation is a trial of its own."""
        trends = [unlogged(text)[0] for text in self.trend or ()]
        return TURN in (*self.factors, *self.columns.by_columns, *trends)

    @property
    def carries(self) -> bool:
        """Whether a trial that was not tried again keeps its outcome."""
        return bool(self.data.carry_control or self.retried or self.attempts)

    def graded_by(self, outcome: str) -> str | None:
        """The grader on whose verdicts the outcome rests, or `codebook` for a code."""
        from matchlift.data.trials.columns import columns_in, source_columns

        spec = self.outcomes.get(outcome)
        columns = source_columns(self, columns_in(spec.sql) if spec and spec.sql else [outcome])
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


# By keyword, in the order of --help: by topic, and the top of the study before its tables.
SETTINGS = {
    setting.keyword: setting
    for topic in Topic
    for setting in sorted(flags.settings_in(Study), key=lambda setting: setting.key[:-1])
    if setting.declared.topic is topic
}
