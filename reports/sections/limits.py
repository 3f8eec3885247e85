"""The limits of the claims: every warning not yet shown, and what no check can settle."""

from matchlift.data.numbers import counted, series
from matchlift.data.results.review import CheckRow, checks_by_state
from matchlift.data.trials.variables import ALL_TRIALS
from matchlift.reports.claims import sentences
from matchlift.reports.document import Block, Findings, Paragraph, See
from matchlift.reports.sections import Writer
from matchlift.reports.view import View


def section(view: View) -> list[Block]:
    """The scope of the estimates, the design review in a sentence, then its warnings."""
    return [Paragraph([_scope(view), *_review(view)]), Findings(view.warnings, most=2)]


def _scope(view: View) -> str:
    drawn = "drawing other items like these"
    if view.study.data.independent:
        drawn = "further runs under the same conditions, and not for other conditions"
    if view.study.pairwise:
        drawn = (
            f"other battles like these{' on other prompts' if view.study.columns.cluster else ''}"
        )
    fixed = ""
    if len(view.models) > 1:
        fixed = (
            "They take the models and the wording of the prompts as fixed, so they say nothing "
            "about other models."
        )
    elif view.models and view.models != [ALL_TRIALS]:
        fixed = "They take the model and the wording of the prompts as fixed."
    return sentences(f"The intervals allow for {drawn}.", fixed)


def _review(view: View) -> list[str | See]:
    states = checks_by_state(view.rows(CheckRow))
    if not states:
        return []
    tally = [f"{len(states.get('flagged', ())) or 'none'} flagged a problem"]
    if unsettled := len(states.get("inconclusive", ())):
        tally.append(f"{unsettled} could not tell")
    if skipped := len(states.get("skipped", ())):
        tally.append(f"{skipped} could not be run")
    total = counted(sum(map(len, states.values())), "check")
    text = f" Of {total} of the design, {series(tally)}"
    return [f"{text} (", See("sec", "review"), ")."]


SECTION = Writer("Limits", body=section)
