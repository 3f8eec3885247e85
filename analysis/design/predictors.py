"""Where a formula's outcome and predictors lie among some trials."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from matchlift.analysis.design import Design
from matchlift.data.formula import Formula
from matchlift.data.trials import level_column, variable_column
from matchlift.data.trials.columns import match_column


@dataclass(frozen=True)
class Predictors:
    """Those of a `formula`, in one group's `design`."""

    design: Design
    formula: Formula

    @cached_property
    def outcome(self) -> str:
        """The study's name for it."""
        outcomes = list(self.design.trials.study.outcomes)
        return str(match_column(outcomes, self.formula.outcome.name))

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

    def values(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each predictor under its own name, as numbers or as an enum."""
        if not self.columns:
            return rows.select("row")
        levels = self.design.trials.levels
        return rows.select(**self.columns).with_columns(
            pl.col(name).cast(pl.Enum(levels[factor])) for name, factor in self.factors.items()
        )

    def effects_in(self, term: str, names: list[str]) -> list[str]:
        """The study's terms that are part of a coefficient, which multiplies these predictors."""
        factors = list(self.design.trials.levels)
        variables = [self.formula.predictors[name] for name in names]
        worked_out = {
            match_column(factors, column)
            for variable in variables
            for column in (variable.columns if variable.sql else ())
        }
        typed = {self.factors[name]: name for name in names if name in self.factors}
        return [
            effect.name
            for effect in self.design.terms
            if effect.levels
            and all(
                factor in worked_out or (factor in typed and f"{typed[factor]}[{level}]" in term)
                for factor, level in effect.levels.items()
            )
        ]
