"""The answer, in sentences made from the numbers, each with what weakens it."""

from collections.abc import Sequence

from matchlift.data.numbers import counted, series
from matchlift.data.results.estimates import EffectRow, LeaderboardRow, MeanRow
from matchlift.data.study import COMPOSITE
from matchlift.reports import claims
from matchlift.reports.blocks.headings import titled, within
from matchlift.reports.claims import Tally, by_term, overall, own, quoted, sentences, with_interval
from matchlift.reports.document import Block, Bullets, Paragraph, Strong, Text
from matchlift.reports.sections import Writer, changes, models, writers
from matchlift.reports.sections.effects import interactions, means
from matchlift.reports.view import View

# Beyond this many claims about effects, they are told over levels instead of over models.
MOST_CLAIMS = 9
TOPICS = ("Interactions", "Direction", "Threshold")


def section(view: View) -> list[Block]:
    """The design in a sentence, then the claims."""
    return [Paragraph(design(view)), Bullets(statements(view))]


def design(view: View) -> str:
    """What was analysed, and how to read the numbers."""
    manifest, study = view.manifest, view.study
    sizes = [counted(len(view.models), "model")]
    if manifest.get("n_items"):
        sizes.append(counted(manifest["n_items"], "item"))
    said = f"The study has {counted(manifest.get('n_kept', 0), 'trial')} of {' on '.join(sizes)}"
    if study.columns.by:
        values = counted(len(view.groups), "value")
        said += f", analysed apart for each of {values} of {quoted(study.columns.by)}"
    shares = any(view.format(name).share for name in claims.reported(view))
    return sentences(
        said + ".",
        "Brackets hold 95% credible intervals"
        + (", and points are percentage points." if shares and study.factors else "."),
        "Each factor's effect is averaged over the other factors."
        if len(study.factors) > 1
        else "",
    )


def statements(view: View) -> list[Text]:
    """Every headline claim."""
    outcomes = claims.reported(view)
    told = {(each.group, name): _terms(each, name) for each in view.detailed() for name in outcomes}
    if sum(map(len, told.values())) > MOST_CLAIMS:
        told = {key: _without_members(view, terms) for key, terms in told.items()}
    brief = sum(map(len, told.values())) > MOST_CLAIMS
    said: list[Text] = []
    for outcome in outcomes:
        for group in view.detailed():
            said += _in_one_group(group, outcome, told[group.group, outcome], brief=brief)
        if not view.detailed():
            said += _over_groups(view, outcome)
    for scope in models.composite_scopes(view):
        if claim := models.claim(scope, COMPOSITE):
            rows = scope.rows(LeaderboardRow, outcome=COMPOSITE)
            said.append(_statement(scope, f"Leaderboard{within(scope)}", claim, rows))
    said += _unestimated(view, outcomes)
    return said + [text for writer in writers().values() for text in writer.headline(view)]


def _terms(view: View, outcome: str) -> dict[str, list[EffectRow]]:
    return by_term(view, outcome, "main", "named")


def _without_members(view: View, terms: dict[str, list[EffectRow]]) -> dict[str, list[EffectRow]]:
    """A named contrast stands for its levels."""
    named = (each for name, each in view.study.contrasts.items() if name in terms)
    members = [[(each.factor, level)] for each in named for level in each.levels]
    return {term: rows for term, rows in terms.items() if view.terms.in_term(term) not in members}


def _lead(view: View, outcome: str, topic: str) -> str:
    """The topic, after its outcome where there is more than one."""
    alone = len(claims.reported(view)) == 1
    if alone:
        return topic + within(view)
    return f"{titled(view, outcome)}, {topic.lower() if topic in TOPICS else topic}"


def _statement(view: View, lead: str, claim: str, rows: Sequence[claims.Estimate]) -> Text:
    said: list[str | Strong] = [Strong(f"{lead}."), f" {claim}"]
    if caution := claims.cautions(view, rows):
        said += [" ", Strong("Caution:"), f" {caution}."]
    return said


def _in_one_group(
    view: View, outcome: str, terms: dict[str, list[EffectRow]], *, brief: bool
) -> list[Text]:
    fmt, lead = view.format(outcome), titled(view, outcome)
    several = len(_terms(view, outcome)) > 1
    said: list[Text] = []
    if brief and len(terms) > 2:
        rows = [row for each in terms.values() for row in each]
        claim = sentences(_over_terms(view, outcome, terms), _extremes(view, rows, "term"))
        said.append(_statement(view, lead, claim, rows))
    else:
        # What moved is told first.
        for term, rows in sorted(terms.items(), key=lambda each: not claims.resolved(each[1])):
            tally = Tally(fmt, [(view.model(row.model), row) for row in own(rows)])
            claim = sentences(claims.effect_claim(view, outcome, term, tally), _mean(view, rows))
            name = _lead(view, outcome, view.terms.term(term)) if several else lead
            said.append(_statement(view, name, claim, own(rows)))
    if claim := interactions.claim(view, outcome):
        rows = view.rows(EffectRow, outcome=outcome, kind="interaction")
        said.append(_statement(view, _lead(view, outcome, "Interactions"), claim, rows))
    if not view.study.factors:
        ranked = "" if view.is_change(outcome) else models.claim(view, outcome)
        if claim := sentences(means.claim(view, outcome), ranked):
            said.append(_statement(view, lead, claim, own(view.rows(MeanRow, outcome=outcome))))
    return said + _shares(view, outcome)


