"""Methods: a paragraph for a manuscript, and the models and priors that were really fitted."""

from collections.abc import Iterator, Sequence

from matchlift.data.numbers import counted, exact, series
from matchlift.data.results.estimates import EffectRow, FitRow
from matchlift.reports.claims import capital, corrected, quoted, sentences
from matchlift.reports.document import Block, Cite, Heading, Inline, Listing, Paragraph, Strong
from matchlift.reports.opening import not_real, scripted
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

MEASURING = """y, se   the mean of the items' values, and its standard error (CR2 with clusters)
G       the number of items; with clusters, 1 + Bell and McCaffrey's degrees of freedom
r, W    each one's distance from the median, and the furthest that one could lie from it
x       the share of the others that equal the commonest value, among n in all
t       the share of the others that tie with the median, and at most 2x;
        r < d = max(Σr² / Σr, W x^n) / 10 counts as 1 − (r/d)² of a tie
J       (Σr² + u W²) / (Σr + u W), with u = t^n
h       the half-width: max(T(0.975, G − 1) se, (1 − 0.025^(1/G)) J √t)
Parts on different items add their variances, with Welch's degrees of freedom.
For a CrI, J is at most the median model's, or pair's. A mean has Wilson's interval
on its effective number of trials. The mean over models leaves out one that has
under five items if another has over twice as many. Intervals stop at the ends of
the scale; an unknown end is beyond the extreme value by ten times its distance
from the third most extreme."""

POOLING = """e       (h / T(0.975, G − 1)) √(ν / (ν − 2)), with ν = max(G − 1, 4)
y       ~ Normal(θ, e)
θ       ~ Normal(centre, √((e² + spread²) / λ − e²))
λ       1 with the probability given above, and otherwise ~ Beta(1/2, 1)
B       λ e² / (e² + spread²)
ε       a joint t draw of the errors, on ν, scaled so that 95% lie within h
move    (√(1 − B) − 1) ε − B (y − centre)
k       two models' error correlation, less 3 / √(G − 3) in Fisher's z, and at least 0
A model's move goes the share max k of the way to the mean of all moves, weighted
by k and its own by max k. A draw is y + ε + move, shifted so that its mean over
models is that of y + ε: each model in proportion to its error's covariance with
their sum, or its variance if that is more. A difference between models is
its paired t interval, moved by b times the difference of the two estimates' moves,
and with h times √(1 + b² (V′ − V) / max(b² V, e²)). V and V′ are the variance of
the difference of draws before and after pooling, and b, from 0 to 1, is the slope
of the pair's error on that difference. Cell means move, by least squares, until
they differ by the effects."""


def section(view: View) -> list[Block]:
    """The paragraph, then each distinct model."""
    fitted = models(view)
    heading = [Heading("Models as fitted")] if fitted else []
    return [Paragraph(paragraph(view)), *heading, *fitted, *equations(view)]


def equations(view: View) -> list[Listing]:
    """Those of each stage that was used."""
    stages = max((row.stages or 0 for row in view.rows(FitRow)), default=0)
    return [
        Listing(MEASURING, "Measuring each contrast for each model"),
        Listing(POOLING, "Pooling each contrast over models"),
    ][:stages]


def paragraph(view: View) -> list[Inline]:
    """The design and the analysis, in the past tense and with citations."""
    said: list[Inline] = [sentences(_design(view), *_outcomes(view), _estimand(view))]
    if labelled := [quoted(view.outcome(name)) for name in corrected(view)]:
        said += [
            f" The grader's scores for {series(labelled, 8)} were corrected with trusted labels on "
            "a part of the trials, taken to be a random one, by prediction-powered inference ",
            Cite("angelopoulos2023"),
            " on each item's contrast.",
        ]
    fits = view.rows(FitRow)
    if not fits:
        return said
    said += _analysis(view, fits)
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
            "zero if wholly inside"
            + (" along with the unpooled interval" if fits[0].stages else "")
            + ", and otherwise undecided.",
        ]
    return said


def _analysis(view: View, fits: Sequence[FitRow]) -> list[Inline]:
    """Results of release 0.1.0 have no stages, and state their model under each fit."""
    tool = f"matchlift {view.manifest.get('matchlift', '')}".strip()
    measured = "t intervals over items" + (", cluster-robust" if view.study.columns.cluster else "")
    stages = {row.stages for row in fits}
    if stages == {1}:
        return [
            f" Estimates and their 95% intervals were computed by {tool} from {measured}, with a "
            "floor where items tied and, for means, as score intervals inside the scale. Nothing "
            "was pooled across models, and they are posterior intervals (CrI) under flat or "
            "nearly flat priors."
        ]
    said: list[Inline] = [f" Estimates came from Bayesian hierarchical models in {tool}."]
    if 2 in stages:
        said = [
            f" Effects were estimated in two stages by {tool}. First each contrast was measured "
            f"for each model, with {measured} and a floor where items tied. Then each contrast "
            "was pooled partially across models under a heavy-tailed prior ",
            Cite("berger1980"),
            ", leaving its mean over models unchanged ",
            Cite("datta2011"),
            ".",
        ]
    sampled = [row for row in fits if row.stages != 1]
    return [
        *said,
        " The model was written in PyMC ",
        Cite("abrilpla2023"),
        " and fitted by nutpie's No-U-Turn sampler ",
        Cite("hoffman2014"),
        f", in {_range([row.chains for row in sampled])} chains of "
        f"{_range([row.draws for row in sampled])} draws after "
        f"{_range([row.tune for row in sampled])} of warm-up. We report posterior estimates with "
        "central 95% credible intervals (CrI), beside unpooled estimates with design-based 95% "
        "confidence intervals (CI); neither is adjusted for the number of comparisons unless it is "
        "called joint. Convergence was judged by divergences, R-hat and effective sample size ",
        Cite("vehtari2021"),
        _convergence(sampled),
    ]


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
    items = f" on {counted(manifest.get('n_items', 0), 'item')}"
    said += ", as independent runs" if study.data.independent else items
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
    if view.study.data.independent:
        population = "further runs of the same prompts, each run being independent"
    if not view.study.factors:
        return f"Means refer to {population}."
    paired = " on the same items"
    if view.rows(EffectRow, paired=False):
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
        each = (quoted(name) + f" ({text})" * (name != text) for name, text in compare.items())
        yield f"We also estimated {series(each, 8)}, as the first side minus the second."
    doses = [
        "the natural logarithm of " * term.log + quoted(view.terms.factor(term.factor))
        for term in view.results.terms.values()
        if term.kind == "trend"
    ]
    if doses:
        yield (
            "A slope is that of the least-squares line through the level means, each level "
            f"weighing the same, for one unit of {' or of '.join(doses)}."
        )


def _convergence(fits: Sequence[FitRow]) -> str:
    failed = sum(row.passed is False for row in fits)
    if failed:
        return f"; {failed:,} of {counted(len(fits), 'fit')} failed these checks."
    return "; the fit passed." if len(fits) == 1 else "; every fit passed."


def models(view: View) -> list[Paragraph]:
    """What each fit assumed and why, with fits that are alike told once.

    Where groups differ, the first stands for the rest.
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
