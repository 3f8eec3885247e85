"""Methods: a paragraph that a manuscript can take as it is, and the model that was fitted."""

from collections.abc import Iterator, Sequence

from matchlift.data.numbers import counted, exact, series
from matchlift.data.results.estimates import EffectRow, FitRow
from matchlift.reports import presenter
from matchlift.reports.claims import quoted, sentences
from matchlift.reports.document import Block, Cite, Inline, Listing, Paragraph
from matchlift.reports.opening import extent, scripted
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

POOLING = """observed[m]  ~ Normal(effect[m], error[m])      error[m] is plugged in
effect[m]    ~ Normal(centre, √((error[m]² + spread²) / precision[m] − error[m]²))
precision[m] = 1 with probability {typical:.3g}, and otherwise ~ Beta(1/2, 1)
centre       ~ Normal(0, {reach:g} × the largest effect that the outcome's range allows)
spread       ~ LogNormal(log({tenth:.3g} e + {half:.3g} max(a − e, 0)), 0.7)
e is the median of the errors, and a the mean distance of the observed effects
from their median."""


def section(view: View) -> list[Block]:
    """The paragraph, then the equations."""
    return [Paragraph(paragraph(view)), *equations(view)]


def equations(view: View) -> list[Listing]:
    """Those of the second stage, if there was one."""
    if not _sampled(view):
        return []
    spread, effect = view.study.priors.spread, view.study.priors.effect
    text = POOLING.format(
        typical=1 / (1 + 5 * spread), reach=5 * effect, tenth=spread / 10, half=spread / 2
    )
    return [Listing(text, "Pooling one contrast over the models m")]


def paragraph(view: View) -> list[Inline]:
    """The design and the analysis, in the past tense and with citations."""
    # A study of coefficients, say, that varies no factor has means only in its appendix.
    of_means = bool(view.study.factors) or not presenter.leading(view)
    estimands = [*_outcomes(view), _estimand(view)] if of_means else []
    text: list[Inline] = [sentences(_design(view), *settings(view), *estimands)]
    displays = [exhibit.display for exhibit in presenter.exhibits(view)]
    methods = {
        display.method: display
        for display in displays
        if display.method and display.section != "trails"
    }
    text += _analysis(view, of_means)
    for method, display in methods.items():
        cited = [piece for key in display.cite for piece in (" ", Cite(key))]
        text += [f" {method.removesuffix('.')}", *cited, "."]
    ropes = [
        f"±{view.format(name).stated(spec.rope)} for {quoted(view.outcome(name))}"
        for name, spec in view.study.outcomes.items()
        if spec.rope and view.study.factors
    ]
    if ropes:
        text += [
            " Effects were judged against a region of practical equivalence ",
            Cite("kruschke2018"),
            f" of {series(ropes)}: present if the interval lies wholly outside it, practically "
            "zero if it and the unpooled interval lie wholly inside, and otherwise undecided.",
        ]
    return [*text, *(f" {sentence}" for sentence in _departures(view))]


def settings(view: View) -> list[str]:
    """The formula, the statistics and the reference, in the study's own words."""
    study = view.study
    stated = {
        "The regression was {}.": study.formula,
        "The statistics were {}.": series(study.statistic or ()),
        "The reference was {}, which is left out of pooling, ranks and means over models.": series(
            map(view.model, study.reference or ())
        ),
    }
    return [sentence.format(value) for sentence, value in stated.items() if value]


def _sampled(view: View) -> list[FitRow]:
    return [row for row in view.rows(FitRow) if row.runs]


def _analysis(view: View, of_means: bool) -> list[Inline]:
    tool = f"matchlift {view.manifest.get('matchlift', '')}".strip()
    sampled, clustered = _sampled(view), bool(view.study.columns.cluster)
    measured: list[Inline] = [
        f"t intervals over {'runs' if view.study.data.independent else 'items'}"
    ]
    if clustered:
        measured = ["cluster-robust (CR2) t intervals ", Cite("bell2002")]
    joint = (
        " Intervals are 95%, and are not adjusted for the number of comparisons unless they are "
        "called joint."
    )
    if not sampled:
        if not of_means or not view.study.outcomes:
            return [f" Estimates were computed by {tool}.{joint}"]
        return [
            f" Estimates were computed by {tool}, with ",
            *measured,
            f", widened where nearly all values tied. Nothing was pooled across models.{joint}",
        ]
    return [
        f" Estimates came from {tool}, by a two-stage model. In the first stage each contrast was "
        "measured for each model, with ",
        *measured,
        ", widened where nearly all values tied. In the second, these estimates were pooled "
        "partially across models under a heavy-tailed prior ",
        Cite("berger1980"),
        ", with their first-stage errors plugged in as known and their mean over models left "
        "unchanged ",
        Cite("datta2011"),
        ". Only the centre and the spread of the second stage were sampled, in PyMC ",
        Cite("abrilpla2023"),
        " with the No-U-Turn sampler ",
        Cite("hoffman2014"),
        f" ({_range([row.chains for row in sampled])} chains of "
        f"{_range([row.draws for row in sampled])} draws after "
        f"{_range([row.tune for row in sampled])} of warm-up). Their convergence was judged by "
        "divergences, R-hat and effective sample size ",
        Cite("vehtari2021"),
        f"{_convergence(sampled)} Sensitivity to the priors was assessed by power-scaling ",
        Cite("kallioinen2024"),
        f". Rates and means are reported as observed.{joint}",
    ]


