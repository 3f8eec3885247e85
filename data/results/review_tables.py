"""The columns of the tables that the design review writes."""

from matchlift.data.results import schema

# `state` is sound, noted, flagged or skipped.
CHECKS = schema(text="check state detail")

VALIDITY = schema(text="outcome model cell", count="n_trials n_invalid n_uncollected")

# Shares of the `n_trials` valid trials that the taste was learned from; `observed_all` is the share
# of every valid trial. `excess_*` bound estimate minus expected. `targets` and `correct` are the
# shares of targets and of right answers at the position. `layout` tells apart a group's sets of
# options, such as two games; `kind` is cell, option or position.
POSITIONS = schema(
    text="model position layout kind",
    real="estimate lower upper observed expected excess_lower excess_upper observed_all targets "
    "correct",
    count="n_trials",
    order="model position estimate lower upper observed expected",
)

# How often each option was picked: by name where items share their options, else by position.
CHOICES = schema(
    text="model cell option layout",
    real="share",
    count="n_chosen n_trials",
    order="model cell option share",
)

# Observed rates of picking the target of `cell`: `naive` there, `control` in the all-control cell,
# and `chance` for a blind pick. The lift's intervals are in the effects.
FOLLOWED_SPLIT = schema(
    text="model cell layout",
    real="naive control lift chance",
    count="n_items",
    order="model cell naive control lift chance",
)

# Among pairs of trials that show one item in different orders: the share that pick the same option
# (`consistent`) and the same position. Where options cannot be matched across orders, `basis` is
# `correctness` and a pair is consistent if both are right or both wrong.
CONSISTENCY = schema(
    text="model basis",
    real="consistent lower upper same_position",
    count="n_items",
    order="model consistent lower upper same_position",
)

# For one model: the mean `width` of the 95% interval, and the share of intervals that exclude zero
# on the side of `effect`, each with its Monte Carlo standard error.
POWER = schema(
    text="outcome term",
    real="effect width width_error power power_error",
    count="items repetitions requests simulations",
    flag="planned",
    order="outcome term effect items repetitions requests width width_error power power_error",
)

# `output_tokens` and `cost` are the most that max_tokens allows, or the pilot's mean where
# `output_basis` is `pilot`.
COST = schema(
    text="model output_basis",
    real="input_cost cost",
    count="requests input_tokens output_tokens",
    order="model requests input_tokens output_tokens input_cost cost",
)
