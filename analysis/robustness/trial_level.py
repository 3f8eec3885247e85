"""An outcome's trials as the trial-level model takes them, and its effects."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.panel import Array, Index, Panel
from matchlift.analysis.design.quantities import Quantity, weights
from matchlift.analysis.design.scores import Key
from matchlift.analysis.sampler import sampler_settings
from matchlift.data.findings import FindingKind
from matchlift.data.scale import MOST_GRADES, Scale
from matchlift.data.study import Study
from matchlift.models.backend.sampling import Settings
from matchlift.models.trial_level import WORDING, Family, Inputs, Labelled

# Above this many trials, whole clusters are drawn until they hold as many.
MOST_TRIALS = 5000
# Each model keeps this many clusters in each of its cells.
FEWEST_CLUSTERS = 12
PERCENT = 100
# The trials that share each normal term.
TERMS = {
    "item": ("item",),
    "item_effect": ("item", "key"),
    "pair": ("item", "model"),
    "pair_effect": ("item", "model", "key"),
    "cluster": ("cluster",),
    "cluster_effect": ("cluster", "key"),
    WORDING: ("key", "template"),
}

LABELLED, SHARED, CARRIED, ONE_VALUE = (
    FindingKind(
        "trial-level",
        "qualify",
        f"The trial-level model does not apply to {{outcome}}: {reason}.",
        severity="note",
    )
    for reason in (
        "it is corrected by labels, which that model cannot use",
        "its control is shared by all models, which that model would count once for each",
        "its control is carried to other cells, where that model would count it again",
        "it needs two cells, and values that differ",
    )
)


@dataclass(frozen=True)
class Problem:
    """The model's inputs. `column[model, cell]` is the panel's, or -1 where there is none."""

    inputs: Inputs
    column: Index
    n_items: int
    sampled: bool

    def weights(self, panel: Panel, quantity: Quantity) -> Array:
        """A quantity's weight on each model's mean in each cell."""
        return np.asarray(np.append(weights(panel, quantity), 0)[self.column])


def obstacle(design: Design, outcome: str) -> FindingKind | None:
    """Why the model does not apply to this outcome, if it does not."""
    trials, panel = design.trials, design.panel(outcome)
    if outcome in trials.labelled:
        return LABELLED
    if panel.shared:
        return SHARED
    if trials.study.carries:
        return CARRIED
    return ONE_VALUE if len(_cells(panel)) < 2 or not panel.has_range else None


def settings_of(study: Study) -> Settings:
    """Half the study's draws, since each costs far more here."""
    settings = sampler_settings(study)
    return replace(settings, draws=max(settings.draws // 2, 4))


def problem(design: Design, outcome: str, without: Collection[int] = ()) -> Problem:
    """The outcome's trials, `without` those in these columns of its panel."""
    panel = design.panel(outcome)
    kept = {place: column for place, column in panel.column.items() if column not in without}
    panel = replace(panel, column=kept)
    cells, models = _cells(panel), list(panel.columns_of)
    column = np.array([[panel.column.get((m, key), -1) for key in cells] for m in models])
    rng = np.random.default_rng(design.trials.study.seed)
    whole = _trials(design, outcome, models, cells, column)
    frame = _sample(whole, rng)
    y = frame["score"].to_numpy()
    if panel.scale.is_matched:
        # A control trial scored against a mixture of targets is given one of them.
        y = (rng.random(len(y)) < y).astype(float)
    family, seen = _family(panel.scale, y), np.unique(y).tolist()
    inputs = Inputs(
        family,
        y,
        Labelled(models, frame["number"].to_numpy().astype(np.int64)),
        Labelled([_name(key) for key in cells], frame["key"].to_numpy().astype(np.int64)),
        _varying(frame),
        tuple(seen) if family == "ordinal" else (),
        (seen[0], seen[1]) if len(seen) == 2 else (0.0, 1.0),
    )
    return Problem(inputs, column, frame["item"].n_unique(), frame.height < whole.height)


def _cells(panel: Panel) -> list[Key]:
    """The first name of each distinct set of trials: cells with equal targets share theirs."""
    columns = {key: [panel.column.get((m, key)) for m in panel.columns_of] for key in panel.keys}
    first: dict[tuple[int | None, ...], Key] = {}
    for key, held in columns.items():
        if any(column is not None for column in held):
            first.setdefault(tuple(held), key)
    return list(first.values())


def _name(key: Key) -> str:
    cell, against = key
    return cell if against in ("", cell) else f"{cell} against {against}"


def _trials(
    design: Design, outcome: str, models: list[str], cells: list[Key], column: Index
) -> pl.DataFrame:
    places = pl.DataFrame(
        [(models[m], *cells[c], int(m), int(c)) for m, c in np.argwhere(column >= 0)],
        schema=["model", "cell", "against", "number", "key"],
        orient="row",
    )
    frame, trials = design.scores(outcome).frame.drop_nulls("score"), design.trials.frame
    if "template" in trials.columns:
        frame = frame.join(trials.select("row", "template").unique("row"), on="row")
    frame = frame.join(places, on=["model", "cell", "against"])
    return frame.sort("item", "number", "key", "score", *{"template"}.intersection(frame.columns))


def _sample(frame: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    if frame.height <= MOST_TRIALS:
        return frame
    sizes = frame.group_by("cluster").len().sort("cluster")
    drawn = sizes[rng.permutation(sizes.height)].with_row_index()
    # A mean without trials of its own would be the other models', and pass for this one's.
    needed = (
        frame.select("number", "key", "cluster")
        .unique()
        .join(drawn, on="cluster")
        .filter(pl.col("index").rank().over("number", "key") <= FEWEST_CLUSTERS)
    )
    spare = ~pl.col("cluster").is_in(needed["cluster"].implode())
    kept = drawn.sort(spare, "index").filter(~spare | (pl.col("len").cum_sum() <= MOST_TRIALS))
    return frame.filter(pl.col("cluster").is_in(kept["cluster"].implode()))


def _family(scale: Scale, y: Array) -> Family:
    seen = np.unique(y)
    if scale.is_change:
        return "continuous"
    if len(seen) == 2 or np.isin(seen, (0, 1)).all():
        return "bernoulli"
    if scale.kind == "count" and scale.ends is None and _has_open_tail(y):
        return "count"
    return "ordinal" if 1 < len(seen) <= MOST_GRADES and scale.step else "continuous"


def _has_open_tail(y: Array) -> bool:
    """Whether whole numbers thin out upward as counts do. Scores stop at a top, stated or not.

    A negative binomial's skewness is at least its coefficient of variation. Half of that is asked,
    since the normal family gives fair means where it is wrong, and the log link does not.
    """
    if y.max() == PERCENT or np.sum(y == y.max()) > max(2, len(y) / 100):
        return False
    return bool(np.mean((y - y.mean()) ** 3) * y.mean() > y.var() ** 2 / 2)


def _varying(frame: pl.DataFrame) -> Mapping[str, Labelled]:
    """The terms that the trials can tell apart from each other, from a cell and from one trial."""
    terms: dict[str, Labelled] = {}
    taken = [_labelled(frame, keys).index for keys in (("key",), ("key", "model"))]
    for name, keys in TERMS.items():
        if not set(keys) <= set(frame.columns):
            continue
        term = _labelled(frame, keys)
        if len(term.names) < frame.height and not any(np.array_equal(term.index, t) for t in taken):
            terms[name] = term
            taken.append(term.index)
    return terms


def _labelled(frame: pl.DataFrame, keys: tuple[str, ...]) -> Labelled:
    """Numbered in order of first appearance, so that equal groupings get equal numbers."""
    numbers: dict[tuple[object, ...], int] = {}
    index = [numbers.setdefault(row, len(numbers)) for row in frame.select(keys).iter_rows()]
    return Labelled([" / ".join(map(str, row)) for row in numbers], np.array(index, dtype=np.int64))
