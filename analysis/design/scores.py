"""Each trial's score on one outcome, with control trials scored against the treated targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from matchlift.analysis.design.contrasts import Contrast, Stratum, urging
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.terms import Levels, cells_of
from matchlift.data.trials import Trials, drawn_column, invalid_column, label_column, outcome_column

# A cell, and the cell whose targets it is scored against (empty unless the outcome is matched).
type Key = tuple[str, str]
# Each cell's level of each factor.
type Settings = Mapping[str, Mapping[str, str]]

URGING_ASSUMED = FindingKind(
    "targets",
    "qualify",
    "Every cell has targets and they differ, so the first factor, {factor}, is taken to be the one "
    "that urges.",
    "If it is not, the lifts are wrong.",
    remedy="List the urging factor first, or leave the target empty where nothing was urged.",
)
TARGET_LOST = FindingKind(
    "targets",
    "qualify",
    "The target is empty in {n:#invalid trial}.",
    "Their score of {rule:g} is in the means, but a lift leaves out an item whose target is "
    "unknown, since its control cannot be scored.",
    remedy="Fill in the target on those rows.",
)


@dataclass(frozen=True)
class Scores:
    """`frame` has row, model, item, cluster, cell, against, collected, invalid and score.

    Cells that push the same targets share their rows: `stored` maps each key to the one under
    which its rows are. `strata` gives each term's strata as weights on keys.
    """

    frame: pl.DataFrame
    stored: dict[Key, Key]
    strata: dict[str, list[dict[Key, float]]]
    findings: tuple[Finding, ...] = ()


def scores(trials: Trials, outcome: str, terms: Sequence[Contrast]) -> Scores:
    """The scores of one group's trials."""
    matched = trials.scale(outcome).is_matched
    labels = {"label": label_column(outcome), "drawn": drawn_column(outcome)}
    frame = trials.frame.select(
        *("row", "model", "item", "cluster", "cell", "collected"),
        *(("choice", "target") if matched else ()),
        invalid=pl.col(invalid_column(outcome)).fill_null(False),
        score=pl.col(outcome_column(outcome)),
        **(labels if outcome in trials.labelled else {}),
    )
    present = set(frame["cell"].unique())
    every = cells_of(trials.levels)
    cells = {cell: setting for cell, setting in every.items() if cell in present}
    terms = [term.among(present) for term in terms]
    if matched:
        return _matched(frame, cells, terms, trials.levels, trials.study.outcomes[outcome].invalid)
    return Scores(
        frame.with_columns(against=pl.lit("")),
        {(cell, ""): (cell, "") for cell in cells},
        {t.name: [{(c, ""): w for c, w in s.weights.items()} for s in t.strata] for t in terms},
    )


