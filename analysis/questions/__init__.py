"""Further questions: each is a set of the design's quantities, for the one estimator.

Comparisons and slopes are plain terms, in `design.contrasts`. Here are the curves behind the
slopes, and effects within subgroups of items, against models' traits and by wording; and an
outcome in other forms: as a ratio, by grade, and as pass rates.
"""

from matchlift.analysis.design import Design
from matchlift.analysis.questions.curves import curves
from matchlift.analysis.questions.grades import grades
from matchlift.analysis.questions.passes import passes
from matchlift.analysis.questions.properties import read_subgroups, read_traits
from matchlift.analysis.questions.ratios import ratios
from matchlift.analysis.questions.subgroups import subgroups
from matchlift.analysis.questions.traits import traits
from matchlift.analysis.questions.wordings import wordings
from matchlift.data.results import Part


def answer(design: Design) -> Part:
    """The tables and findings of every question that the study asks."""
    of_items, of_models = read_subgroups(design.trials), read_traits(design.trials)
    parts = []
    for one in design.groups:
        parts += [curves(one), subgroups(one, of_items), traits(one, of_models), wordings(one)]
        parts += [ratios(one), grades(one, design.trials), passes(one)]
    return Part.join(parts)
