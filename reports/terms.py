"""Terms and cells in the author's words."""

from dataclasses import dataclass

from matchlift.data.results import Results
from matchlift.data.study import Study
from matchlift.data.terms import Levels
from matchlift.data.values import TRUTHS

_SWITCHED = TRUTHS | {"1": 1.0, "0": 0.0, "on": 1.0, "off": 0.0}


@dataclass(frozen=True)
class Terms:
    """Labels and order for the names in the `term` and `cell` columns."""

    results: Results

    @property
    def study(self) -> Study:
        """The resolved study."""
        return self.results.study

    @property
    def levels(self) -> Levels:
        """Each factor's levels, the control first."""
        return self.results.levels

    def factor(self, name: str) -> str:
        """A factor's label."""
        return self.study.report.labels.factors.get(name, name)

    def level(self, factor: str, level: str) -> str:
        """A level's label, which names the factor where the level alone says too little."""
        if label := self.study.report.labels.levels.get(factor, {}).get(level):
            return label
        if self._is_switch(factor) and _SWITCHED.get(level.casefold()):
            return self.factor(factor)
        if len(self.study.factors) == 1 and level[:1].isalpha() and not self._is_switch(factor):
            return level
        return f"{self.factor(factor)} = {level}"

    def term(self, name: str) -> str:
        """`bluff`, `ethical × no_rationale`, a cell, or a named contrast's own name."""
        term = self.results.terms.get(name)
        if term and term.kind == "trend":
            return f"slope on {self.dose(name)}"
        if term and term.kind in ("named", "custom", "weighted"):
            return name
        if parts := self.in_term(name):
            labels = [self.level(*part) for part in parts]
            return " × ".join(
                f"({each})" if parts[1:] and " = " in each else each for each in labels
            )
        return self.cell(name)

    def dose(self, name: str) -> str:
        """What a trend's slope is for one unit of: `temperature`, or `ln(shots)`."""
        term = self.results.terms[name]
        return f"ln({self.factor(term.factor)})" if term.log else self.factor(term.factor)

    def side(self, name: str, number: int) -> str:
        """The first (0) or second (1) side of a custom comparison."""
        return " or ".join(
            " with ".join(self.level(*part) for part in setting.items())
            for setting in self.results.terms[name].sides[number]
        )

    def cell(self, name: str) -> str:
        """The levels that differ from their controls."""
        parts = self.in_cell(name)
        if len(parts) < 2:
            return self.level(*parts[0]) if parts else name or "all trials"
        treated = [self.level(*part) for part in parts if part[1] != self.study.factors[part[0]]]
        return " + ".join(treated) or "control"

    def against(self, term: str) -> str:
        """What a term is measured against, within a sentence: `under “neutral”`, `without it`."""
        parts = self.in_term(term)
        if term in (self.study.compare or ()):
            if self.results.terms[term].kind == "weighted":
                return "as stated"
            return f"under “{self.side(term, 1)}”"
        if term in self.study.contrasts:
            factor = self.study.contrasts[term].factor
        elif len(parts) != 1:
            return "in the all-control cell"
        else:
            factor = parts[0][0]
            if self._is_switch(factor) and self.level(*parts[0]) == self.factor(factor):
                return "without it"
        return f"under “{self.level(factor, self.study.factors[factor])}”"

    def is_control(self, cell: str) -> bool:
        """Whether every factor is at its control."""
        return all(self.study.factors[factor] == level for factor, level in self.in_cell(cell))

    def place(self, name: str) -> tuple[int, list[tuple[int, int]]]:
        """A sort key for terms or cells: the simplest first, then by factor and level."""
        factors = list(self.study.factors)
        treated = [
            (factors.index(factor), self._order(factor).index(level))
            for factor, level in self.in_term(name) or self.in_cell(name)
            if level != self.study.factors[factor]
        ]
        return len(treated), treated

    def in_term(self, name: str) -> list[tuple[str, str]]:
        """The treated levels of a main effect or an interaction, each after its factor."""
        term = self.results.terms.get(name)
        return list(term.levels.items()) if term and term.kind in ("main", "interaction") else []

    def in_cell(self, name: str) -> list[tuple[str, str]]:
        """Every factor with its level in a cell."""
        return list(self.results.cells.get(name, {}).items())

    def _order(self, factor: str) -> list[str]:
        return [*self.study.report.order.levels.get(factor, ()), *self.levels[factor]]

    def _is_switch(self, factor: str) -> bool:
        states = [_SWITCHED.get(level.casefold()) for level in self.levels.get(factor, ())]
        return states in ([0, 1], [1, 0])
