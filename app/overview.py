"""What a terminal or a notebook shows of the results: a few lines, however large the study."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from matchlift.data.errors import listing
from matchlift.data.results import Results
from matchlift.data.study import ALL_MODELS
from matchlift.reports.numbers import Scale, count, digits_for

MOST_ROWS = 24
MOST_TERMS = 4
MOST_FINDINGS = 8
UNTRUSTED = "Do not use these numbers: a fit failed its checks. The sampler finding says why."

type Row = Mapping[str, Any]


@dataclass(frozen=True)
class Excerpt:
    """Part of a table, as text. The columns from `first_number` on hold numbers.

    `sections` has the rows under their headings, or under an empty one.
    """

    caption: str
    header: list[str]
    sections: dict[str, list[list[str]]]
    first_number: int
    rest: str = ""

    @property
    def rows(self) -> list[list[str]]:
        return [row for rows in self.sections.values() for row in rows]


def headline(results: Results) -> str:
    """How much data there is, and how much of it could not be used."""
    manifest = results.manifest
    text = (
        f"{count(manifest['n_kept'], 'simulated trial' if manifest['simulated'] else 'trial')}, "
        f"{count(manifest['n_items'], 'item')}, "
        f"{count(manifest['n_models'], 'model')}"
    )
    if dropped := manifest["n_read"] - manifest["n_kept"]:
        text += f"; {count(dropped, 'row')} of {manifest['n_read']:,} left out"
    if manifest["n_uncollected"]:
        text += f"; {manifest['n_uncollected']:,} not collected"
    # A reply with no reasoning has no tag, which does not make it invalid.
    tags = results.study.trails.tags if results.study.trails else {}
    counts = manifest["n_invalid"].items()
    if invalid := [f"{n:,} for {name}" for name, n in counts if n and name not in tags]:
        text += f"; invalid: {listing(invalid)}"
    return f"{text}."


def excerpt(results: Results, most_terms: int = MOST_TERMS) -> Excerpt:
    """The effects, or the means where there is no factor."""
    if results.manifest["n_models"] == 1:
        own = {
            name: results.tables[name].filter(pl.col("model") != ALL_MODELS)
            for name in ("effects", "means")
        }
        results = replace(results, tables=own)
    effects = results.tables["effects"]
    if effects.is_empty():
        return _long(results, "means", "Means, with 95% credible intervals")
    controls = ", ".join(f"{name}={level}" for name, level in results.study.factors.items())
    caption = f"Effects against {controls}, with 95% credible intervals"
    if len(results.study.factors) > 1:
        caption = (
            f"Effects against each factor's control ({controls}), with 95% credible intervals. "
            "A main effect is averaged over the other factors."
        )
    if effects.height <= MOST_ROWS:
        return _long(results, "effects", caption)
    return _wide(results, caption, most_terms)


def _long(results: Results, name: str, caption: str) -> Excerpt:
    """One row for each estimate."""
    table, signed = results.tables[name], name == "effects"
    extra = ["verdict"] if signed and (table["verdict"] != "").any() else []
    scales = _scales(table)

    def cells(line: pl.DataFrame) -> list[str]:
        row = line.row(0, named=True)
        scale = scales[row["outcome"]]
        estimate = _estimate(scale, row, signed=signed)
        observed = _ascii(scale.plain(row["observed"], signed=signed))
        return [estimate, observed, *(row[column] for column in extra)]

    keys = ["term"] if signed else ["cell", "against"]
    columns, sections, shown = _arranged(results, table, keys, cells)
    header = [*columns, "estimate", "observed", *extra]
    return Excerpt(caption, header, sections, len(columns), _rest(shown, table.height, name))


def _wide(results: Results, caption: str, most_terms: int) -> Excerpt:
    """One row for each model, and a column for each of the first main or named effects."""
    table = results.tables["effects"]
    main = table.filter(pl.col("kind").is_in(["main", "named"]))
    terms = main["term"].unique(maintain_order=True).head(most_terms).to_list()
    scales = _scales(table)

    def cells(line: pl.DataFrame) -> list[str]:
        rows = line.iter_rows(named=True)
        found = {row["term"]: _estimate(scales[row["outcome"]], row) for row in rows}
        return [found.get(term, "") for term in terms]

    columns, sections, shown = _arranged(
        results, main.filter(pl.col("term").is_in(terms)), [], cells
    )
    rest = _rest(shown, table.height, "effects")
    return Excerpt(caption, [*columns, *terms], sections, len(columns), rest)


def _arranged(
    results: Results,
    table: pl.DataFrame,
    keys: Sequence[str],
    cells: Callable[[pl.DataFrame], list[str]],
) -> tuple[list[str], dict[str, list[list[str]]], int]:
    """The columns that name a line, the lines by section, and how many estimates they show."""
    used = [key for key in ("group", "outcome", *keys, "model") if (table[key] != "").any()]
    above = [key for key in used if key in ("group", "outcome")]
    overall = table.filter(model=ALL_MODELS)
    if table.n_unique(used) > MOST_ROWS and table.n_unique(above) > 1 and overall.height:
        table = overall  # the models themselves would not fit
    if table.n_unique(used) == table.n_unique(above):
        above = []  # a heading over each line would only double the length
    columns = [key for key in used if key not in above]
    lines = table.partition_by(used, maintain_order=True)[:MOST_ROWS]
    sections: dict[str, list[list[str]]] = {}
    for line in lines:
        row = line.row(0, named=True)
        heading = ": ".join(_label(results, row, key) for key in above)
        labels = [_label(results, row, key) for key in columns]
        sections.setdefault(heading, []).append([*labels, *cells(line)])
    return columns, sections, sum(line.height for line in lines)


def _label(results: Results, row: Row, key: str) -> str:
    outcome = results.study.outcomes.get(row["outcome"]) if key == "outcome" else None
    change = f", change from {outcome.baseline}" if outcome and outcome.baseline else ""
    return f"{row[key]}{change}"


def _scales(table: pl.DataFrame) -> dict[str, Scale]:
    widths = table.group_by("outcome").agg((pl.col("upper") - pl.col("lower")).median())
    return {name: Scale(digits=max(digits_for(width), 1)) for name, width in widths.iter_rows()}


def _estimate(scale: Scale, row: Row, *, signed: bool = True) -> str:
    return "no estimate" if row["estimate"] is None else _ascii(scale.cell(row, signed=signed))


def _ascii(number: str) -> str:
    """Not every terminal has a real minus sign."""
    return number.replace("−", "-").replace("–", "")


def _rest(shown: int, total: int, name: str) -> str:
    return (
        f"{shown:,} of {total:,} estimates; the {name} table has them all." if shown < total else ""
    )


def chosen_findings(findings: pl.DataFrame) -> tuple[list[Row], str]:
    """The gravest findings, one of each check before a second of any, and a count of the rest."""
    gravity = pl.col("severity").replace_strict({"error": 0, "warning": 1, "note": 2})
    turn = pl.int_range(pl.len()).over("check", "severity")
    ranked = findings.sort(gravity, turn, maintain_order=True)
    shown = ranked.head(MOST_FINDINGS).sort(gravity, "check", maintain_order=True)
    left = Counter(ranked[MOST_FINDINGS:].select("check", "severity").iter_rows())
    kinds = ", ".join(count(n, f"{check} {severity}") for (check, severity), n in left.items())
    return [*shown.iter_rows(named=True)], f"Also in the findings table: {kinds}." if left else ""


def finding_title(finding: Row) -> str:
    """`warning position-bias`, with the group where there is one."""
    group = f" [{finding['group']}]" if finding["group"] else ""
    return f"{finding['severity']} {finding['check']}{group}"
