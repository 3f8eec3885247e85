"""Where the numbers come from: files, rows left out, invalid trials and software."""

from matchlift.data.numbers import counted, percent, series
from matchlift.data.results.estimates import MeanRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import claims
from matchlift.reports.claims import quoted
from matchlift.reports.document import Block, Bullets, Code, Inline, Paragraph, Strong, Table, Text
from matchlift.reports.opening import not_real
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

MOST_INPUTS = 6


def section(view: View) -> list[Block]:
    """A list of facts, then the invalid trials."""
    manifest = view.manifest
    packages = {"matchlift": manifest.get("matchlift", ""), **manifest.get("packages", {})}
    software = ", ".join(f"{name} {release}" for name, release in packages.items())
    facts: list[Text] = [
        *_inputs(view),
        _rows(view),
        [Strong("Software."), f" {software}. The seed was {view.study.seed}."],
        [
            Strong("Files."),
            " This version's folder holds the tables, the study, the figures and their hashes; ",
            Code("matchlift verify"),
            " checks them.",
        ],
    ]
    if label := not_real(view):
        facts.insert(0, [Strong(f"{label}."), " See the note at the top of this report."])
    return [Bullets(facts), *_invalid(view)]


def _inputs(view: View) -> list[Text]:
    inputs = view.manifest.get("inputs") or []
    if not inputs:
        return []
    pieces: list[Inline] = [Strong("Data."), " Read from"]
    for index, source in enumerate(inputs[:MOST_INPUTS]):
        pieces += [
            ", " if index else " ",
            Code(source["name"]),
            " (SHA-256 ",
            Code(source["sha256"][:16]),
            "…)",
        ]
    rest = len(inputs) - MOST_INPUTS
    return [[*pieces, f" and {rest:,} more, listed in manifest.json." if rest > 0 else "."]]


def _rows(view: View) -> Text:
    read, kept = view.manifest.get("n_read", 0), view.manifest.get("n_kept", 0)
    text = f" {counted(read, 'row')} read, "
    if where := view.study.data.where:
        rest = f" left out {read - kept:,} and kept {kept:,}."
        return [Strong("Rows."), f"{text}of which the filter ", Code(where), rest]
    return [Strong("Rows."), text + ("all kept." if read == kept else f"{kept:,} kept.")]


def _invalid(view: View) -> list[Block]:
    """Outcomes with the same counts share a table."""
    alike: dict[tuple[tuple[str, int, int, int], ...], list[str]] = {}
    for outcome in claims.reported(view):
        alike.setdefault(_by_model(view, outcome), []).append(outcome)
    blocks: list[Block] = []
    for counts, outcomes in alike.items():
        names = series(quoted(view.outcome(name)) for name in outcomes)
        _, *columns = zip(*counts, strict=True) if counts else ((), (), (), ())
        trials, invalid, uncollected = map(sum, columns)
        text = f" For {names}, no trial lacked a usable outcome."
        if invalid:
            some = f"{invalid:,} of {counted(trials, 'collected trial')}"
            text = f" For {names}, {some} ({percent(invalid / trials)}) lacked a usable outcome."
            if view.findings("shared-control") or view.study.carries:
                text += " A control trial is counted in each place where it stands."
        if uncollected:
            text += f" Another {uncollected:,} were planned and never collected or scored."
        blocks.append(Paragraph([Strong("Invalid trials."), text]))
        if invalid or uncollected:
            caption = f"Invalid trials for {names}; means.csv counts them for each cell."
            body = [[view.model(model), *(f"{n:,}" for n in sums)] for model, *sums in counts]
            header = ["Model", "Trials", "Invalid", "Not collected"]
            blocks.append(Table(view.name("invalid", outcomes[0]), caption, header, body))
    return blocks


def _by_model(view: View, outcome: str) -> tuple[tuple[str, int, int, int], ...]:
    """Each model's collected trials, the invalid ones among them, and those never collected."""
    # The means repeat a matched control cell for each target.
    cells = {(r.group, r.model, r.cell): r for r in view.rows(MeanRow, outcome=outcome)}
    rows: dict[str, list[MeanRow]] = {}
    for row in cells.values():
        rows.setdefault(row.model, []).append(row)
    return tuple(
        (
            model,
            sum(row.n_trials for row in members),
            sum(row.n_invalid for row in members),
            sum(row.n_uncollected for row in members),
        )
        for model, members in rows.items()
        if model != ALL_MODELS
    )


SECTION = Writer("Provenance", appendix=section)
