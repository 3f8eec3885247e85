"""Priors, scaled to the outcome, and the words that state them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from matchlift.analysis.design.panel import Array, Panel
from matchlift.data.study import Priors

# Degrees of freedom of the Student-t that pools models, and the SD of the log of its scale.
TAILS = 0.5
SPREAD_SIGMA = 0.6
# The SDs of the centres of levels and effects, the median spreads of both, and the slab.
LOGIT = (3.0, 2.5, 1.0, 0.6, 4.0)
STANDARD = (5.0, 5.0, 0.7, 0.3, 10.0)


@dataclass(frozen=True)
class Prior:
    """The outcome is `origin + unit * x`. The other fields are on x, or its logit if `logit`."""

    logit: bool
    origin: float
    unit: float
    level: float
    effect: float
    level_spread: float
    effect_spread: float
    slab: float

    def data(self, is_level: Sequence[bool]) -> dict[str, Array]:
        """As the model takes them, for terms that are levels or effects."""
        return {
            "centre_scale": np.where(is_level, self.level, self.effect),
            "spread_median": np.where(is_level, self.level_spread, self.effect_spread),
            "spread_sigma": np.array(SPREAD_SIGMA),
            "tails": np.array(TAILS),
            "slab": np.array(self.slab),
        }

    def words(self, *, effects: bool) -> str:
        """The priors as fitted; those of effects only if there are any."""
        unit, origin = (1.0, 0.0) if self.logit else (self.unit, self.origin)
        centres = f"the centre of the levels is Normal({origin:.3g}, {self.level * unit:.3g})"
        medians = f"{self.level_spread * unit:.3g}"
        if effects:
            centres += f" and the centre of each effect Normal(0, {self.effect * unit:.3g})"
            medians += f" for levels and {self.effect_spread * unit:.3g} for effects"
        noisy = "" if self.logit else ", and is larger for a model that varies more between items"
        return (
            f"On {'the logit scale' if self.logit else 'the scale of the outcome'}, {centres}. "
            f"Models vary around a centre by a Student-t with {TAILS:g} degrees of freedom, as a "
            f"mixture of normals whose SD is capped softly at {self.slab * unit:.3g}. Its scale is "
            f"log-normal with log SD {SPREAD_SIGMA:g} and median {medians}{noisy}."
        )


def prior_for(panel: Panel, scales: Priors) -> Prior:
    """In logits for a bounded outcome, and otherwise in SDs of the items' values."""
    if panel.bounds is not None:
        origin, unit = panel.bounds[0], panel.bounds[1] - panel.bounds[0]
        level, effect, level_spread, effect_spread, slab = LOGIT
    else:
        width = panel.span[1] - panel.span[0]
        origin, unit = float(np.nanmean(panel.values)), float(np.nanstd(panel.values))
        # A change score in which nothing moved still has the scale of its values.
        unit = unit if unit > 1e-9 * width else width / 4
        level, effect, level_spread, effect_spread, slab = STANDARD
    return Prior(
        logit=panel.bounds is not None,
        origin=origin,
        unit=unit,
        level=level * scales.level,
        effect=effect * scales.effect,
        level_spread=level_spread * scales.spread,
        effect_spread=effect_spread * scales.spread,
        slab=slab * scales.spread,
    )
