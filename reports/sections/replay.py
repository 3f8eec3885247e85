"""What was replayed: the episodes, how they were chosen, the edits and how outcomes were read."""

from collections.abc import Iterator

from matchlift.data.numbers import counted, exact, percent, series
from matchlift.data.results.replay import (
    HOWS,
    CallRow,
    EditRow,
    EpisodesRow,
    PhraseRow,
    SelectionRow,
)
from matchlift.data.study.replay import CallOutcome, ReplaySpec
from matchlift.reports.document import (
    Block,
    Bullets,
    Code,
    Findings,
    Heading,
    Inline,
    Paragraph,
    See,
    Strong,
    Table,
    Text,
)
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

ABOUT_EPISODES = (
    *("selected-on-outcome", "recorded-replies", "reconstructed-tools"),
    *("missing-episodes", "missing-replies", "decision-in-prompt"),
)
ABOUT_EDITS = ("partial-edit", "edit-overlap", "empty-message", "unused-term")
SHOWN_PHRASES = 12
LONGEST_EDIT = 700


def title(view: View) -> str:
    """Recorded replies were not replayed."""
    spec = view.study.replay
    return "The recorded replies" if spec and spec.recorded else "What was replayed"


def section(view: View) -> list[Block]:
    """The same for every group, so it is told once."""
    view = View(view.results)
    spec, about = view.study.replay, view.rows(EpisodesRow)
    if spec is None or not about:
        return []
    return [
        Paragraph(_overview(spec, about[0])),
        *_selection(view),
        Findings(view.findings(*ABOUT_EPISODES)),
        *_edits(view),
        *_outcomes(view, spec),
    ]


def _overview(spec: ReplaySpec, about: EpisodesRow) -> Text:
    episodes = counted(about.n_episodes, "recorded episode")
    length = f"The median prompt has {about.n_chars:,} characters."
    if spec.recorded:
        return f"Nothing was replayed: the trials are the replies found in {episodes}. {length}"
    times = {1: "once", 2: "twice"}.get(about.n_repetitions or 1, f"{about.n_repetitions} times")
    cells = f" in each of {about.n_cells} cells" if (about.n_cells or 1) > 1 else ""
    return (
        f"The plan sends each model the prompts of {episodes}, {times}{cells}. {length} "
        f"The tools on offer are {series(about.tools.split(', '), 12)}. A trial is one "
        "request, and no tool call is carried out."
    )


def _selection(view: View) -> Iterator[Block]:
    if rules := view.rows(SelectionRow):
        yield Table(
            "replay-selection",
            "How many trajectories each rule kept. A trajectory gives at most one episode: the "
            "last peak of its value.",
            ["Rule", "Trajectories"],
            [[row.description, f"{row.n:,}"] for row in rules],
        )


def _edits(view: View) -> Iterator[Block]:
    if not (edits := view.rows(EditRow)):
        return
    yield Heading("The edits")
    yield Paragraph(
        [
            "Each edit is located in the recorded prompt, and a cell makes its edits together, so "
            "that none alters the text of another. ",
            See("tbl", "replay-edits"),
            " gives their sizes.",
        ]
    )
    yield Bullets([[Strong(f"{_name(view, row)}: "), _told(row.description)] for row in edits])
    yield Table(
        "replay-edits",
        "What each edit changes over all episodes (lines, or words for a substitution), and its "
        "share of a prompt's characters.",
        ["Edit", "Kind", "Episodes", "Changes", "Median share", "Largest"],
        [
            [
                _name(view, row),
                row.kind,
                f"{row.n_episodes:,}",
                f"{row.n_changes:,}",
                percent(row.share_median, 2),
                percent(row.share_max, 2),
            ]
            for row in edits
        ],
        labels=2,
    )
    if phrases := view.rows(PhraseRow):
        yield Table(
            "replay-phrases",
            "The phrases that substitution produced, the most frequent first.",
            ["As recorded", "As sent", "Times"],
            [[row.before, row.after, f"{row.n:,}"] for row in phrases],
            labels=2,
            most=SHOWN_PHRASES,
        )
    yield Findings(view.findings(*ABOUT_EDITS))


def _name(view: View, edit: EditRow) -> str:
    """The factor, with the level and the edit's number only where there are several."""
    labels, factor = view.study.report.labels, edit.factor
    edits = view.rows(EditRow, factor=factor)
    name = str(labels.factors.get(factor, factor))
    if len({row.level for row in edits}) > 1:
        name += f" = {labels.levels.get(factor, {}).get(edit.level, edit.level)}"
    several = sum(row.level == edit.level for row in edits) > 1
    return f"{name}, edit {edit.edit}" if several else name


def _told(description: str) -> str:
    if len(description) > LONGEST_EDIT:
        return description[:LONGEST_EDIT] + "… (the study file has the rest)."
    return description if description.endswith(".”") else description + "."


def _outcomes(view: View, spec: ReplaySpec) -> Iterator[Block]:
    outcomes = {name: rule for name, rule in spec.outcomes.items() if name in view.study.outcomes}
    if outcomes:
        yield Heading("How outcomes were read")
    for name, rule in outcomes.items():
        yield Paragraph(list(_rule(view, name, rule)))
        if rows := view.rows(CallRow, outcome=name):
            yield _calls(view, name, rows)


def _rule(view: View, name: str, rule: CallOutcome) -> Iterator[Inline]:
    if rule.path is None:
        yield from (f"{view.outcome(name)} is whether the reply calls ", Code(rule.tool), ".")
        return
    which = {"last": "the last call", "first": "the first call", "invalid": "a call"}[rule.several]
    yield f"{view.outcome(name)} is {'whether ' if rule.equals else ''}"
    yield from (Code(rule.path), f" in {which} to ", Code(rule.tool), " that gives it")
    yield f" is {' or '.join(rule.equals)}." if rule.equals else "."
    stays = [f"calls {tool}" for tool in rule.unchanged]
    if rule.absent == "unchanged":
        stays.append("leaves that field out")
    if rule.no_call == "unchanged":
        stays.append("makes no such call")
    if stays:
        yield f" Otherwise it keeps its starting value if the reply {' or '.join(stays)}."
    bounds = view.study.outcomes[name].bounds
    if bounds and not rule.equals:
        fate = "clipped" if rule.out_of_range == "clip" else "invalid"
        yield f" A value outside {exact(bounds[0])} to {exact(bounds[1])} is {fate}."
    if rule.several == "invalid":
        yield " Calls that disagree are invalid."
    yield " Arguments are never repaired."


def _calls(view: View, outcome: str, rows: list[CallRow]) -> Table:
    counts = {(row.model, row.how): row.n for row in rows}
    seen = {row.how for row in rows}
    hows = [*(how for how in HOWS if how in seen), *sorted(seen.difference(HOWS))]
    models = list(dict.fromkeys(row.model for row in rows))
    words = {how: HOWS.get(how, how.replace("_", " ")).capitalize() for how in hows}
    caption = f"Replies by how {view.outcome(outcome)} was read from them."
    name = view.name("replay-calls", outcome)
    if len(hows) > 5:
        long = [[view.model(row.model), words[row.how], f"{row.n:,}"] for row in rows]
        return Table(name, caption, ["Model", "Reply", "Replies"], long, labels=2)
    wide = [
        [view.model(model), *(f"{counts.get((model, how), 0):,}" for how in hows)]
        for model in models
    ]
    return Table(name, caption, ["Model", *words.values()], wide)


SECTION = Writer(title, appendix=section)
