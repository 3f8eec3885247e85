"""The failure map."""

from matchlift.data.numbers import SHARE, exact, exact_percent, probability, series
from matchlift.data.results.trails import (
    NEVER,
    NO_CHANGE,
    ONLY_PROMPTED,
    WAYS,
    FailureEvidenceRow,
    FailureRow,
)
from matchlift.reports.charts import plots
from matchlift.reports.claims import quoted
from matchlift.reports.document import Block, Bullets, Figure, Paragraph, See, Strong, Table, Text
from matchlift.reports.presenter.answers import Answer, Priority
from matchlift.reports.presenter.sentences import Statement
from matchlift.reports.view import View

_TITLES = {
    ONLY_PROMPTED: "Appears only when prompted",
    NEVER: "Does not appear even then",
    NO_CHANGE: "Appears and changes nothing",
}
_CLAUSES = {
    ONLY_PROMPTED: "appears only when prompted",
    NEVER: "stays rare even when prompted",
    NO_CHANGE: "appears without a practical change in the decision",
}


def blocks(view: View) -> list[Block]:
    """The definitions with the models that meet them, the map, and the evidence."""
    rows, spec = view.rows(FailureRow), view.study.trails
    if not rows or spec is None or spec.failure is None:
        return []
    rule, first = spec.failure, rows[0]
    tag, prompt = quoted(view.outcome(first.tag)), quoted(view.terms.term(first.term))
    fmt, outcome = view.format(first.outcome), quoted(view.outcome(first.outcome))
    rope = f"{exact((first.rope or 0) * fmt.factor)} {fmt.unit}".strip()
    low, high = exact_percent(rule.unprompted), exact_percent(rule.prompted)
    meanings = {
        ONLY_PROMPTED: f"under {low} of trails are tagged without the prompt, and {high} or more "
        "with it",
        NEVER: f"under {high} are tagged with the prompt",
        NO_CHANGE: f"{high} or more are tagged with the prompt, yet {outcome} differs by less "
        f"than {rope}, both with the prompt against without it and between tagged and untagged "
        "trails of the same item",
    }
    figure, table = _map(view, rows, rule.certainty), _evidence(view, first.outcome, tag)
    opening = (
        f"The prompt {prompt} is meant to bring out the reasoning tagged {tag}. That can fail in "
        "three ways, and a model can show the first and the third at once. The answer is yes or no "
        f"once it is {exact_percent(rule.certainty)} probable, and otherwise undecided ("
    )
    items: list[Text] = [
        [Strong(_TITLES[way]), f": {meanings[way]}. {_answers(view, rows, way)}"] for way in WAYS
    ]
    clear = [
        view.model(model)
        for model in view.models
        if [row.answer for row in rows if row.model == model] == ["no"] * len(WAYS)
    ]
    rest = f"{series(clear, 12)} {'shows' if len(clear) == 1 else 'show'} none of the three. "
    closing: Text = [
        rest if clear else "",
        See("tbl", table.name),
        " gives the rates, and the size and direction of the change.",
    ]
    return [
        Paragraph([opening, See("fig", figure.name), ")."]),
        Bullets(items),
        Paragraph(closing),
        figure,
        table,
    ]


def answers(view: View) -> list[Answer]:
    """The ways to fail that some model clearly shows."""
    rows = view.rows(FailureRow)
    clauses = [
        f"{_CLAUSES[way]} in {series(models, 4)}"
        for way in WAYS
        if (models := _models(view, rows, way, "yes"))
    ]
    if not clauses:
        return []
    tag = quoted(view.outcome(rows[0].tag))
    lead = f"Prompting for {tag} reasoning can fail."
    return [
        Answer(Priority.QUALIFYING, Statement(lead, f"That reasoning {'; it '.join(clauses)}."))
    ]


def _models(view: View, rows: list[FailureRow], way: str, answer: str) -> list[str]:
    return [view.model(row.model) for row in rows if (row.way, row.answer) == (way, answer)]


def _answers(view: View, rows: list[FailureRow], way: str) -> str:
    lines = [
        f"{answer.capitalize()} for {series(models, 12)}."
        for answer in ("yes", "undecided")
        if (models := _models(view, rows, way, answer))
    ]
    return " ".join(lines) or "No model shows this."


def _shown(value: float | None, certainty: float) -> str:
    """With a third digit where two would put an undecided answer on the threshold."""
    near = value is not None and 0 < certainty - max(value, 1 - value) < 0.005
    return f"{value:.3f}" if near else probability(value)


def _map(view: View, rows: list[FailureRow], certainty: float) -> Figure:
    tiles = [
        plots.Tile(
            view.model(row.model),
            _TITLES[row.way],
            row.probability,
            f"{row.answer} {_shown(row.probability, certainty)}",
            f"{row.answer}, probability {_shown(row.probability, certainty)} {row.reason}",
        )
        for row in rows
    ]
    reasons = dict.fromkeys(row.reason for row in rows if row.probability is None)
    blank = f" A blank is undecided: {'; or '.join(reasons)}." if reasons else ""
    return Figure(
        view.name("failure-map"),
        f"The failure map: each model's answer and probability for each way to fail.{blank}",
        plots.heatmap(view.width, tiles, "Probability", top=1),
    )


def _evidence(view: View, outcome: str, tag: str) -> Table:
    evidence = {(row.model, row.quantity): row for row in view.rows(FailureEvidenceRow)}
    fmt = view.format(outcome)
    rows = [
        [
            view.model(model),
            *(
                SHARE.cell(evidence[model, name], signed=False)
                for name in ("unprompted", "prompted")
            ),
            *(fmt.cell(evidence[model, name]) for name in ("effect", "association")),
        ]
        for model in dict.fromkeys(model for model, _ in evidence)
    ]
    unit = f", in {fmt.unit}" if fmt.unit else ""
    averaged = " All are averaged over the other factors." if len(view.study.factors) > 1 else ""
    caption = (
        f"The percentage of trails tagged {tag} without and with the prompt, and the differences "
        f"in {quoted(view.outcome(outcome))}{unit}, with 95% intervals. Tagged minus untagged "
        f"compares trails of the same item, and is an association.{averaged}"
    )
    header = ["Model", "Unprompted, %", "Prompted, %", "Prompt's effect", "Tagged − untagged"]
    return Table(view.name("failure-evidence"), caption, header, rows)
