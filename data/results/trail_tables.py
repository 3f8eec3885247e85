"""The columns of the tables that the analysis of reasoning trails writes."""

from matchlift.data.results import schema

# The `outcome` of a finding that bears on the trails and on no effect of the decision.
TRAILS = "(trails)"

ONLY_PROMPTED = "only when prompted"
NEVER = "not even when prompted"
NO_CHANGE = "appears and changes nothing"
WAYS = (ONLY_PROMPTED, NEVER, NO_CHANGE)

# Of `n_trials` collected, `n_trails` have reasoning. The rates themselves are in `means`.
TAGS = schema(text="tag model cell", count="n_trials n_trails n_tagged")

# `measure` is precision, recall, or prevalence (corrected for the tag's errors). The counts are
# the trails that the tag marks or not, those of each that were labelled, and those labelled yes.
VALIDATION = schema(
    text="tag measure",
    real="estimate lower upper observed",
    count="n_tagged n_untagged labelled_tagged labelled_untagged yes_tagged yes_untagged",
)

# `quantity` is effect, adjusted (with the tag held fixed), shrinkage (their difference) or share
# (shrinkage over effect). `reason` says why an estimate is empty.
SHRINKAGE = schema(
    text="outcome tag model term quantity reason",
    real="estimate lower upper",
    count="n_items n_models",
    order="outcome tag model term quantity estimate lower upper n_items n_models",
)

# `answer` is yes, no or undecided. `reason` says why a probability is empty or only a bound.
FAILURES = schema(
    text="model way answer reason tag outcome term",
    real="probability rope",
    order="model way probability answer",
)

# `quantity` is unprompted or prompted (tag rates), effect (the prompt's, on the outcome) or
# association (tagged minus untagged trails of the same item).
FAILURE_EVIDENCE = schema(text="model quantity", real="estimate lower upper")

# With no `against`, the effect among items of that level; with one, that minus the effect there.
ATTRIBUTES = schema(
    text="outcome attribute model term level against",
    real="estimate lower upper",
    count="n_items n_models",
)

# The weighted share of trails with each code.
CODES = schema(text="code model labels", real="estimate lower upper", count="n_coded n_with")

# The outcome with a code minus that without it, within model and cell.
CODE_OUTCOMES = schema(
    text="outcome code labels", real="estimate lower upper", count="n_with n_without n_items"
)

# Krippendorff's alpha for each code and exclusive group (`kind`), over the whole sample.
AGREEMENT = schema(text="code kind labels", real="alpha lower upper", count="n_trails")

CODERS = schema(text="coder", real="weight with_vote cost", count="n_asked n_valid n_uncollected")

QUOTES = schema(text="tag model cell item outcome text", real="value quantile", count="n_tagged")
