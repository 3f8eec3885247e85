"""What is estimated: contrasts, pairing, each item's value and cluster errors.

`Design` is the way in. Behind it, in the order in which they build on each other:

- `contrasts`: each term as weights on cells;
- `scores`: each trial's score, with control trials scored against the treated targets;
- `entries`: the trials numbered once, by item, model and cell;
- `panel`: one outcome as an array of items by models and cells;
- `quantities`: an effect or a mean as weights on a panel's columns, paired where it can be;
- `observed`: a quantity's unpooled estimate, cluster error and interval;
- `weights`: an effect as weights on single trials;
- `clusters`: effective counts and degrees of freedom; `shares`: a share of trials and its error;
- `wordings`: each template's trials as a design of their own;
- `correction`: a grader's values, corrected by labels; `bounds`: invalid trials at their worst;
- `skew`: how lopsided values are; `items`: the items that moved most.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from matchlift.analysis.design import quantities
from matchlift.analysis.design.contrasts import Contrast, contrasts
from matchlift.analysis.design.entries import Entries
from matchlift.analysis.design.panel import Array, Panel, panel
from matchlift.analysis.design.quantities import Effect
from matchlift.analysis.design.scores import Scores, scores
from matchlift.data.trials import Trials


@dataclass(frozen=True, eq=False)
class Design:
    """What some trials can answer, each thing worked out once.

    An analysis makes one of the whole study, and asks its `groups`. To ask about other values or
    fewer trials, make one of those trials.
    """

    trials: Trials
    group: str = ""
    _panels: dict[str, Panel] = field(default_factory=dict, init=False, repr=False)
    _effects: dict[tuple[str, str], dict[str, Effect]] = field(
        default_factory=dict, init=False, repr=False
    )

    @cached_property
    def groups(self) -> tuple["Design", ...]:
        """The design of each value of `by`; one, of the group "", without it."""
        names = self.trials.frame["group"].unique()
        if len(names) == 1:
            return (replace(self, group=names[0]),)
        return tuple(Design(part, group) for group, part in self.trials.groups())

    @cached_property
    def models(self) -> tuple[str, ...]:
        return tuple(sorted(self.trials.frame["model"].unique()))

    @cached_property
    def entries(self) -> Entries:
        """The trials by model, cell and item, for any sum over them."""
        return Entries.of(self.trials.frame)

    @cached_property
    def terms(self) -> tuple[Contrast, ...]:
        """Every contrast of the study, whether or not it has data here."""
        return tuple(contrasts(self.trials.study, self.trials.levels))

    def term(self, name: str) -> Contrast:
        return next(term for term in self.terms if term.name == name)

    def terms_of(self, outcome: str) -> tuple[Contrast, ...]:
        """The terms that mean something for this outcome: without a target there is no lift."""
        if not self.trials.scale(outcome).is_matched:
            return self.terms
        data = self.panel(outcome)
        pushed = {against for _, against in data.keys}
        return tuple(
            term
            for term in self.terms
            if any(stratum.treated in pushed for stratum in term.strata)
            or (term.sides and data.strata[term.name])
        )

    def scores(self, outcome: str) -> Scores:
        """The trials behind the panel. They are as large as the table, and so are not kept."""
        return scores(self.trials, outcome, self.terms)

    def panel(self, outcome: str) -> Panel:
        if outcome not in self._panels:
            self._panels[outcome] = panel(self.trials, outcome, self.entries)
        return self._panels[outcome]

    def effects(self, outcome: str, term: str) -> dict[str, Effect]:
        """The term for each model that has it, paired wherever its cells share items."""
        if (outcome, term) not in self._effects:
            self._effects[outcome, term] = quantities.effects(self.panel(outcome), term)
        return self._effects[outcome, term]

    def item_values(self, outcome: str, term: str) -> Array:
        """Each item's value of the term, as (item of the panel, model of `effects`)."""
        data, by_model = self.panel(outcome), self.effects(outcome, term)
        columns = [quantities.item_values(data, effect.quantity) for effect in by_model.values()]
        return np.reshape(columns, (len(by_model), len(data.items))).T
