"""The report's sections. Each is a function from a view to blocks; with no block it is left out."""

from collections.abc import Callable, Sequence

from matchlift.data.study.report import Place
from matchlift.reports.document import Block
from matchlift.reports.sections import (
    answer,
    changes,
    diagnostics,
    effects,
    leaderboard,
    methods,
    positions,
    protocol,
    provenance,
    replay,
    review,
    throws,
    trails,
)
from matchlift.reports.sections.trails import attributes as trails_attributes
from matchlift.reports.view import View

type Writer = Callable[[View], Sequence[Block]]

SECTIONS: list[tuple[Place, str | Callable[[View], str], Writer]] = [
    ("answer", "Summary", answer.section),
    ("replay", replay.title, replay.section),
    ("effects", effects.title, effects.section),
    ("changes", changes.title, changes.section),
    ("models", "Models compared", leaderboard.section),
    ("throws", "Throws and results", throws.section),
    ("positions", "Position bias", positions.section),
    ("attributes", "Effects by kind of item", trails_attributes.section),
    ("trails", "Reasoning trails", trails.section),
    ("review", "Design review", review.section),
    ("protocol", "How the trials were collected", protocol.section),
    ("methods", "Methods", methods.section),
    ("diagnostics", "Diagnostics", diagnostics.section),
    ("provenance", "Provenance", provenance.section),
]