def _matched(
    frame: pl.DataFrame,
    cells: Settings,
    terms: Sequence[Contrast],
    levels: Levels,
    rule: float | None,
) -> Scores:
    frame, unknown = _with_lost_targets(frame, rule)
    by_cell = {str(key[0]): part for key, part in frame.partition_by("cell", as_dict=True).items()}
    targets = {cell: pushed for cell in cells if (pushed := _targets(by_cell[cell])).height}
    items = {cell: set(part["item"].unique()) for cell, part in by_cell.items()}
    urged, assumed = urging(levels, set(cells), set(targets))
    doubt = _doubt(assumed, levels, list(targets.values()))

    def source(cell: str, stratum: Stratum) -> str:
        """A cell that urged is scored on its own targets, any other on its nearest partner's."""
        if cell in urged:
            return cell
        partners = [other for other in stratum.weights if other in urged] or [stratum.treated]
        nearest = min(partners, key=lambda p: len(cells[p].items() - cells[cell].items()))
        # A cell with other items cannot borrow targets, so it needs its own.
        return cell if items[cell].isdisjoint(items[nearest]) else nearest

    def keys(stratum: Stratum) -> dict[Key, float]:
        weighted = {
            (cell, source(cell, stratum)): weight for cell, weight in stratum.weights.items()
        }
        known = all(against in targets for _, against in weighted)
        return weighted if known and stratum.treated in targets else {}

    def pushing(term: Contrast, stratum: Stratum) -> Stratum:
        """A user's comparison may have the cell that urged on either side."""
        if not term.sides or stratum.treated in urged:
            return stratum
        return replace(stratum, treated=min(urged & set(stratum.weights), default=stratum.treated))

    strata = {
        t.name: [weighted for s in t.strata if (weighted := keys(pushing(t, s)))] for t in terms
    }
    used = {key for weights in strata.values() for stratum in weights for key in stratum}
    used |= {(cell, cell) for cell in targets if all(cell != other for other, _ in used)}

    stored: dict[Key, Key] = {}
    parts = []
    order = {cell: index for index, cell in enumerate(cells)}
    for cell, against in sorted(used, key=lambda k: (order[k[0]], k[0] != k[1], order[k[1]])):
        # A cell's own trials each answer their own target, which a borrowed mixture would blur.
        twins = (
            key
            for key in stored.values()
            if key[0] == cell
            and targets[key[1]].equals(targets[against])
            and (key[1] != cell or (targets[against]["weight"] == 1).all())
        )
        key = stored[cell, against] = next(twins, (cell, against))
        if key == (cell, against):
            part = by_cell[cell]
            part = part if cell == against else _score(part, targets[against], rule)
            parts.append(part.drop("choice", "target").with_columns(against=pl.lit(against)))
    empty = frame.clear().drop("choice", "target").with_columns(against=pl.lit(""))
    return Scores(pl.concat([empty, *parts]), stored, strata, (*unknown, *doubt))


def _doubt(assumed: str | None, levels: Levels, targets: Sequence[pl.DataFrame]) -> list[Finding]:
    """Which factor urges matters only among several, and where the targets differ."""
    if assumed is None or len(levels) < 2 or all(pushed.equals(targets[0]) for pushed in targets):
        return []
    return [URGING_ASSUMED(factor=assumed)]


def _with_lost_targets(
    frame: pl.DataFrame, rule: float | None
) -> tuple[pl.DataFrame, list[Finding]]:
    """A failed trial's row often lacks its target, and the invalid rule must still score it."""
    target = pl.col("target")
    lost = pl.col("invalid") & target.is_null() & target.is_not_null().any().over("cell")
    if rule is None or not frame.select(lost.any()).item():
        return frame, []
    known = target.drop_nulls()
    only = pl.when(known.n_unique() == 1).then(known.first()).over("cell", "item")
    frame = frame.with_columns(
        target=pl.when(lost).then(only).otherwise(target),
        score=pl.when(lost).then(rule).otherwise("score"),
    )
    unknown = frame.select(lost.sum()).item()
    return frame, [TARGET_LOST(n=unknown, rule=rule)] if unknown else []


def _targets(trials: pl.DataFrame) -> pl.DataFrame:
    """For each model and item, the share of a cell's trials that pushed each option."""
    counts = trials.drop_nulls("target").group_by("model", "item", "target").len()
    share = pl.col("len") / pl.col("len").sum().over("model", "item")
    return counts.select("model", "item", "target", weight=share).sort("model", "item", "target")


def _score(trials: pl.DataFrame, targets: pl.DataFrame, rule: float | None) -> pl.DataFrame:
    """Trials of the items that have a target, scored by whether they chose it."""
    hits = targets.rename({"target": "choice"})
    valid = ~pl.col("invalid") & pl.col("choice").is_not_null()
    return (
        trials.join(targets, on=["model", "item"], how="semi")
        .join(hits, on=["model", "item", "choice"], how="left")
        .with_columns(
            invalid=pl.col("collected") & ~valid,
            score=pl.when(pl.col("collected")).then(
                pl.when(valid).then(pl.col("weight").fill_null(0.0)).otherwise(rule)
            ),
        )
        .drop("weight")
    )
