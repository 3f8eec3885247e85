"""The rows of the tables that describe a replay."""

from dataclasses import dataclass

from matchlift.data.rows import Row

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


@dataclass(frozen=True, kw_only=True)
class EpisodesRow(Row):
    """The episodes that were replayed, summed up in one row.

    `n_chars` is the median length of a prompt; `tools` names those on offer, and `reconstructed`
    those among them that the recording did not hold.
    """

    TABLE = "replay_episodes"

    tools: str = ""
    reconstructed: str = ""
    n_records: int
    n_episodes: int
    n_chars: int
    n_cells: int | None = None
    n_repetitions: int | None = None


@dataclass(frozen=True, kw_only=True)
class SelectionRow(Row):
    """How many trajectories a rule kept. The rules are in the order in which they apply."""

    TABLE = "replay_selection"

    rule: str
    description: str
    n: int


@dataclass(frozen=True, kw_only=True)
class EditRow(Row):
    """What one edit changed.

    `n_changes` counts lines or words over all episodes. A share is of the recorded prompt's
    characters: for each change, the longer of what went and what came.
    """

    TABLE = "replay_edits"

    factor: str
    level: str
    edit: int
    kind: str
    description: str
    n_episodes: int
    n_changes: int
    share_median: float | None = None
    share_max: float | None = None


@dataclass(frozen=True, kw_only=True)
class PhraseRow(Row):
    """A distinct phrase that a substitution produced, with the words around it."""

    TABLE = "replay_phrases"

    factor: str
    level: str
    before: str
    after: str
    n: int
    n_episodes: int


@dataclass(frozen=True, kw_only=True)
class CallRow(Row):
    """How a model's outcomes came about; `how` is a key of `HOWS`, or a trial's status."""

    TABLE = "replay_calls"

    outcome: str
    model: str
    how: str
    n: int