def _departures(view: View) -> Iterator[str]:
    """What the checks did to the numbers, and what the author overruled."""
    rows = [row for exhibit in presenter.exhibits(view) for row in exhibit.rows]
    if withheld := dict.fromkeys(row.withheld for row in rows if row.withheld):
        yield f"Estimates that the data could not support were withheld ({series(withheld)})."
    if any(row.widened for row in rows):
        yield (
            "Where replies were lost at different rates in the arms, intervals were widened to "
            "cover the worst case."
        )
    if accepted := dict.fromkeys(finding.check for finding in view.findings() if finding.accepted):
        yield f"Estimates are reported despite a failed check of the design ({series(accepted)})."
    if view.protocol.get("unplanned"):
        yield "Some analyses were not in the plan that was locked before the trials were collected."


def _range(values: Sequence[int | None]) -> str:
    known = sorted({value for value in values if value is not None}) or [0]
    return " to ".join(dict.fromkeys(f"{end:,}" for end in (known[0], known[-1])))


def _design(view: View) -> str:
    study, text = view.study, f"We analysed {extent(view)}"
    if scripted(view):
        text += f" ({len(scripted(view)):,} of the models were scripts)"
    if study.columns.cluster:
        text += f", clustered by {quoted(study.columns.cluster)}"
    if study.columns.by:
        values = counted(len(view.groups), "value")
        text += f", separately for each of {values} of {quoted(study.columns.by_name)}"
    factors = []
    for name, control in study.factors.items():
        levels = counted(len(view.terms.levels.get(name, ())), "level")
        control = study.report.labels.levels.get(name, {}).get(control, control)
        factors.append(f"{quoted(view.terms.factor(name))} ({levels}; control {quoted(control)})")
    if not factors:
        return f"{text}."
    return f"{text}. The {'factor was' if len(factors) == 1 else 'factors were'} {series(factors)}."


def _outcomes(view: View) -> list[str]:
    kinds = {
        "binary": "binary",
        "matched": "whether the pushed option was chosen, with each control trial scored against "
        "the treated trial's target",
    }
    if not view.study.outcomes:
        return []
    described, scored = [], []
    for name, spec in view.study.outcomes.items():
        what = kinds.get(view.scale(name).kind, "numeric")
        if spec.baseline:
            what += f", as its change from {quoted(spec.baseline)}"
        described.append(f"{quoted(view.outcome(name))} ({what})")
        if spec.invalid is not None:
            scored.append(f"{exact(spec.invalid)} on {quoted(view.outcome(name))}")
    invalid = "counted and left out"
    if scored:
        invalid = f"counted and scored {series(scored)}"
        invalid += ", and otherwise left out" if len(scored) < len(described) else ""
    return [
        f"The {'outcome was' if len(described) == 1 else 'outcomes were'} {series(described, 8)}.",
        f"Trials with no usable outcome were {invalid}.",
    ]


def _estimand(view: View) -> str:
    population = "the population that the items stand for, each item weighing the same"
    if view.study.data.independent:
        population = "further runs under the same conditions, each run being independent"
    if not view.study.outcomes:
        return ""
    if not view.study.factors:
        return f"Means refer to {population}."
    paired = " on the same items"
    if not view.rows(EffectRow, paired=True):
        paired = ", between different items"
    elif view.rows(EffectRow, paired=False):
        paired += ", or between items where the levels share none"
    return sentences(
        "An effect is the mean outcome at a level minus that at its control"
        + ("" if view.study.data.independent else paired)
        + (", averaged over the other factors." if len(view.study.factors) > 1 else "."),
        f"It refers to {population}.",
        *_asked(view),
    )


def _asked(view: View) -> Iterator[str]:
    """What changes the meaning of an effect, and the study's further contrasts."""
    if view.study.carries:
        yield "What was not tried again at a level kept its latest outcome."
    if view.findings("shared-control"):
        yield "All models were compared with one control, whose error is common to their effects."
    if compare := view.study.compare:
        names = (
            quoted(name) if name == text else f"{quoted(name)} ({text})"
            for name, text in compare.items()
        )
        yield f"We also estimated {series(names, 8)}, as the first side minus the second."


def _convergence(fits: Sequence[FitRow]) -> str:
    failed = sum(row.passed is False for row in fits)
    if failed:
        return f"; {failed:,} of {counted(len(fits), 'fit')} failed these checks."
    return "; the fit passed." if len(fits) == 1 else "; every fit passed."


SECTION = Writer("Methods", appendix=section)
