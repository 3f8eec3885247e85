"""Where the numbers come from: files, rows left out, invalid trials and software."""

from collections.abc import Sequence

from matchlift.data.numbers import counted, percent, series
from matchlift.data.results.estimates import MeanRow
from matchlift.data.results.review import ValidityRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import claims
from matchlift.reports.claims import quoted
from matchlift.reports.document import Block, Bullets, Code, Inline, Paragraph, Strong, Table, Text
from matchlift.reports.opening import not_real
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

MOST_INPUTS = 6

type Counted = ValidityRow | MeanRow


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
    said: list[Inline] = [Strong("Data."), " Read from"]
    for index, each in enumerate(inputs[:MOST_INPUTS]):
        said += [
            ", " if index else " ",
            Code(each["name"]),
            " (SHA-256 ",
            Code(each["sha256"][:16]),
            "…)",
        ]
    rest = len(inputs) - MOST_INPUTS
    return [[*said, f" and {rest:,} more, listed in manifest.json." if rest > 0 else "."]]


def _rows(view: View) -> Text:
    read, kept = view.manifest.get("n_read", 0), view.manifest.get("n_kept", 0)
    said = f" {counted(read, 'row')} read, "
    if where := view.study.data.where:
        rest = f" left out {read - kept:,} and kept {kept:,}."
        return [Strong("Rows."), f"{said}of which the filter ", Code(where), rest]
    return [Strong("Rows."), said + ("all kept." if read == kept else f"{kept:,} kept.")]


def _counts(view: View, outcome: str) -> list[Counted]:
    """One row for each group, model and cell: `means` repeats a matched control cell."""
    rows: Sequence[Counted] = view.rows(ValidityRow, outcome=outcome) or view.rows(
        MeanRow, outcome=outcome
    )
    cells = {(row.group, row.model, row.cell): row for row in rows}
    return [row for row in cells.values() if row.model != ALL_MODELS]


def _totals(rows: Sequence[Counted]) -> tuple[int, int, int]:
    """Collected trials, the invalid ones among them, and those never collected."""
    return (
        sum(row.n_trials for row in rows),
        sum(row.n_invalid for row in rows),
        sum(row.n_uncollected for row in rows),
    )


def _invalid(view: View) -> list[Block]:
    """Outcomes with the same counts share a table."""
    alike: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    for outcome in claims.reported(view):
        alike.setdefault(_by_model(view, _counts(view, outcome)), []).append(outcome)
    blocks: list[Block] = []
    for body, outcomes in alike.items():
        rows = _counts(view, outcomes[0])
        names = series(quoted(view.outcome(each)) for each in outcomes)
        trials, invalid, uncollected = _totals(rows)
        some = f"{invalid:,}" if invalid else "none"
        share = f" ({percent(invalid / trials)})" if invalid else ""
        collected = counted(trials, "collected trial")
        said = f" For {names}, {some} of {collected}{share} lacked a usable outcome."
        # The counts are by cell, and a shared or carried control trial stands in several.
        if view.findings("shared-control", "carry-control"):
            again = " A control trial is counted in each place where it stands."
            said = said + again if invalid else f" For {names}, no trial lacked a usable outcome."
        if uncollected:
            said += (
                f" Another {uncollected:,} were planned and never collected; they are never scored."
            )
        blocks.append(Paragraph([Strong("Invalid trials."), said]))
        if invalid or uncollected:
            header = ["Model", "Most invalid in", "Trials", "Invalid", "Share", "Not collected"]
            kept = [index for index in range(6) if any(row[index] not in ("", "0") for row in body)]
            blocks.append(
                Table(
                    view.name("invalid", outcomes[0]),
                    f"Invalid trials for {names}; means.csv counts them for each cell.",
                    [header[index] for index in kept],
                    [[row[index] for index in kept] for row in body],
                    labels=2 if 1 in kept else 1,
                )
            )
    return blocks


def _by_model(view: View, rows: list[Counted]) -> tuple[tuple[str, ...], ...]:
    models: dict[str, dict[str, list[Counted]]] = {}
    for row in rows:
        models.setdefault(row.model, {}).setdefault(row.cell, []).append(row)
    body = []
    for model, own in models.items():
        cells = {cell: _totals(each) for cell, each in own.items()}
        trials, invalid, uncollected = map(sum, zip(*cells.values(), strict=True))
        rates = {cell: sums[1] / sums[0] for cell, sums in cells.items() if sums[0]}
        worst = ""
        if len(set(rates.values())) > 1:
            cell = max(rates, key=rates.__getitem__)
            worst = f"{view.terms.cell(cell)} ({cells[cell][1]:,} of {cells[cell][0]:,})"
        share = percent(invalid / trials if trials else None)
        body.append(
            (view.model(model), worst, f"{trials:,}", f"{invalid:,}", share, f"{uncollected:,}")
        )
    return tuple(body)


SECTION = Writer("Provenance", appendix=section)
