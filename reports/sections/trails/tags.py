"""The tags: their keywords and their validation. Their rates are among the means."""

from matchlift.data.numbers import MISSING, SHARE, Interval, counted, percent, series
from matchlift.data.results.trails import TagRow, ValidationRow
from matchlift.data.study import ALL_MODELS
from matchlift.data.study.trails import Tag
from matchlift.reports.claims import quoted
from matchlift.reports.document import (
    Block,
    Bullets,
    Findings,
    Heading,
    Inline,
    Paragraph,
    See,
    Strong,
    Table,
)
from matchlift.reports.view import View


def definitions(view: View) -> list[Block]:
    """Each tag's keywords and how many trails have it."""
    spec = view.study.trails
    if spec is None or not spec.tags:
        return []
    total = {name: _totals(view.rows(TagRow, tag=name)) for name in spec.tags}
    first = next(iter(total.values()))
    opening = (
        f"Of {counted(first.n_trials, 'reply', 'replies')}, {first.n_trails:,} are valid and "
        "have reasoning. A tag marks those whose reasoning, the trail, holds one of its keywords. "
        "It shows what a model wrote, which need not be why it decided."
    )
    items: list[list[Inline]] = [
        [Strong(view.outcome(name)), f": {_marked(total[name])}. {_keywords(tag)}"]
        for name, tag in spec.tags.items()
    ]
    return [Paragraph(opening), Bullets(items)]


def validation(view: View) -> list[Block]:
    """Precision and recall, and which tags have none."""
    spec = view.study.trails
    if spec is None or not spec.tags:
        return []
    by_measure = {(row.tag, row.measure): row for row in view.rows(ValidationRow)}
    checked = {tag: row for (tag, _), row in by_measure.items()}
    unchecked = [quoted(view.outcome(tag)) for tag in spec.tags if tag not in checked]
    caveat = f"The keywords of {series(unchecked)} have not been checked against labels."
    findings = Findings(view.findings("tag-validation"))
    if not checked:
        return [Paragraph(caveat), findings]
    rows = [
        [
            view.outcome(tag),
            f"{row.yes_tagged:,} of {row.labelled_tagged:,}",
            f"{row.yes_untagged:,} of {row.labelled_untagged:,}",
            *(_rate(by_measure.get((tag, name))) for name in ("precision", "recall", "prevalence")),
        ]
        for tag, row in checked.items()
    ]
    credits = "".join(
        f" The labels for {quoted(view.outcome(tag))} are by {spec.tags[tag].labelled_by}."
        for tag in checked
        if spec.tags[tag].labelled_by
    )
    credits += "".join(
        f" For {quoted(view.outcome(tag))}, {row.n_model_labelled:,} trails are model-labelled."
        for tag, row in checked.items()
        if row.n_model_labelled
    )
    text: list[Inline] = [
        "Random samples of tagged and of untagged trails were labelled on a sheet that shows "
        "neither tag, model nor cell (",
        See("tbl", "validation"),
        "). Precision is the share of tagged trails that have the reasoning, and recall the share "
        "of trails with the reasoning that are tagged. Recall and prevalence scale each sample up "
        f"to the trails that it was drawn from.{credits} {caveat if unchecked else ''}",
    ]
    header = ["Tag", "Tagged: yes", "Untagged: yes", "Precision", "Recall", "Prevalence"]
    caption = "Keywords against labels: observed percentages with 95% credible intervals."
    return [
        Heading("Do the keywords find the reasoning?"),
        Paragraph(text),
        Table("validation", caption, header, rows),
        findings,
    ]


def _totals(rows: list[TagRow]) -> TagRow:
    """Over all models and cells."""
    return TagRow(
        tag="",
        model=ALL_MODELS,
        cell="",
        n_trials=sum(row.n_trials for row in rows),
        n_trails=sum(row.n_trails for row in rows),
        n_tagged=sum(row.n_tagged for row in rows),
    )


def _marked(row: TagRow) -> str:
    share = f" ({percent(row.n_tagged / row.n_trails)})" if row.n_trails else ""
    return f"{row.n_tagged:,} of {counted(row.n_trails, 'trail')}{share}"


def _keywords(tag: Tag) -> str:
    lists = (("Word stems", tag.stems), ("Phrases", tag.phrases), ("Not counted", tag.exclude))
    return " ".join(
        f"{title}: {series(map(quoted, words), 20)}." for title, words in lists if words
    )


def _rate(row: ValidationRow | None) -> str:
    return (
        SHARE.cell(Interval(row.observed, row.lower, row.upper), signed=False) if row else MISSING
    )
