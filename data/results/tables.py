"""The columns of the tables that estimation writes."""

from matchlift.data.findings import Finding
from matchlift.data.results import schema

# `verdict` (present, practically zero, undecided) and `p_rope` need a rope. `paired` is false
# where the levels have different items. `control` and `treated` are the two posterior means whose
# difference is the effect; an interaction has neither.
EFFECTS = schema(
    text="outcome model term kind verdict",
    real="estimate lower upper p_positive observed observed_lower observed_upper p_rope "
    "control treated ess rhat",
    count="n_items n_models",
    flag="paired",
    order="outcome model term kind estimate lower upper p_positive observed observed_lower "
    "observed_upper n_items n_models",
)

# `against` is the cell whose target was used, for a matched outcome. `n_trials` counts the
# collected trials, `n_invalid` among them; `n_uncollected` is apart from both.
MEANS = schema(
    text="outcome model cell against",
    real="estimate lower upper observed observed_lower observed_upper",
    count="n_trials n_invalid n_uncollected n_items n_models",
    order="outcome model cell against estimate lower upper observed n_trials n_invalid",
)

# `model` minus `other`, once for each pair.
COMPARISONS = schema(
    text="outcome term model other",
    real="estimate lower upper p_positive observed observed_lower observed_upper",
    count="n_items",
)

# The overall mean on the cells and items that all ranked models have; rank 1 is the highest.
LEADERBOARD = schema(
    text="outcome model",
    real="estimate lower upper observed p_best mean_rank",
    count="rank_lower rank_upper n_items n_cells",
)

RANKS = schema(
    text="outcome model", real="probability", count="rank", order="outcome model rank probability"
)

# The standard deviation of the models' own effects.
SPREAD = schema(text="outcome term", real="estimate lower upper", count="n_models")

# `share` is lower, same or higher (than the baseline), or past (at or above the threshold).
# `n` of the `n_trials` valid trials are in it.
SHARES = schema(
    text="outcome model cell share", real="estimate lower upper observed", count="n n_trials"
)

# Among items with several valid repetitions: the share whose repetitions differ, and their SD.
REPETITIONS = schema(text="outcome model cell", real="disagree sd", count="n_items")

# One row for each fit. `likelihood` is binomial or normal, `reason` says why, and `method` and
# `priors` are sentences that state the model as it was fitted. `ppc_p` is the posterior
# predictive p-value; `prior_shift` the most that an estimate moves, in posterior SDs, when the
# priors weigh twice as much.
FITS = schema(
    text="outcome likelihood reason method priors",
    real="rhat ess ppc_p prior_shift",
    count="n_models n_items n_clusters chains tune draws runs divergences",
    flag="passed",
)

FINDINGS = Finding.columns()

ESTIMATES = {
    "effects": EFFECTS,
    "means": MEANS,
    "comparisons": COMPARISONS,
    "leaderboard": LEADERBOARD,
    "ranks": RANKS,
    "spread": SPREAD,
    "shares": SHARES,
    "repetitions": REPETITIONS,
    "fits": FITS,
}
