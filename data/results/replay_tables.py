"""The columns of the tables that describe a replay."""

from matchlift.data.results import schema

# One row. `n_chars` is the median length of a prompt; `tools` names those on offer, and
# `reconstructed` those among them that the recording did not hold.
EPISODES = schema(
    text="tools reconstructed", count="n_records n_episodes n_chars n_cells n_repetitions"
)

# How many trajectories each rule kept, the rules in the order in which they apply.
SELECTION = schema(text="rule description", count="n")

# `n_changes` counts lines or words over all episodes. A share is of the recorded prompt's
# characters: for each change, the longer of what went and what came.
EDITS = schema(
    text="factor level kind description",
    count="edit n_episodes n_changes",
    real="share_median share_max",
    order="factor level edit kind description n_episodes n_changes",
)

# Every distinct phrase that a substitution produced, with the words around it.
PHRASES = schema(text="factor level before after", count="n n_episodes")

# How each model's outcomes came about; `how` is one of the keys below, or a trial's status.
CALLS = schema(text="outcome model how", count="n")
HOWS = {
    "set": "set by a call",
    "clipped": "clipped to the bounds",
    "kept": "kept by a call",
    "absent": "call without the field",
    "no_call": "no such call",
    "bad_arguments": "bad arguments",
    "out_of_range": "out of range",
    "conflict": "calls that disagree",
}
