"""`--formula`: a regression for each model, whose coefficients are pooled as any effect is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, t_quantile
from matchlift.analysis.design.panel import Array
from matchlift.analysis.design.regression import FAMILIES, Regression, check_size
from matchlift.analysis.design.trial_sets import numbered, unlike_items
from matchlift.analysis.estimates.measurement import Asked, Measurement
from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.formula import Coding, Formula, parse_formula
from matchlift.data.results.beyond_means import CoefficientRow, FittedRow
from matchlift.data.trials import Trials, level_column, outcome_column, variable_column
from matchlift.data.trials.columns import match_column

CURVE_POINTS, BINS, MOST_LINES = 25, 10, 6
# The functions of an outcome that a figure undoes, each with its inverse.
_INVERSES = {"log": np.exp, "log2": np.exp2, "log10": lambda y: 10**y, "log1p": np.expm1}
_TABLES = (CoefficientRow.TABLE,)

COLLINEAR = FindingKind(
    "collinear",
    "withhold",
    "For {model}, other terms of the formula add up to {term}.",
    "The data cannot say how much of the effect is its own.",
    remedy="Leave out one of the terms that repeat each other.",
    tables=_TABLES,
)
SEPARATED = FindingKind(
    "separation",
    "withhold",
    "For {model}, the formula predicts some trials perfectly, so {term} has no finite estimate.",
    remedy="Merge or leave out the level in which the outcome never varies, or give --family "
    "gaussian for a difference in rates.",
    tables=_TABLES,
)
LONE_CLUSTER = FindingKind(
    "lone-cluster",
    "withhold",
    "For {model}, a single item or cluster decides {term}, so its error cannot be measured.",
    remedy="Merge rare levels, or add items that have them.",
    tables=_TABLES,
)
NO_PREDICTOR = FindingKind(
    "no-data",
    "qualify",
    "The regression leaves out {n:#trial} of {total} with no value for {predictors}.",
    remedy="Fill those in, or leave the predictor out of --formula.",
    tables=_TABLES,
)
CHANGED = FindingKind(
    "post-treatment",
    "qualify",
    "{covariate} differs between the conditions of one item, so {factors} may have changed it.",
    "The coefficients then compare trials with the same {covariate}. They are associations, and "
    "not the effect of {factors}.",
    remedy="For that effect, leave {covariate} out of --formula.",
    tables=_TABLES,
)
MAYBE_CHANGED = FindingKind(
    "post-treatment",
    "qualify",
    "The table cannot show whether {covariate} was fixed before {factors} {factors:was/were} set.",
    "If it was measured afterwards, the coefficients are associations and not effects.",
    severity="note",
    tables=_TABLES,
)


def ask(design: Design) -> Iterator[Asked]:
    """Each term's coefficient, and each model's fitted curve."""
    if design.trials.study.formula:
        formula = parse_formula(design.trials.study.formula)
        family = _family(design.trials, formula)
        for group in design.groups:
            yield from _Regressions(group, formula, family).ask()


def _family(trials: Trials, formula: Formula) -> str:
    """The one that was asked for, or else that of the outcome's kind."""
    outcome = _outcome(trials, formula)
    if outcome in trials.labelled:
        raise InputError(
            f"--formula cannot correct {quoted(outcome)} by its labels. Regress the labels' own "
            "column, or leave out --label to regress the grades."
        )
    scale, values = trials.scale(outcome), trials.frame[outcome_column(outcome)]
    family = trials.study.family or ("binomial" if scale.is_share else "gaussian")
    most = {"binomial": 1, "poisson": np.inf}.get(family)
    if most and (outside := values.filter(~values.is_between(0, most))).len():
        allowed = "from 0 to 1" if family == "binomial" else "of 0 or more"
        raise InputError(
            f"--family {family} needs values {allowed}, and {quoted(outcome)} has {outside[0]:g}. "
            "Give --family gaussian, or correct the outcome."
        )
    return family


def _outcome(trials: Trials, formula: Formula) -> str:
    return str(match_column(list(trials.study.outcomes), formula.outcome.name))


