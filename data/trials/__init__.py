"""Trials in the one form that every analysis reads.

`prepare` makes them from a table, in this order: `missing` empties codes, `where` keeps rows,
`design` places each in a model, item and cell, `status` tells which are valid, `choices` reads
options, `outcomes` gives the numbers, `unscored` drops placeholders,
`controls` copies a shared control, and `retries` a carried one. `columns` finds
headers and words the messages for them all.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from matchlift.data.findings import Finding
from matchlift.data.scale import Scale
from matchlift.data.study import SHARED_CONTROL, Outcome, Study
from matchlift.data.values import natural_key

OK = "ok"
NOT_COLLECTED = "not_collected"


def level_column(factor: str) -> str:
    """Text: the trial's level of `factor`."""
    return f"level:{factor}"


def outcome_column(outcome: str) -> str:
    """Float: what is analysed, after the baseline and the invalid rule. Null is left out."""
    return f"outcome:{outcome}"


def invalid_column(outcome: str) -> str:
    """Boolean: the trial was collected and has no usable outcome, scored by a rule or not."""
    return f"invalid:{outcome}"


def value_column(outcome: str) -> str:
    """Float: the outcome on its own scale, after the invalid rule and before the baseline."""
    return f"value:{outcome}"


def variable_column(name: str, statistic: str = "") -> str:
    """Float or enum: a formula's predictor, or a statistic's column that is no outcome."""
    return f"variable:{statistic}:{name}"


def label_column(outcome: str) -> str:
    """Float: a trusted score in place of the outcome's, or null. Only with a `label` setting."""
    return f"label:{outcome}"


def drawn_column(outcome: str) -> str:
    """Boolean: the trial's label is one of the random sample. Any other label, such as the score
    that a rule gives an invalid trial, stands for its own trial alone."""
    return f"drawn:{outcome}"


def ungraded_column(outcome: str) -> str:
    """Boolean: the grader gave no score, and the outcome is a stand-in for labels to correct."""
    return f"ungraded:{outcome}"


def term_name(treated: Mapping[str, str]) -> str:
    """`a[1]` for a main effect, and `a[1]:b[1]` for an interaction."""
    return ":".join(f"{factor}[{level}]" for factor, level in treated.items())


def cell_name(levels: Mapping[str, str]) -> str:
    """`a=1,b=0`, in the study's order of factors; empty where there is no factor."""
    return ",".join(f"{factor}={level}" for factor, level in levels.items())


@dataclass(frozen=True)
class Doubt:
    """Another reading of the file, which would `shift` the mean of the finding's model and cell.

    The finding stands only if that matters, which the checks decide.
    """

    finding: Finding
    shift: float


@dataclass(frozen=True)
class Trials:
    """Checked trials with their resolved study, in which every outcome has a kind.

    `frame` has one row for each trial, with these columns whatever the source called them:

    - `row`: the trial's index in `table`, which keeps the source's own columns;
    - `group` (empty text without `by`), `model`, `item`, `cluster` (the item, if there are no
      clusters), `cell`: text, never null;
    - `collected`: false for a trial that was planned and never got a reply;
    - `copy`: true where a control trial stands again, for another model or at a level that its item
      was not run at. Whatever counts the study's trials leaves these out;
    - a level column for each factor, and outcome, invalid and value columns for each outcome.

    These are present only when the study gives the role:

    - `status` (`ok`, `not_collected` or the source's own word), `repetition`, `template`: text;
    - `shared`: true in the control that all models share, whose trials are no model's own;
    - `task`: text, from the composite's task column;
    - `choice`, `target`: the option's identity as text, the same wherever it was shown. A choice
      that was not on offer is null, as is that of any other invalid trial;
    - `position`, `target_position`: where that option was shown, counted from 0 among the options
      on offer; null where the source does not tell. `correct_positions` is a list of them;
    - `correct`, `options`: lists of such identities, the options in the order shown;
    - `n_options`: integer, from either of the roles `options` and `n_options`.

    Where the source records them in columns that the study does not name, there are also the text
    columns `finish_reason`, and `error` with the `error_column` that it came from.

    For a `matched` outcome a trial with no target is null, and invalid only if its choice is.
    `levels` lists each factor's levels, the control first and the rest in natural order.
    `scales` holds each outcome's scale, decided once over all groups.
    `added` names the columns of `table` that a reader made up, such as `file`, and `read` those
    that were read into `frame`.
    """

    frame: pl.DataFrame
    table: pl.DataFrame
    study: Study
    levels: Mapping[str, tuple[str, ...]]
    n_read: int
    findings: tuple[Finding, ...] = ()
    scales: Mapping[str, Scale] = field(default_factory=dict)
    added: frozenset[str] = frozenset()
    doubts: tuple[Doubt, ...] = ()
    read: frozenset[str] = frozenset()

    def scale(self, outcome: str) -> Scale:
        """What kind of number the outcome is."""
        return self.scales.get(outcome) or Scale.of(self.study.outcomes[outcome])

    @property
    def labelled(self) -> tuple[str, ...]:
        """The outcomes that labels correct."""
        return tuple(
            name for name in self.study.outcomes if label_column(name) in self.frame.columns
        )

    @property
    def shared_cells(self) -> frozenset[str]:
        """The cells of the control that all models share."""
        if "shared" not in self.frame:
            return frozenset()
        cells = self.frame.group_by("cell").agg(pl.col("shared").all())
        return frozenset(cells.filter("shared")["cell"])

    def originals(self) -> pl.DataFrame:
        """Each trial once, in the cell where it was run. A shared one is `SHARED_CONTROL`'s.

        Unlike leaving out every `copy`, this keeps in each group a control that serves them all.
        """
        frame = self.frame
        if frame["copy"].any():
            frame = frame.filter(pl.struct("group", "row").is_first_distinct())
        if "shared" not in frame:
            return frame
        return frame.with_columns(
            model=pl.when("shared").then(pl.lit(SHARED_CONTROL)).otherwise("model")
        )

    def with_value(
        self,
        frame: pl.DataFrame,
        name: str,
        value: pl.Expr,
        spec: Outcome,
        label: pl.Expr | None = None,
    ) -> "Trials":
        """These trials with `value` in place of the outcome, and no other. `label` corrects it."""
        labels = (
            [] if label is None else frame.select(label.alias(label_column(name))).get_columns()
        )
        frame = frame.with_columns(
            value.alias(outcome_column(name)), value.alias(value_column(name))
        )
        trials = self.with_outcomes(frame, {name: spec})
        return replace(trials, frame=trials.frame.with_columns(labels))

    def with_outcomes(self, frame: pl.DataFrame, outcomes: Mapping[str, Outcome]) -> "Trials":
        """These trials with only `outcomes`, which were worked out into `frame`, and no labels."""
        frame = frame.drop(map(label_column, self.study.outcomes), strict=False)
        study = self.study.model_copy(update={"outcomes": dict(outcomes)})
        scales = {name: Scale.of(spec) for name, spec in outcomes.items()}
        return replace(self, frame=frame, study=study, scales=scales)

    def groups(self) -> Iterator[tuple[str, "Trials"]]:
        """Each value of `by` with its trials; `levels` stays that of the whole study."""
        parts = self.frame.partition_by("group", as_dict=True)
        for key in sorted(parts, key=lambda key: natural_key(str(key[0]))):
            yield str(key[0]), replace(self, frame=parts[key])
