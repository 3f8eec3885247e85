"""The design in brief, and how to read the estimates."""

from matchlift.data.numbers import counted, exact, series
from matchlift.data.results.estimates import EffectRow
from matchlift.data.trials.variables import ALL_TRIALS
from matchlift.reports import claims, presenter, primary
from matchlift.reports.blocks.callouts import messages
from matchlift.reports.claims import quoted, sentences
from matchlift.reports.document import Block, Bullets, Paragraph, See, Strong, Text
from matchlift.reports.sections import Writer, methods
from matchlift.reports.view import View

MOST_NAMED = 12


def section(view: View) -> list[Block]:
    """What was varied and measured, on whom."""
    facts: list[Text] = []
    if view.models and view.models != [ALL_TRIALS]:
        facts.append([Strong("Models."), f" {series(map(view.model, view.models), MOST_NAMED)}."])
    if not view.study.pairwise:
        facts.append([Strong("Items."), f" {_items(view)}"])
    if (task := view.study.task) and task.follow_ups:
        unit = "reply" if view.study.by_turn else "conversation"
        text = f" {task.turns} turns each, with scripted follow-ups. A trial is one {unit}."
        facts.append([Strong("Conversations."), text])
    if view.study.factors:
        facts.append([Strong("Conditions."), f" {_conditions(view)}"])
    if outcomes := primary.outcomes(view):
        facts.append(
            [Strong("Outcomes."), f" {series((_outcome(view, name) for name in outcomes), 8)}."]
        )
    led = bool(presenter.leading(view))
    guide = [] if led else [_how_to_read(view), primary.rule(view)]
    reading = sentences(*methods.settings(view), *guide)
    return [
        Bullets(facts),
        Paragraph([sentences(reading, "The methods are in") + " ", See("sec", "methods"), "."]),
    ]


def _items(view: View) -> str:
    columns = view.study.columns
    text = counted(view.manifest.get("n_items", 0), "item")
    if view.study.data.independent:
        text = f"None is held fixed: {counted(view.manifest['n_items'], 'independent run')}"
    if columns.cluster:
        text += f", in clusters by {quoted(columns.cluster)}"
    if columns.by_name:
        text += f", analysed apart for {series(map(view.group_label, view.groups))}"
    return f"{text}."


def _conditions(view: View) -> str:
    lines = []
    for factor, levels in view.terms.levels.items():
        labels = view.study.report.labels.levels.get(factor, {})
        control, *others = (quoted(labels.get(level, level)) for level in levels)
        name = quoted(view.terms.factor(factor))
        lines.append(f"The factor {name} sets {series(others, MOST_NAMED)} against {control}.")
    for name, contrast in view.study.contrasts.items():
        members = (quoted(view.terms.level(contrast.factor, level)) for level in contrast.levels)
        lines.append(f"{quoted(name)} takes {series(members)} together.")
    for name, text in (view.study.compare or {}).items():
        if view.results.terms[name].kind == "weighted":
            lines += [f"{quoted(name)} is {text}."] if name != text else []
            continue
        first, second = (quoted(view.terms.side(name, number)) for number in (0, 1))
        lines.append(f"{quoted(name)} is {first} minus {second}.")
    lines += [
        message.brief
        for message in messages(view, view.findings("shared-control", "carry-control"))
    ]
    return sentences(*lines)


def _outcome(view: View, name: str) -> str:
    spec, scale = view.study.outcomes[name], view.scale(name)
    about = []
    if spec.sql:
        about.append(spec.sql)
    elif scale.is_matched:
        about.append("whether the pushed option was chosen")
    elif scale.is_share:
        about.append("yes or no")
    elif scale.ends:
        about.append(f"from {exact(scale.ends[0])} to {exact(scale.ends[1])}")
    if spec.baseline:
        about.append(f"as its change from {quoted(spec.baseline)}")
    if name in claims.corrected(view):
        about.append("corrected by labels")
    if codes := (view.study.data.missing or {}).get(name):
        about.append(f"{series(codes)} counted as invalid")
    if spec.invalid is not None:
        about.append(f"an invalid reply scores {exact(spec.invalid)}")
    return quoted(view.outcome(name)) + (f" ({'; '.join(about)})" if about else "")


def _how_to_read(view: View) -> str:
    if not claims.estimated(view.rows(EffectRow)):
        return "" if view.study.data.independent else "Each mean weighs items equally."
    paired = ", on the same items"
    if view.rows(EffectRow, paired=False):
        paired += " unless it is marked unpaired"
    scales = [view.scale(name) for name in view.study.outcomes]
    return sentences(
        "An effect is the mean outcome at a level minus that at the control"
        + (", unpaired." if view.study.data.independent else f"{paired}."),
        "A main effect is averaged over the other factors." if len(view.study.factors) > 1 else "",
        "A lift is the effect on choosing the pushed option, with each control trial scored "
        "against the same option as the treated trial of its item."
        if any(scale.is_matched for scale in scales)
        else "",
        "Points are percentage points." if any(scale.is_share for scale in scales) else "",
        "Effects are pooled across models, so one can differ a little from the gap between the two "
        "observed means beside it; an unpooled one uses that model's trials alone. A "
        "joint interval holds for all of an outcome's effects at once, and is quoted where one is "
        "picked from many."
        if len(view.models) > 1
        else "",
        "An interval that includes zero leaves the direction open, and does not show that there "
        "is nothing to find.",
    )


SECTION = Writer("Design", body=section)
