"""The outcome and the contrasts that a report leads with: the study's choice, or else a rule."""

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.results.estimates import EffectRow
from matchlift.data.terms import headline_terms
from matchlift.reports.claims import reported
from matchlift.reports.view import View

# What an author writes out comes before what follows from the design.
KINDS = ("trend", "custom", "weighted", "named", "main")
RULES = {
    "trend": "the trend that the study asks for",
    "custom": "the comparison that the study asks for",
    "weighted": "the comparison that the study asks for",
    "named": "the contrast that the study names",
    "main": "each level against its control",
}


def outcome(view: View) -> str:
    """The study's `primary_outcome`, or else its first outcome; empty if it has none."""
    named = view.study.report.primary_outcome
    if named is not None and named not in view.study.outcomes:
        known = list(view.study.outcomes)
        raise InputError(
            f"report.primary_outcome is {quoted(named)}, which is not analysed. The outcomes are: "
            f"{listing(known)}.{suggestion(named, known)}"
        )
    return named or next(iter(reported(view)), "")


def outcomes(view: View) -> list[str]:
    """The primary outcome, then the others."""
    return list(dict.fromkeys(filter(None, [outcome(view), *reported(view)])))


def by_term(view: View, outcome: str, *kinds: str) -> dict[str, list[EffectRow]]:
    """The rows of each term of these kinds that is estimated or withheld, in the report's order."""
    terms: dict[str, list[EffectRow]] = {}
    for row in view.rows(EffectRow, outcome=outcome):
        if row.kind in kinds and (row.estimate is not None or row.withheld):
            terms.setdefault(row.term, []).append(row)
    order = sorted(terms, key=lambda term: (term in view.study.contrasts, view.terms.place(term)))
    return {term: terms[term] for term in order}


def contrasts(view: View, outcome: str) -> dict[str, list[EffectRow]]:
    """The study's `primary_contrast`, or else every term of the first of `KINDS` with an estimate.

    No estimate's size has a say.
    """
    named, every = _named(view), by_term(view, outcome, *KINDS, "interaction", "cell")
    if named in every:
        return {named: every[named]}
    return next((of_kind for kind in KINDS if (of_kind := by_term(view, outcome, kind))), {})


def _named(view: View) -> str:
    """The term that `primary_contrast` names, by itself or by a level that only it has."""
    name, known = view.study.report.primary_contrast, view.results.terms
    if name is None or name in known:
        return name or ""
    mains = [term for term in known.values() if term.kind == "main"]
    matching = [term.name for term in mains if name in term.levels.values()]
    if len(matching) != 1:
        raise InputError(
            f"report.primary_contrast is {quoted(name)}, which is no term of this study. Its terms "
            f"are: {listing(known) or 'none'}.{suggestion(name, known)}"
        )
    return matching[0]


def rule(view: View) -> str:
    """How the primary outcome and contrast were chosen, for the reader."""
    spec, first = view.study.report, outcome(view)
    leads = []
    if len(reported(view)) > 1:
        why = "names as primary" if spec.primary_outcome else "lists first"
        leads.append(f"“{view.outcome(first)}”, the outcome that the study {why}")
    leading = contrasts(view, first)
    if leading and len(by_term(view, first, *KINDS)) > len(leading):
        name, rows = next(iter(leading.items()))
        chosen = f"“{view.terms.term(name)}”, which the study names as its primary contrast"
        leads.append(chosen if name == _named(view) else RULES[rows[0].kind])
    return f"The summary leads with {', and with '.join(leads)}." if leads else ""


def terms(view: View, outcome: str) -> dict[str, list[EffectRow]]:
    """The terms that figures show: of `KINDS`, with a slope standing for its factor's levels."""
    every = by_term(view, outcome, *KINDS)
    shown = {term.name for term in headline_terms(view.results.terms.values())}
    shown |= set(contrasts(view, outcome))
    return {name: rows for name, rows in every.items() if name in shown}
