"""What a reader must know before the first result."""

from matchlift.data.numbers import counted, series
from matchlift.data.results.estimates import FitRow
from matchlift.data.results.review import ChoiceFitRow
from matchlift.reports import presenter
from matchlift.reports.claims import capital, quoted, reported
from matchlift.reports.document import Block, Markdown, Notice, See
from matchlift.reports.view import View


def title(view: View) -> str:
    """The author's title, or one made from the design."""
    if (given := view.study.report.title) and given.strip():
        return given
    if lead := next(iter(presenter.leading(view)), None):
        return capital(lead.fill(lead.display.question or lead.display.subject))
    outcomes = series((view.outcome(name) for name in reported(view)), 3)
    if factors := series(map(view.terms.factor, view.study.factors), 3):
        return f"Effects of {factors} on {outcomes}"
    changed = all(map(view.is_change, reported(view)))
    if changed:
        return f"Change in {outcomes}"
    return f"{counted(len(view.models), 'model')} measured on {outcomes}"


def extent(view: View) -> str:
    """`1,440 trials of 5 models on 72 items`."""
    manifest, study = view.manifest, view.study
    noun = "battle" if study.pairwise else "trial"
    noun = f"simulated {noun}" if not_real(view) == "Simulated data" else noun
    text = counted(manifest.get("n_kept", 0), noun)
    if len(view.models) > 1:
        text += f" of {counted(len(view.models), 'model')}"
    if study.pairwise:
        return text
    if study.data.independent:
        return f"{text}, as independent runs"
    return f"{text} on {counted(manifest['n_items'], 'item')}" if "n_items" in manifest else text


def blocks(view: View) -> list[Block]:
    """Whether the data are real, whether the fits can be trusted, and the abstract."""
    parts: list[Block] = [*_not_real(view), *_failed(view)]
    if (abstract := view.study.report.abstract) and abstract.strip():
        parts.append(Markdown(abstract, lead="Abstract."))
    return parts


def not_real(view: View) -> str:
    """`Simulated data` or `Scripted players` where that is so."""
    if scripted(view):
        return "Scripted players"
    return "Simulated data" if view.study.data.simulated or view.manifest.get("simulated") else ""


def scripted(view: View) -> list[str]:
    """The players that are programs."""
    return list(view.protocol.get("scripted") or ())


def _not_real(view: View) -> list[Block]:
    if players := scripted(view):
        names = series(map(view.model, players), 8)
        are = "is a script" if len(players) == 1 else "are scripts"
        who = "" if set(view.models) <= set(players) else f"Here {names} {are}. "
        text = f"{who}What a script does says nothing about any language model."
    else:
        text = "These trials were simulated. They say nothing about any real language model."
    return [Notice("note", label, [text])] if (label := not_real(view)) else []


def _failed(view: View) -> list[Block]:
    failed = view.rows(FitRow, passed=False) + view.rows(ChoiceFitRow, passed=False)
    if not failed:
        return []
    outcomes = series(dict.fromkeys(quoted(view.outcome(row.outcome)) for row in failed))
    groups = series(dict.fromkeys(view.group_label(row.group) for row in failed if row.group))
    text = (
        f"{counted(len(failed), 'fit')} failed the sampler's checks even after a longer run, so "
        f"the estimates and intervals for {outcomes}{f' in {groups}' if groups else ''} should not "
        "be quoted. The unpooled values do not depend on the sampler. See "
    )
    title = "Some of these results cannot be trusted"
    return [Notice("error", title, [[text, See("sec", "diagnostics"), "."]])]
