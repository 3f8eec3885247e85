"""From planned trials and what the user states to a table of precision, and what it advises."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from math import isfinite

import numpy as np
import polars as pl

from matchlift.analysis.checks import review
from matchlift.analysis.design import Design
from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.power.labels import BATCH, Labelling, simulate_labels
from matchlift.analysis.power.pilot import Pilot, read_pilot
from matchlift.analysis.power.simulation import Binary, Numeric, Size, Truth, simulate
from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.numbers import counted, exact_percent, percent, rough_difference, rough_percent
from matchlift.data.progress import Progress, silent
from matchlift.data.results.planning import ENOUGH_POWER, PowerRow
from matchlift.data.scale import Scale
from matchlift.data.study import FOLLOWED, Study
from matchlift.data.trials import Trials
from matchlift.data.trials.columns import used_columns
from matchlift.data.trials.kinds import applies

DEFAULT_EFFECT, DEFAULT_CONTROL = 0.2, 0.3
# Each simulated study with labels is a whole analysis, and takes a thousand times as long.
MOST_LABELLED_STUDIES = 200
# A variance from fewer items than this can be off by half.
FEW_ITEMS = 30
BINARY_NAMES = (FOLLOWED, "correct", "valid")


@dataclass(frozen=True)
class Question:
    """What the user states; None takes the pilot's value, or else a default."""

    outcome: str | None = None
    term: str | None = None
    effect: float | None = None
    control_rate: float | None = None
    sd: float | None = None
    items: Sequence[int] = ()
    repetitions: Sequence[int] = ()
    simulations: int = 4000
    labels: Sequence[int] = ()
    grader_error: float = 0.1


@dataclass(frozen=True)
class Precision:
    """One group's rows, with sentences on what was assumed and on what to do.

    `labelled` has a row for each number of labels, at the planned size.
    """

    rows: tuple[PowerRow, ...]
    is_share: bool
    assumed: str
    advice: str
    labelled: tuple[PowerRow, ...] = ()


