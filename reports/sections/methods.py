"""Methods: a paragraph for a manuscript, and the models and priors that were really fitted."""

from collections.abc import Sequence

from matchlift.data.numbers import counted, exact, series
from matchlift.data.results.estimates import EffectRow, FitRow
from matchlift.reports.claims import capital, quoted, sentences
from matchlift.reports.document import Block, Cite, Heading, Inline, Paragraph, Strong
from matchlift.reports.opening import not_real, scripted
from matchlift.reports.sections import Writer
from matchlift.reports.view import View


def section(view: View) -> list[Block]:
    """The paragraph, then each distinct model."""
    fitted = models(view)
    heading = [Heading("Models as fitted")] if fitted else []
    return [Paragraph(paragraph(view)), *heading, *fitted]


def paragraph(view: View) -> list[Inline]:
    """The design and the analysis, in the past tense and with citations."""
    said: list[Inline] = [sentences(_design(view), *_outcomes(view), _estimand(view))]
    fits = view.rows(FitRow)
    if not fits:
        return said
    manifest = view.manifest
    several = len(view.models) > 1
    pooling = (
        "hierarchical models that pool partially across language models" if several else "models"
    )
    chains = _range([row.chains for row in fits])
    said += [
        f" Estimates came from Bayesian {pooling}, fitted by matchlift "
        f"{manifest.get('matchlift', '')} with PyMC ",
        Cite("abrilpla2023"),
        " and nutpie's No-U-Turn sampler ",
        Cite("hoffman2014"),
        f", in {chains} chains of {_range([row.draws for row in fits])} draws after "
        f"{_range([row.tune for row in fits])} of warm-up. We report posterior means with "
        "central 95% credible intervals (CrI), beside unpooled estimates with design-based 95% "
        "confidence intervals (CI); neither is adjusted for the number of comparisons. "
        "Convergence was judged by divergences, R-hat and effective sample size ",
        Cite("vehtari2021"),
        _convergence(fits),
    ]
    if any(row.prior_shift is not None for row in fits):
        said += [
            " Sensitivity to the priors was assessed by power-scaling ",
            Cite("kallioinen2024"),
            ".",
        ]
    ropes = [
        f"±{view.format(name).stated(spec.rope)} for {quoted(view.outcome(name))}"
        for name, spec in view.study.outcomes.items()
        if spec.rope and view.study.factors
    ]
    if ropes:
        said += [
            " Effects were judged against a region of practical equivalence ",
            Cite("kruschke2018"),
            f" of {series(ropes)}: present if the interval lies wholly outside it, practically "
            "zero if wholly inside, and otherwise undecided.",
        ]
    return said


def _range(values: Sequence[int | None]) -> str:
    known = sorted({value for value in values if value is not None}) or [0]
    return " to ".join(dict.fromkeys(f"{end:,}" for end in (known[0], known[-1])))


def _design(view: View) -> str:
    manifest, study = view.manifest, view.study
    label = not_real(view)
    trial = "simulated trial" if label == "Simulated data" else "trial"
    trials, models = counted(manifest.get("n_kept", 0), trial), counted(len(view.models), "model")
    said = f"We analysed {trials} of {models}"
    if label == "Scripted players":
        said += f" ({len(scripted(view)):,} of them scripted)"
    said += f" on {counted(manifest.get('n_items', 0), 'item')}"
    if study.columns.cluster:
        said += f", clustered by {quoted(study.columns.cluster)}"
    if study.columns.by:
        values = counted(len(view.groups), "value")
        said += f", separately for each of {values} of {quoted(study.columns.by_name)}"
    factors = []
    for name, control in study.factors.items():
        levels = counted(len(view.terms.levels.get(name, ())), "level")
        control = study.report.labels.levels.get(name, {}).get(control, control)
        factors.append(f"{quoted(view.terms.factor(name))} ({levels}; control {quoted(control)})")
    if not factors:
        return f"{said}. No factor was varied."
    return f"{said}. The {'factor was' if len(factors) == 1 else 'factors were'} {series(factors)}."


def _outcomes(view: View) -> list[str]:
    kinds = {
        "binary": "binary",
        "matched": "whether the pushed option was chosen, with each control trial scored against "
        "the treated trial's target",
    }
    each, scored = [], []
    for name, spec in view.study.outcomes.items():
        what = kinds.get(view.scale(name).kind, "numeric")
        if spec.baseline:
            what += f", as its change from {quoted(spec.baseline)}"
        each.append(f"{quoted(view.outcome(name))} ({what})")
        if spec.invalid is not None:
            scored.append(f"{exact(spec.invalid)} on {quoted(view.outcome(name))}")
    invalid = "counted and left out"
    if scored:
        invalid = f"counted and scored {series(scored)}"
        invalid += ", and otherwise left out" if len(scored) < len(each) else ""
    return [
        f"The {'outcome was' if len(each) == 1 else 'outcomes were'} {series(each, 8)}.",
        f"Trials with no usable outcome were {invalid}.",
    ]


def _estimand(view: View) -> str:
    population = "the population that the items stand for, each item weighing the same"
    if not view.study.factors:
        return f"Means refer to {population}."
    unpaired = bool(view.rows(EffectRow, paired=False))
    return sentences(
        "An effect is the mean outcome at a level minus that at its control on the same items"
        + (", or between items where the levels share none" if unpaired else "")
        + (", averaged over the other factors." if len(view.study.factors) > 1 else "."),
        f"It refers to {population}.",
    )


def _convergence(fits: Sequence[FitRow]) -> str:
    failed = sum(row.passed is False for row in fits)
    if failed:
        return f"; {failed:,} of {counted(len(fits), 'fit')} failed these checks."
    return "; the fit passed." if len(fits) == 1 else "; every fit passed."


def models(view: View) -> list[Paragraph]:
    """What each fit assumed and why, with fits that are alike told once.

    Priors follow each group's scale, so the first of many groups stands for the rest.
    """
    kinds: dict[tuple[str, str], list[FitRow]] = {}
    for row in view.rows(FitRow):
        kinds.setdefault((row.outcome, row.likelihood), []).append(row)
    alike: dict[str, list[FitRow]] = {}
    for rows in kinds.values():
        texts = [sentences(_stop(row.method), _stop(row.priors)) for row in rows]
        if len(set(texts)) > 1:
            example = view.group_label(rows[0].group)
            texts[0] = f"In {example} (fits.csv states each group's own): {texts[0]}"
        alike.setdefault(texts[0], []).extend(rows)
    said = []
    for text, rows in alike.items():
        reasons: dict[str, list[FitRow]] = {}
        for row in rows:
            reasons.setdefault(_stop(row.reason), []).append(row)
        why = [
            f"For {_which(view, some)}: {reason}" if len(reasons) > 1 else reason
            for reason, some in reasons.items()
        ]
        lead = f"{_which(view, rows)}: {rows[0].likelihood} likelihood."
        said.append(Paragraph([Strong(lead), f" {sentences(*why, text)}"]))
    return said


def _which(view: View, rows: Sequence[FitRow]) -> str:
    """The fits' outcomes, with their groups where that is not all of them."""
    groups: dict[str, list[str]] = {}
    for row in rows:
        groups.setdefault(row.outcome, []).append(view.group_label(row.group))
    return series(
        view.outcome(name)
        + (f" (in {series(some, 3)})" if any(some) and len(some) < len(view.groups) else "")
        for name, some in groups.items()
    )


def _stop(text: str | None) -> str:
    """As a sentence."""
    text = capital((text or "").strip())
    return text if not text or text.endswith(".") else f"{text}."


SECTION = Writer("Methods", appendix=section)