def _shares(view: View, outcome: str) -> list[Text]:
    told = {
        "Direction": changes.direction(view, outcome),
        "Threshold": changes.threshold(view, outcome),
    }
    return [
        [Strong(f"{_lead(view, outcome, topic)}."), f" {claim}"]
        for topic, claim in told.items()
        if claim
    ]


def _mean(view: View, rows: Sequence[EffectRow]) -> str:
    row, n = overall(rows), len(own(rows))
    # A mean over models that move in opposite directions describes none of them.
    if row is None or {claims.ABOVE, claims.BELOW} <= set(map(claims.side, own(rows))):
        return ""
    fmt = view.format(row.outcome)
    moved = ""
    if row.control is not None and row.treated is not None:
        change = view.is_change(row.outcome)
        control, treated = (
            (fmt.difference if change else fmt.value)(mean) for mean in (row.control, row.treated)
        )
        moved = f"{treated} against {control} under the control"
    if n == 1:
        return f"The mean is {moved}." if moved else ""
    mean = f"Averaged over the {counted(n, 'model')} the difference is {with_interval(fmt, row)}"
    return f"{mean}: {moved}." if moved and claims.resolved([row]) else f"{mean}."


def _over_terms(view: View, outcome: str, terms: dict[str, list[EffectRow]]) -> str:
    rows = ((quoted(view.terms.term(term)), overall(each)) for term, each in terms.items())
    tally = Tally(view.format(outcome), [(name, row) for name, row in rows if row], "contrast")
    thing = claims.measure(view, outcome)
    start = "Averaged over models, " if len(view.models) > 1 else ""
    if moved := tally.directions("was above its control", "was below its control", ""):
        return sentences(claims.capital(f"{start}{thing} {moved}."), tally.unresolved())
    return claims.capital(f"{start}no contrast settles a direction ({tally.reach(tally.entries)}).")


def _extremes(view: View, rows: Sequence[EffectRow], column: str) -> str:
    """What means over models hide: the single estimates that lie furthest on each side."""
    single = own(rows)
    clear = claims.resolved(single)
    if not clear or len({row.model for row in single}) < 2:
        return ""
    ends = []
    for side, word in ((claims.ABOVE, "highest"), (claims.BELOW, "lowest")):
        if row := next((each for each in clear if claims.side(each) == side), None):
            where = view.group_label(row.group) if column == "group" else view.terms.term(row.term)
            value = with_interval(view.format(row.outcome), row)
            ends.append(f"the {word} is {view.model(row.model)} for {quoted(where)} ({value})")
    return (
        f"For single models, the interval excludes zero in {len(clear):,} of "
        f"{counted(len(single), 'case')}; {series(ends)}."
    )


def _over_groups(view: View, outcome: str) -> list[Text]:
    fmt, lead = view.format(outcome), view.outcome(outcome)
    terms = by_term(view, outcome, "main", "named")
    said: list[Text] = []
    for term, rows in list(terms.items())[:MOST_CLAIMS]:
        entries = [(view.group_label(row.group), row) for row in claims.of_groups(view, rows)]
        claim = claims.effect_claim(view, outcome, term, Tally(fmt, entries, "group"))
        if len(view.models) > 1:
            claim = sentences(
                claim,
                "Each group's value is the mean over its models.",
                _extremes(view, rows, "group"),
            )
        name = _lead(view, outcome, view.terms.term(term)) if len(terms) > 1 else lead
        said.append(_statement(view, name, claim, own(rows)))
    if not view.study.factors and (claim := means.claim(view, outcome)):
        said.append(_statement(view, lead, claim, own(view.rows(MeanRow, outcome=outcome))))
    return said + _shares(view, outcome)


def _unestimated(view: View, outcomes: Sequence[str]) -> list[Text]:
    """Models and groups that are absent from the claims above, lest they pass for unmoved."""
    lacking: dict[tuple[str, ...], list[str]] = {}
    rows: Sequence[EffectRow | MeanRow] = (
        own(view.rows(EffectRow)) if view.study.factors else own(view.rows(MeanRow))
    )
    for outcome in outcomes:
        have = {row.model for row in rows if row.outcome == outcome}
        if absent := tuple(view.model(name) for name in view.models if name not in have):
            lacking.setdefault(absent, []).append(quoted(view.outcome(outcome)))
    lead, why = "No estimate.", "valid trials"
    if view.study.factors:
        lead, why = "No estimate of an effect.", f"items with {why} on both sides of a comparison"
    said = [
        f" For {series(absent)}, {series(names)} {'have' if names[1:] else 'has'} too few {why}."
        for absent, names in lacking.items()
    ]
    for outcome in outcomes if len(view.groups) > 1 else ():
        have = {row.group for row in rows if row.outcome == outcome}
        if have and (
            groups := [view.group_label(each) for each in view.groups if each not in have]
        ):
            said.append(f" In {series(groups)}, {quoted(view.outcome(outcome))} has too few {why}.")
    return [[Strong(lead), *said]] if said else []


SECTION = Writer("Summary", section)