def precision(
    design: Design,
    question: Question,
    pilot: Design | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
    models: int = 1,
) -> Precision | None:
    """For one group's planned trials; None if they have no effect to estimate.

    So many `models` will answer them, and share the labels.
    """
    _check(question)
    planned = design.trials
    outcome = _outcome(planned, question)
    if not outcome:
        return None
    planned, n_scored = _with_outcome(planned, outcome, planned.study)
    if not (term := _term(Design(planned), outcome, question)):
        return None
    if pilot:
        pilot = Design(_with_outcome(pilot.trials, outcome, planned.study)[0])
    seen = _pilot(pilot, outcome, term.name) if pilot else None
    scale = (pilot or design).trials.scale(outcome)
    is_share = scale.is_share or (not pilot and _looks_binary(outcome, scale, question))
    now = replace(_size(planned, term), usable=seen.usable if seen else 1.0)
    truth: Truth
    if term.has_sides and now.strata.is_integer():
        truth = _binary(question, seen) if is_share else _numeric(question, seen, scale)
    else:
        truth = _weighted(question, seen, scale, term, is_share)
    sizes = _sizes(now, question)
    simulated = simulate(
        truth,
        sizes,
        simulations=question.simulations,
        seed=planned.study.seed,
        executor=executor,
        progress=progress,
    )
    each = planned.frame.height / planned.frame["model"].n_unique() / now.items / now.repetitions
    rows = tuple(
        PowerRow(
            group=design.group,
            outcome=outcome,
            term=term.name,
            effect=truth.effect,
            items=size.items,
            repetitions=size.repetitions,
            requests=round(size.items * size.repetitions * each),
            simulations=question.simulations,
            planned=size == now,
            **asdict(found),
        )
        for size, found in zip(sizes, simulated, strict=True)
    )
    subject = f"an effect of {rough_difference(truth.effect, is_share)} of {term.name} on {outcome}"
    assumed = f"For {subject}, in one model. {_assumptions(truth, seen, now, is_share)}"
    advice = _advice(rows, now, is_share, seen)
    if not question.labels:
        if planned.study.graded_by(outcome):
            advice += (
                " This is the effect on the grader's verdicts. For the effect as labels correct "
                "it, whose interval is wider, give --labels."
            )
        return Precision(rows, is_share, assumed, advice)
    if not term.has_sides or scale.is_matched or scale.is_change:
        raise InputError(
            "--labels is for a plain difference in a graded outcome. Name one with --outcome and "
            "--term."
        )
    simulations = BATCH * -(-min(question.simulations, MOST_LABELLED_STUDIES) // BATCH)
    # The labels are drawn from all groups, and this one gets its share.
    counts = [round(count * planned.frame.height / n_scored) for count in question.labels]
    corrected = simulate_labels(
        Labelling(planned, term, truth, models, question.grader_error, now.usable),
        counts,
        simulations=simulations,
        seed=planned.study.seed,
        executor=executor,
        progress=progress,
    )
    as_planned = next(row for row in rows if row.planned)
    labelled = tuple(
        replace(as_planned, labels=count, planned=False, simulations=simulations, **asdict(result))
        for count, result in zip(question.labels, corrected, strict=True)
    )
    return Precision(rows, is_share, assumed, advice, labelled)


def _with_outcome(trials: Trials, outcome: str, study: Study) -> tuple[Trials, int]:
    """The trials whose kind of item has the study's outcome, and how many do in all groups."""
    columns = used_columns(outcome, study.outcomes[outcome]) or [outcome]
    wanted = applies(columns, study, trials.table)
    frame = trials.frame.filter(wanted.gather(trials.frame["row"]))
    return replace(trials, frame=frame), int(wanted.sum())


def _check(question: Question) -> None:
    for flag, value in (("--effect", question.effect), ("--sd", question.sd)):
        if value is not None and not isfinite(value):
            raise InputError(f"{flag} is {value}. Give a finite number.")
    if question.sd is not None and question.sd <= 0:
        raise InputError(f"--sd is {question.sd:g}. Give a number above 0.")
    if question.control_rate is not None and not 0 <= question.control_rate <= 1:
        raise InputError(f"--control-rate is {question.control_rate:g}. Give a share from 0 to 1.")
    if not 0 <= question.grader_error <= 0.5:
        raise InputError(
            f"--grader-error is {question.grader_error:g}. Give a share from 0 to 0.5."
        )
    if not 10 <= question.simulations <= 1_000_000:
        raise InputError(f"--simulations is {question.simulations}. Give 10 to 1,000,000.")


def _outcome(planned: Trials, question: Question) -> str | None:
    study = planned.study
    names = [name for name in study.outcomes if not (study.trails and name in study.trails.tags)]
    if question.outcome is not None and question.outcome not in names:
        raise InputError(
            f"The study has no outcome {quoted(question.outcome)}. It has: {listing(names)}."
            f"{suggestion(question.outcome, names)}"
        )
    graded = [name for name in names if question.labels and study.graded_by(name)]
    present = [
        name for name in (*graded, *names) if _with_outcome(planned, name, study)[0].frame.height
    ]
    return next((name for name in present if question.outcome in (None, name)), None)


def _term(design: Design, outcome: str, question: Question) -> Contrast | None:
    frame = design.trials.frame
    present = set(frame["cell"].unique())
    matched = design.trials.scale(outcome).is_matched
    treated = set(frame.drop_nulls("target")["cell"].unique()) if matched else present
    terms = {}
    for term in design.terms:
        strata = tuple(s for s in term.among(present).strata if s.treated in treated)
        if strata:
            terms[term.name] = replace(term, strata=strata)
    if question.term is not None and question.term not in terms:
        raise InputError(
            f"{quoted(question.term)} is no term of {outcome}. It has: "
            f"{listing(terms)}.{suggestion(question.term, terms)}"
        )
    return terms[question.term] if question.term else next(iter(terms.values()), None)


def _pilot(pilot: Design, outcome: str, term: str) -> Pilot:
    if outcome not in (known := pilot.trials.study.outcomes):
        raise InputError(
            f"The pilot has no outcome {quoted(outcome)}. It has: {listing(known)}. "
            "Name one that both have with --outcome."
        )
    for finding in review(pilot).findings:
        if finding.withholds and finding.touches(outcome=outcome, term=term):
            raise InputError(
                f"An analysis of the pilot would withhold its estimates, so it cannot size the "
                f"study. {finding.message} Put the setting in study.toml, or leave --pilot out."
            )
    seen = read_pilot(pilot, outcome, term)
    if seen is None:
        raise InputError(
            f"No model in the pilot has valid trials for {term} and its control on two or more of "
            "the same items. Run a larger pilot, name another effect with --term, or leave "
            "--pilot out."
        )
    return seen


def _looks_binary(name: str, scale: Scale, question: Question) -> bool:
    """Before any reply, an outcome of no stated kind is known only by its name and the flags."""
    if question.control_rate is not None:
        return True
    return name in BINARY_NAMES and question.sd is None and not scale.is_change


def _binary(question: Question, seen: Pilot | None) -> Binary:
    if question.sd is not None:
        raise InputError("--sd is for a numeric outcome. For this one give --control-rate.")
    control = question.control_rate
    if control is None:
        control = seen.control if seen else DEFAULT_CONTROL
    effect = question.effect
    if effect is None:
        effect = DEFAULT_EFFECT if control + DEFAULT_EFFECT <= 1 else -DEFAULT_EFFECT
    if abs(effect) > 1:
        raise InputError(f"--effect is {effect:g}. For a share give 0.1 to mean 10 points.")
    if question.control_rate is None and not seen and not 0 <= control + effect <= 1:
        control = (1 - effect) / 2
    if not -1e-9 <= control + effect <= 1 + 1e-9:
        raise InputError(
            f"An effect of {rough_difference(effect, True)} on a control rate of "
            f"{rough_percent(control)} leaves 0 to 100%. Give a smaller --effect, the other sign, "
            "or another --control-rate."
        )
    effect = float(np.clip(effect, -control, 1 - control))
    if not seen:
        return Binary(control, effect)
    # The pilot's variances belong to its own rates, so the latent spread is found at those.
    start, end = np.clip([seen.control, seen.control + seen.effect], 0.01, 0.99)
    fitted = Binary(start, end - start).matching(seen.between, seen.within)
    return replace(fitted, control=control, effect=effect)


def _numeric(question: Question, seen: Pilot | None, scale: Scale) -> Numeric:
    if question.control_rate is not None:
        raise InputError("--control-rate is for a binary outcome. For this one give --sd.")
    span = scale.ends[1] - scale.ends[0] if scale.ends else None
    if span and abs(question.effect or 0) > span:
        raise InputError(
            f"--effect is {question.effect:g}, and the outcome's bounds are only {span:g} apart. "
            "Give the effect on the outcome's own scale."
        )
    if seen:
        if seen.within + seen.between == 0 and question.sd is None:
            raise InputError("The pilot's contrasts never vary. Give --sd, or a larger pilot.")
        sd, effect_sd = question.sd or (seen.within / 2) ** 0.5, seen.between**0.5
    else:
        sd = question.sd or (span / 4 if span else 1.0)
        effect_sd = sd / 2
    effect = max(sd, effect_sd) / 2 if question.effect is None else question.effect
    return Numeric(effect, sd, effect_sd)


def _weighted(
    question: Question, seen: Pilot | None, scale: Scale, term: Contrast, is_share: bool
) -> Numeric:
    """For a slope, an interaction, or sides of unequal size: items' contrasts are normal."""
    if seen:
        return _numeric(replace(question, control_rate=None), seen, Scale())
    plain = replace(question, effect=None)
    simple = _binary(plain, None) if is_share else _numeric(plain, None, scale)
    between, within = simple.variances()
    # By default a slope rises as much over all its doses as a plain effect would.
    per_unit = 1 / float(np.ptp(list(term.doses.values()))) if term.doses else 1.0
    effect = simple.effect * per_unit if question.effect is None else question.effect
    return Numeric(effect, (within / 2) ** 0.5, between**0.5 * per_unit)


def _size(planned: Trials, term: Contrast) -> Size:
    frame = planned.frame.filter(pl.col("cell").is_in([s.treated for s in term.strata]))
    items = frame["item"].n_unique()
    repetitions = frame.height / frame.select("model", "item", "cell").n_unique()
    weights = defaultdict[str, float](float)
    for cell, weight in (pair for each in term.strata for pair in each.weights.items()):
        weights[cell] += weight / len(term.strata)
    # Rounded, so that a whole number of cells is known as one.
    strata = float(f"{2 / sum(w**2 for w in weights.values()):.9g}")
    return Size(items, round(repetitions), strata, items / frame["cluster"].n_unique())


def _sizes(now: Size, question: Question) -> list[Size]:
    """The grid, and always the plan and its two doublings, which the advice compares."""
    items = question.items or [max(2, now.items // 2), *(now.items * k for k in (1, 2, 4, 8))]
    repetitions = question.repetitions or [1, *(now.repetitions * k for k in (1, 2, 4))]
    pairs = {(count, times) for count in items for times in repetitions}
    pairs |= {(now.items * a, now.repetitions * b) for a, b in ((1, 1), (2, 1), (1, 2))}
    return [replace(now, items=count, repetitions=times) for count, times in sorted(pairs)]


def _assumptions(truth: Truth, seen: Pilot | None, now: Size, is_share: bool) -> str:
    between, within = truth.variances()
    if isinstance(truth, Binary):
        text = f"the control rate is {rough_percent(truth.control)}, items' effects have an SD of "
        text += f"{100 * between**0.5:.0f} points, and two repetitions differ "
        text += f"{rough_percent(within)} of the time"
    else:
        text = f"items' effects have an SD of {truth.effect_sd:.3g}, and repetitions one of "
        text += f"{truth.sd:.3g}"
    if not seen:
        text = f"Assumed, with no --pilot: {text}."
        if not is_share:
            text += " --sd sets the scale; for a binary outcome give --control-rate."
    else:
        pilot = f"{counted(seen.n_items, 'item')} and {counted(seen.n_models, 'model')}"
        text = f"From the pilot's {pilot}: {text}."
        if seen.usable < 1:
            text += f" Invalid replies leave {rough_percent(seen.usable)} of the items."
        if seen.n_items < FEW_ITEMS:
            text += " So few items give only a rough idea of the widths below."
        if not seen.repeated:
            text += " The pilot has no repetitions, so half its variance was put down to them."
    if is_share and isinstance(truth, Numeric):
        text += " The contrast is taken as normal, which flatters a small study of rare events."
    if now.cluster_size > 1:
        text += f" Clusters have {now.cluster_size:.3g} items, which share one effect."
    return text


def _advice(rows: Sequence[PowerRow], now: Size, is_share: bool, seen: Pilot | None) -> str:
    def row(more_items: int, more_repetitions: int) -> PowerRow:
        size = (now.items * more_items, now.repetitions * more_repetitions)
        return next(each for each in rows if (each.items, each.repetitions) == size)

    def gives(one: PowerRow) -> str:
        width = rough_difference(one.width, is_share).lstrip("+")
        return f"{width} wide with {percent(one.power, 0)} power"

    plan, items, repetitions = row(1, 1), row(2, 1), row(1, 2)
    # Twice the items is never worse than twice the repetitions; the question is by how much.
    close = repetitions.width <= 1.05 * items.width
    answer = "Either: repetitions do nearly as well as items." if close else "More items."
    if not (seen and seen.repeated):
        answer += " Items are never worse; a pilot with repetitions would tell by how much."
    text = (
        f"More items or more repetitions? {answer} As planned, the interval is {gives(plan)}. For "
        f"twice the requests, twice the items make it {gives(items)}, and twice the repetitions "
        f"{gives(repetitions)}."
    )
    enough = [each for each in rows if each.power >= ENOUGH_POWER]
    if plan.effect == 0:
        return f"{text} With no effect, power is the rate of false findings."
    target = exact_percent(ENOUGH_POWER)
    if not enough:
        return f"{text} No size here reaches {target} power; try more with --items."
    best = min(enough, key=lambda each: (each.requests, each.width))
    return (
        f"{text} The cheapest size here with {target} power is "
        f"{counted(best.items, 'item')} x {counted(best.repetitions, 'repetition')}."
    )
