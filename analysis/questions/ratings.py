"""`--pairwise`: Bradley–Terry ratings from battles (Bradley and Terry 1952).

    logit(chance that the left model wins) = rating[left] − rating[right] + side

A tie is half a win for each. The ratings are measured with errors that are robust to clusters, and
the shared hierarchical model then pools them.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, compress

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, combine
from matchlift.analysis.design.panel import Array, Index
from matchlift.analysis.design.regression import FAMILIES, Regression, check_size
from matchlift.analysis.design.trial_sets import numbered
from matchlift.analysis.estimates.measurement import IDENTITY, Asked, Link, Measurement, Pair
from matchlift.data import limits
from matchlift.data.errors import InputError
from matchlift.data.findings import FindingKind
from matchlift.data.results.beyond_means import RatingRow, SideRow, WinChanceRow

# An advantage of side that is smaller than this share of battles is only noted.
PRACTICAL = 0.05

SIDE_BIAS = FindingKind(
    "position-bias",
    "qualify",
    "The judge favours the {side} side by {size:points}: between equal models, that side wins "
    "{wins:percent} of battles ({lower:percent} to {upper:percent}), a tie counting half.",
    "The ratings allow for it, and a raw share of wins would not.",
    remedy="Show each pair in both orders.",
    tables=(SideRow.TABLE,),
)
ONE_ORDER = FindingKind(
    "side-confound",
    "withhold",
    "The order in which models are shown never varies enough to tell an advantage of side from "
    "the ratings.",
    remedy="Show each pair in both orders.",
    readings={"If the judge saw them in a random order": "--accept side-confound"},
    tables=(RatingRow.TABLE, WinChanceRow.TABLE),
)
DISCONNECTED = FindingKind(
    "disconnected",
    "withhold",
    "No chain of battles joins {first:model} to {second:model}: the models fall into {n} parts.",
    "Each part is rated about its own mean, so ratings and ranks of different parts cannot be "
    "compared.",
    remedy="Add battles between the parts.",
    tables=(WinChanceRow.TABLE,),
)
UNBEATEN = FindingKind(
    "separation",
    "qualify",
    "{models:?Every battle of {models} went one way}{models:!Some models, or one side, won every "
    "battle against the rest}, so the likeliest rating is infinite.",
    "Firth's correction keeps it finite. The data bound such a gap only from below.",
    remedy="Add battles between models of more similar strength.",
)
LONE_CLUSTER = FindingKind(
    "lone-cluster",
    "withhold",
    "A single battle or prompt decides the rating of {model}, so its error cannot be measured.",
    "Its battles are left out of the other ratings.",
    remedy="Give it battles on more prompts.",
    tables=(RatingRow.TABLE,),
)
NO_VERDICT = FindingKind(
    "invalid-outputs",
    "qualify",
    "{n:#battle} of {total} {n:has/have} no verdict, and {n:was/were} left out.",
    remedy="If they are ties, write tie.",
)


def ask(design: Design) -> Iterator[Asked]:
    """The ratings, the chance that each model beats each other, and the advantage of side."""
    for group in design.groups if design.trials.study.pairwise else ():
        frame, n_clusters = numbered(group.trials)
        if (count := len(_models_in(frame))) > limits.MODELS:
            raise InputError(
                f"--pairwise names {count:,} models, and the limit is {limits.MODELS:,}. Check "
                "its two columns, or keep some models with --where."
            )
        battles = frame.drop_nulls("won")
        if lost := frame.height - battles.height:
            yield NO_VERDICT(
                group=group.group,
                matters=lost > PRACTICAL * frame.height,
                n=lost,
                total=frame.height,
            )
        battles = _without_lone_models(battles)
        rated = _models_in(battles)
        if battles.height:
            yield from _rate(group, battles, n_clusters)
        for model in sorted(set(_models_in(frame.drop_nulls("won"))) - set(rated)):
            yield LONE_CLUSTER(group=group.group, model=model)
            yield RatingRow(group=group.group, model=model, withheld=LONE_CLUSTER.check)


def _models_in(battles: pl.DataFrame) -> list[str]:
    return sorted({*battles["model"].unique(), *battles["opponent"].unique()})


def _without_lone_models(battles: pl.DataFrame) -> pl.DataFrame:
    """A rating that rests on one cluster would make the mean, and so every rating, as unsure."""
    while True:
        sides = (battles.select("cluster", model=side) for side in ("model", "opponent"))
        clusters = pl.concat(sides).group_by("model").agg(pl.col("cluster").n_unique())
        lone = clusters.filter(cluster=1)["model"].implode()
        kept = battles.filter(~pl.col("model").is_in(lone), ~pl.col("opponent").is_in(lone))
        if kept.height == battles.height:
            return battles
        battles = kept


def _rate(design: Design, battles: pl.DataFrame, n_clusters: int) -> Iterator[Asked]:
    group, names = design.group, battles.select(pl.col("model", "opponent").cast(pl.String))
    models = _models_in(battles)
    check_size(battles.height, len(models) + 1, "--pairwise", "Keep fewer with --where.")
    left, right = (
        side.cast(pl.Enum(models)).to_physical().to_numpy().astype(np.intp) for side in names
    )
    won, cluster = battles["won"].to_numpy(), battles["cluster"].to_numpy()
    met = sparse.coo_array((np.ones(len(won)), (left, right)), shape=(len(models),) * 2)
    n_parts, part = connected_components(met, directed=False)
    # The last column, and the last contrast, are the advantage of side.
    contrasts = np.eye(len(models) + 1)
    contrasts[:-1, :-1] -= (part[:, None] == part) / np.bincount(part)[part]
    matrix = np.zeros((len(won), len(models) + 1))
    matrix[np.arange(len(won)), left] += 1
    matrix[np.arange(len(won)), right] -= 1
    matrix[:, -1] = 1

    fit = Regression(matrix, won, FAMILIES["binomial"], cluster, n_clusters)
    has_side = bool(fit.identified(contrasts[-1:])[0])
    if not has_side:
        yield ONE_ORDER(group=group)
        matrix[:, -1] = contrasts[-1] = 0
        fit = Regression(matrix, won, FAMILIES["binomial"], cluster, n_clusters)
    counts = np.array(
        [
            np.bincount(np.r_[left[won == s], right[won == 1 - s]], minlength=len(models))
            for s in (1, 0.5, 0)
        ]
    )
    unbeaten = not fit.finite(contrasts).all()
    if unbeaten:
        one_way = (counts[:2].sum(axis=0) == 0) | (counts[1:].sum(axis=0) == 0)
        yield UNBEATEN(group=group, models=list(compress(models, one_way)))
        fit = _firth(matrix, won, cluster, n_clusters)

    errors, values = fit.errors(contrasts), contrasts @ fit.coefficients
    floors = np.sqrt(fit.model_variance(contrasts))
    sizes = [*counts.sum(axis=0).tolist(), len(won)]
    *measured, side = (
        # Residuals show nothing of the error where every battle went one way.
        Measured.of(value, influence, df, n_items=size).at_least(floor if unbeaten or lone else 0)
        for value, influence, df, size, floor, lone in zip(
            values.tolist(), errors.influence, errors.df, sizes, floors, errors.lone, strict=True
        )
    )
    ratings = dict(zip(models, measured, strict=True))
    record = {
        model: dict(zip(("wins", "ties", "losses"), own, strict=True))
        for model, own in zip(models, counts.T.tolist(), strict=True)
    }
    if has_side:
        yield Measurement(SideRow(group=group), {"": side}, pool=False)
        yield from _side_bias(group, side)

    def pairs(among: Sequence[str]) -> Iterator[Pair]:
        for model, other in combinations(among, 2):
            yield model, other, combine([(1, ratings[model]), (-1, ratings[other])])

    if n_parts > 1:
        first, second = (models[int(np.argmax(part == number))] for number in (0, 1))
        yield DISCONNECTED(group=group, keys={"part": ""}, first=first, second=second, n=n_parts)
    apart = n_parts > 1 and DISCONNECTED.check not in (design.trials.study.accept or ())
    part_of = {model: str(at + 1) if apart else "" for model, at in zip(models, part, strict=True)}
    for name in dict.fromkeys(part_of.values()):
        members = {model: ratings[model] for model in models if part_of[model] == name}
        yield Measurement(
            RatingRow(group=group, part=name),
            members,
            # Two ratings are one number, with its two signs.
            pool=len(members) > 2,
            link=Link(IDENTITY.value, expit),
            overall=False,
            columns=lambda model, _: record[model],
            pairs=pairs,
            pair_row=WinChanceRow(group=group, part=name),
        )
    for model, other in combinations(models, 2):
        if part_of[model] != part_of[other]:
            yield WinChanceRow(group=group, model=model, other=other, withheld=DISCONNECTED.check)


def _firth(matrix: Array, won: Array, cluster: Index, n_clusters: int) -> Regression:
    """Each battle gains a tie that weighs its leverage (Firth 1993), taken at equal ratings."""
    family = FAMILIES["binomial"]
    added = Regression(matrix, np.full(len(won), 0.5), family, cluster, n_clusters).leverage
    return Regression(
        matrix, (won + added / 2) / (1 + added), family, cluster, n_clusters, 1 + added
    )


def _side_bias(group: str, side: Measured) -> Iterator[Asked]:
    if side.p_value < 0.05:
        sign = np.sign(side.estimate)
        wins, (lower, upper) = (
            expit(abs(side.estimate)),
            sorted(expit(sign * np.array(side.interval))),
        )
        yield SIDE_BIAS(
            group=group,
            matters=wins - 0.5 >= PRACTICAL,
            side="left" if sign > 0 else "right",
            size=wins - 0.5,
            wins=wins,
            lower=lower,
            upper=upper,
        )