@dataclass(frozen=True)
class _Regressions:
    """One group's."""

    design: Design
    formula: Formula
    family: str

    def ask(self) -> Iterator[Asked]:
        trials, group = self.design.trials, self.design.group
        frame, n_clusters = numbered(trials)
        scored = frame.filter(pl.col(outcome_column(self.outcome)).is_not_null())
        complete = scored.drop_nulls(list(self.columns.values()))
        if lost := scored.height - complete.height:
            empty = [name for name, column in self.columns.items() if scored[column].has_nulls()]
            yield NO_PREDICTOR(group=group, n=lost, total=scored.height, predictors=empty)
        if complete.is_empty():
            return
        coding = Coding(self.formula, self._predictors(complete))
        covariates = list(self._covariates(complete))
        yield from covariates
        changed = {one.seen["covariate"] for one in covariates if one.severity == "warning"}
        if unlike := unlike_items(trials, group, "the coefficients"):
            yield unlike

        measured: dict[str, dict[str, Measured | None]] = {
            term: dict.fromkeys(self.design.models) for term in coding.terms
        }
        withheld: list[Finding] = []
        for (model,), rows in complete.sort("model").group_by("model", maintain_order=True):
            check_size(rows.height, len(coding.terms), "--formula", "Give fewer terms, or --by.")
            matrix = coding.matrix(self._predictors(rows))
            outcome, cluster = (
                rows[c].to_numpy() for c in (outcome_column(self.outcome), "cluster")
            )
            fit = Regression(matrix, outcome, FAMILIES[self.family], cluster, n_clusters)
            faults = len(withheld)
            for term, value in self._coefficients(fit, matrix, coding, rows["item"].n_unique()):
                if isinstance(value, Measured):
                    measured[term][model] = value
                else:
                    withheld.append(
                        value(group=group, outcome=self.outcome, model=model, term=term)
                    )
            if len(withheld) == faults:
                yield from self._curves(model, rows, fit, coding)

        yield from withheld
        checks = {(finding.term, finding.model): finding.check for finding in withheld}
        for term, predictors in coding.terms.items():
            row = CoefficientRow(
                group=group,
                outcome=self.outcome,
                term=term,
                family=self.family,
                multiplies=self._multiplies,
                post_treatment=not changed.isdisjoint(predictors),
            )
            yield Measurement(
                row,
                measured[term],
                compare=not unlike,
                columns=lambda model, _, term=term: {"withheld": checks.get((term, model), "")},  # type: ignore[misc]
            )

    @cached_property
    def outcome(self) -> str:
        return _outcome(self.design.trials, self.formula)

    @cached_property
    def factors(self) -> dict[str, str]:
        """The predictors that are factors as they stand, with the study's name for each."""
        factors = list(self.design.trials.levels)
        plain = (name for name, variable in self.formula.predictors.items() if not variable.sql)
        return {name: factor for name in plain if (factor := match_column(factors, name))}

    @cached_property
    def columns(self) -> dict[str, str]:
        """Each predictor's column of the trials."""
        return {
            name: level_column(self.factors[name])
            if name in self.factors
            else variable_column(name)
            for name in self.formula.predictors
        }

    @property
    def _multiplies(self) -> str:
        logged = "geometric mean" if self.formula.outcome.function == "log" else ""
        return {"binomial": "odds", "poisson": "mean"}.get(self.family, logged)

    def _predictors(self, rows: pl.DataFrame) -> pl.DataFrame:
        levels = self.design.trials.levels
        values = rows.select(pl.col(column).alias(name) for name, column in self.columns.items())
        enums = {name: pl.Enum(levels[factor]) for name, factor in self.factors.items()}
        return values.cast(enums) if values.width else rows.select("row")  # type: ignore[arg-type]

    def _coefficients(
        self, fit: Regression, matrix: Array, coding: Coding, n_items: int
    ) -> Iterator[tuple[str, Measured | FindingKind]]:
        """Each term that the model has, with its coefficient or the reason that it has none."""
        each = np.eye(len(coding.terms))
        identified, finite, errors = fit.identified(each), fit.finite(each), fit.errors(each)
        for at, term in enumerate(coding.terms):
            if not matrix[:, at].any():
                continue
            if not identified[at]:
                yield term, COLLINEAR
            elif not finite[at]:
                yield term, SEPARATED
            elif errors.lone[at]:
                yield term, LONE_CLUSTER
            else:
                value, influence = float(fit.coefficients[at]), errors.influence[at]
                yield term, Measured.of(value, influence, errors.df[at], n_items=n_items)

    def _covariates(self, rows: pl.DataFrame) -> Iterator[Finding]:
        """A covariate is safe if each item keeps it in every condition."""
        factors, group = list(self.design.trials.levels), self.design.group
        others = {
            name: self.columns[name]
            for name, variable in self.formula.predictors.items()
            if not all(match_column(factors, column) for column in variable.columns)
        }
        items = rows.group_by("model", "item").agg(pl.col("cell", *others.values()).n_unique())
        varying = [name for name, column in others.items() if (items[column] > 1).any()]
        paired = (items["cell"] > 1).any()
        for name in others:
            if paired and name in varying:
                yield CHANGED(group=group, covariate=name, factors=factors)
            elif factors and not paired:
                yield MAYBE_CHANGED(group=group, covariate=name, factors=factors)
            elif not factors and name in varying[1:]:
                yield MAYBE_CHANGED(group=group, covariate=name, factors=varying[:1])

    def _curves(
        self, model: str, rows: pl.DataFrame, fit: Regression, coding: Coding
    ) -> Iterator[FittedRow]:
        """Along the first predictor that is a measure, with a line for each level of those that are
        not. Any other measure is held at its median."""
        predictors, variables = self._predictors(rows), self.formula.predictors
        measures = [
            name
            for name, variable in variables.items()
            if predictors[name].dtype.is_float() and predictors[name].n_unique() > 2
        ]
        if not measures:
            return
        source = variables[measures[0]].columns
        along = [name for name in measures if variables[name].columns == source]
        # Where the column stands in no term as it is, the trials have it all the same.
        label = source[0] if len(source) == 1 else along[0]
        data = predictors.with_columns(
            pl.col(name for name in measures if name not in along).median(),
            **{"~x": rows[variable_column(label)], "~y": rows[outcome_column(self.outcome)]},
        ).sort("~x")
        kinds = [name for name in variables if name not in measures]
        lines = data.partition_by(kinds) if kinds else [data]
        lines = sorted(lines, key=len, reverse=True)[:MOST_LINES]
        undo = _INVERSES.get(self.formula.outcome.function, np.asarray)
        mean = FAMILIES[self.family].mean
        for line in sorted(lines, key=lambda line: [line[k].to_physical()[0] for k in kinds]):
            keys = {"group": self.design.group, "outcome": self.outcome, "model": model}
            keys |= {"predictor": label, "line": _line_name(line.row(0, named=True), kinds)}
            steps = np.linspace(line["~x"][0], line["~x"][-1], CURVE_POINTS)
            grid = line[np.unique(np.searchsorted(line["~x"], steps))].unique(
                "~x", maintain_order=True
            )
            contrasts = coding.matrix(grid)
            errors, centre = fit.errors(contrasts), contrasts @ fit.coefficients
            half = np.linalg.norm(errors.influence, axis=1) * [t_quantile(df) for df in errors.df]
            fitted, lower, upper = (undo(mean(centre + side * half)) for side in (0, -1, 1))
            curve = {"x": grid["~x"], "fitted": fitted, "lower": lower, "upper": upper}
            yield from FittedRow.from_frame(pl.DataFrame(curve), **keys)
            place = (pl.col("~x").rank("min") - 1) * BINS // pl.len()
            bins = line.group_by(place.alias("~bin"), maintain_order=True).agg(
                x=pl.col("~x").mean(), observed=pl.col("~y").mean(), n_trials=pl.len()
            )
            bins = bins.drop("~bin").with_columns(observed=undo(bins["observed"].to_numpy()))
            yield from FittedRow.from_frame(bins, **keys)


def _line_name(setting: Mapping[str, object], kinds: Sequence[str]) -> str:
    values = (setting[name] for name in kinds)
    texts = (f"{value:g}" if isinstance(value, float) else value for value in values)
    return ",".join(f"{name}={text}" for name, text in zip(kinds, texts, strict=True))
