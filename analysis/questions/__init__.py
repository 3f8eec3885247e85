"""Further questions: each is a set of the design's quantities, for the one estimator.

Comparisons and slopes are plain terms, in `design.contrasts`. Here are the curves behind the
slopes, and effects within subgroups of items, against models' traits and by wording.
"""

from matchlift.analysis.design import Design
from matchlift.analysis.questions.curves import curves
from matchlift.analysis.questions.properties import read_subgroups, read_traits
from matchlift.analysis.questions.subgroups import subgroups
from matchlift.analysis.questions.traits import traits
from matchlift.analysis.questions.wordings import wordings
from matchlift.data.results import Part


def answer(design: Design) -> Part:
    """The tables and findings of `trend`, `subgroup`, `trait` and `template`."""
    of_items, of_models = read_subgroups(design.trials), read_traits(design.trials)
    return Part.join(
        part
        for one in design.groups
        for part in (curves(one), subgroups(one, of_items), traits(one, of_models), wordings(one))
    )
