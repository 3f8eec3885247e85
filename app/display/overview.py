"""What a terminal or a notebook shows of the results: a few lines, however large the study."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from matchlift.data.conclusions import sentence
from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.messages import Message, merged
from matchlift.data.numbers import NumberFormat, ascii_signs, counted, digits_for
from matchlift.data.results import Results
from matchlift.data.results.estimates import EffectRow, MeanRow
from matchlift.data.results.questions import (
    MEAN,
    POPULATION,
    RATIO_NAMES,
    SLOPE,
    CurveRow,
    DistributionRow,
    GradeRow,
    PassEffectRow,
    PassRow,
    RatioRow,
    SubgroupRow,
    TraitRow,
    WordingRow,
    pass_name,
    ratio_format,
)
from matchlift.data.results.robustness import RobustnessRow
from matchlift.data.study import ALL_MODELS
from matchlift.data.terms import headline_terms

MOST_ROWS = 24
MOST_ANSWERS = 14
MOST_TERMS = 4
MOST_FINDINGS = 8
UNTRUSTED = "Do not use these numbers: a fit failed its checks. The sampler finding says why."

type Estimate = EffectRow | MeanRow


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
    items = counted(manifest["n_items"], "item")
    text = (
        f"{counted(manifest['n_kept'], 'simulated trial' if manifest['simulated'] else 'trial')}, "
        f"{'independent' if results.study.data.independent else items}, "
        f"{counted(manifest['n_models'], 'model')}"
    )
    if dropped := manifest["n_read"] - manifest["n_kept"]:
        text += f"; {counted(dropped, 'row')} of {manifest['n_read']:,} left out"
    if manifest["n_uncollected"]:
        text += f"; {manifest['n_uncollected']:,} not collected"
    # A reply with no reasoning has no tag, which does not make it invalid.
    tags = results.study.trails.tags if results.study.trails else {}
    counts = manifest["n_invalid"].items()
    if invalid := [f"{n:,} for {name}" for name, n in counts if n and name not in tags]:
        text += f"; invalid: {listing(invalid)}"
    if labelled := [name for name, spec in results.study.outcomes.items() if spec.label]:
        text += f"; corrected by labels: {listing(labelled)}"
    return f"{text}."


def excerpt(results: Results, most_terms: int = MOST_TERMS) -> Excerpt:
    """The effects, or the means where there is no factor."""
    effects = _worth_showing(results, results.rows_of(EffectRow))
    if not effects:
        means = _worth_showing(results, results.rows_of(MeanRow))
        return _long(results, means, MeanRow, "Means, with 95% credible intervals")
    controls = ", ".join(f"{name}={level}" for name, level in results.study.factors.items())
    caption = f"Effects against {controls}, with 95% credible intervals"
    if len(results.study.factors) > 1:
        caption = (
            f"Effects against each factor's control ({controls}), with 95% credible intervals. "
            "A main effect is averaged over the other factors."
        )
    if results.study.trend:
        # A slope stands in for its factor's levels and cells.
        shown = {term.name for term in headline_terms(results.terms.values())}
        effects = [row for row in effects if row.term in shown]
        only_slopes = all(row.kind == "trend" for row in effects)
        caption = "Slopes, with 95% credible intervals" if only_slopes else caption
    caption = (
        ". ".join([caption.rstrip("."), *_definitions(results)])
        if _definitions(results)
        else caption
    )
    if len(effects) <= MOST_ROWS:
        return _long(results, effects, EffectRow, caption)
    return _wide(results, effects, caption, most_terms)


def _definitions(results: Results) -> list[str]:
    said = [
        f"{name} is {text}" for name, text in (results.study.compare or {}).items() if name != text
    ]
    for term in results.terms.values():
        if term.kind == "trend":
            dose = f"ln({term.factor})" if term.log else term.factor
            said.append(f"{term.name} is for one unit of {dose}")
    return said


def answers(results: Results) -> list[Excerpt]:
    """The further questions, over all models and for the terms that lead."""
    kinds = [row for row in results.rows_of(SubgroupRow) if not row.against]
    wordings = [row for row in results.rows_of(WordingRow) if row.template == POPULATION]
    whole = (
        {ALL_MODELS}
        if results.manifest["n_models"] > 1
        else {r.model for r in kinds} - {ALL_MODELS}
    )
    found = [
        _answers(
            results,
            "By kind of item, over all models",
            [row for row in kinds if row.model in whole],
            lambda row: f"{row.column}={row.level}",
        ),
        _answers(
            results,
            "Against the models' traits (an association among these models)",
            [row for row in results.rows_of(TraitRow) if not row.against],
            lambda row: (
                f"slope on {row.trait}" if row.level == SLOPE else f"{row.trait}={row.level}"
            ),
        ),
        _answers(
            results,
            "For wordings like these, over all models (other intervals take the wordings as fixed)",
            [row for row in wordings if row.model == ALL_MODELS],
            lambda row: counted(row.n_wordings, "wording"),
        ),
    ]
    return [each for each in (*found, *_other_forms(results)) if each.rows]


def _other_forms(results: Results) -> Iterator[Excerpt]:
    """Ratios, grades and pass rates."""
    leading = {term.name for term in headline_terms(results.terms.values())}
    # A slope has no ratio of means, so the levels that it stands for are shown.
    sided = {term.name for term in results.terms.values() if term.is_primary and term.has_sides}
    rate = NumberFormat(digits=3)
    for scale, noun in RATIO_NAMES.items():
        yield _crossed(
            results,
            f"As {'an' if scale == 'odds' else 'a'} {noun}, treated over control",
            [
                row
                for row in results.rows_of(RatioRow)
                if row.scale == scale and row.term in (leading if scale == "log" else sided)
            ],
            lambda row: (
                {"term": row.term},
                "ratio",
                _estimate(ratio_format(row), row, signed=False),
            ),
        )
    yield _crossed(
        results,
        "The share of trials at each grade",
        results.rows_of(DistributionRow),
        lambda row: ({"cell": row.cell}, f"{row.grade:g}", rate.plain(row.estimate)),
    )
    yield _crossed(
        results,
        "Effects on the share at or above each grade",
        [row for row in results.rows_of(GradeRow) if row.term in leading],
        lambda row: ({"term": row.term, "grade": f"{row.grade:g}"}, "effect", _estimate(rate, row)),
    )
    yield _crossed(
        results,
        "The chance that any (pass@k) or all (pass^k) of k repetitions pass",
        [row for row in results.rows_of(PassRow) if pass_name(row) != "pass^1"],
        lambda row: ({"cell": row.cell}, pass_name(row), rate.plain(row.estimate)),
    )
    yield _crossed(
        results,
        "Effects on those chances",
        [row for row in results.rows_of(PassEffectRow) if row.term in leading and row.k > 1],
        lambda row: ({"term": row.term, "of": pass_name(row)}, "effect", _estimate(rate, row)),
    )


def _crossed[R: RatioRow | GradeRow | PassEffectRow | DistributionRow | PassRow](
    results: Results,
    caption: str,
    rows: Sequence[R],
    place: Callable[[R], tuple[dict[str, str], str, str]],
) -> Excerpt:
    """`place` gives a row's labels, column and text. Models have lines only if they all fit."""

    def lines_of(kept: Iterable[R]) -> dict[tuple[tuple[str, str], ...], dict[str, str]]:
        lines: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}
        for row in kept:
            labels, column, text = place(row)
            some = row.model == ALL_MODELS and row.n_models < results.manifest["n_models"]
            model = f"(all {row.n_models})" if some else row.model
            labels = {"group": row.group, "outcome": row.outcome, **labels, "model": model}
            lines.setdefault(tuple(labels.items()), {})[column] = text
        return lines

    single = results.manifest["n_models"] == 1
    rows = [row for row in rows if not single or row.model != ALL_MODELS]
    if len(lines := lines_of(rows)) > MOST_ANSWERS and not single:
        lines = lines_of(row for row in rows if row.model == ALL_MODELS)
    shown = list(lines.items())[:MOST_ROWS]
    heads = list(dict.fromkeys(head for labels, _ in shown for head, text in labels if text))
    columns = list(dict.fromkeys(column for _, line in shown for column in line))
    body = [
        [*(dict(labels)[head] for head in heads), *(line.get(column, "") for column in columns)]
        for labels, line in shown
    ]
    rest = _rest(sum(len(line) for _, line in shown), len(rows), rows[0].TABLE) if rows else ""
    return Excerpt(caption, [*heads, *columns], {"": body}, len(heads), rest)


def robustness(results: Results) -> str:
    """Which conclusions hold under every analysis; empty without `robust`."""
    rows = results.rows_of(RobustnessRow)
    several = [key for key in ("outcome", "group") if len({getattr(row, key) for row in rows}) > 1]

    def name(row: RobustnessRow) -> str:
        where = ", ".join(getattr(row, key) for key in several)
        return f"{row.term} for {row.model}" + (f" ({where})" if where else "")

    return f"Other analyses (robustness.csv): {sentence(rows, name)}" if rows else ""


def _answers[R: CurveRow | SubgroupRow | TraitRow | WordingRow](
    results: Results, caption: str, rows: list[R], label: Callable[[R], str]
) -> Excerpt:
    leading = [MEAN, *(term.name for term in headline_terms(results.terms.values()))]
    rows = [row for row in rows if row.term in leading and row.outcome not in results.study.tags]
    keys = [key for key in ("group", "outcome") if len({getattr(row, key) for row in rows}) > 1]
    formats = _formats(rows)
    lines = [
        [
            *(getattr(row, key) for key in keys),
            row.term,
            label(row),
            _estimate(formats[row.outcome], row, signed=row.term != MEAN),
        ]
        for row in rows[:MOST_ANSWERS]
    ]
    rest = _rest(len(lines), len(rows), rows[0].TABLE) if rows else ""
    return Excerpt(caption, [*keys, "term", "of", "estimate"], {"": lines}, len(keys) + 2, rest)


def _worth_showing[R: Estimate](results: Results, rows: Sequence[R]) -> list[R]:
    """The mean over one model would only repeat it."""
    return [row for row in rows if row.model != ALL_MODELS or results.manifest["n_models"] != 1]


def _long[R: Estimate](results: Results, rows: list[R], kind: type[R], caption: str) -> Excerpt:
    """One line for each estimate."""
    signed = kind is EffectRow
    verdicts = any(isinstance(row, EffectRow) and row.verdict for row in rows)
    formats = _formats(rows)

    def cells(line: list[R]) -> list[str]:
        row = line[0]
        written = formats[row.outcome]
        observed = ascii_signs(written.plain(row.observed, signed=signed))
        verdict = [row.verdict] if verdicts and isinstance(row, EffectRow) else []
        return [_estimate(written, row, signed=signed), observed, *verdict]

    keys = ["term"] if signed else ["cell", "against"]
    columns, sections, shown = _arranged(results, rows, keys, cells)
    header = [*columns, "estimate", "observed", *["verdict"] * verdicts]
    return Excerpt(caption, header, sections, len(columns), _rest(shown, len(rows), kind.TABLE))


def _wide(results: Results, rows: list[EffectRow], caption: str, most_terms: int) -> Excerpt:
    """One line for each model, and a column for each of the first terms."""
    first = [row for row in rows if row.kind not in ("interaction", "cell")]
    terms = list(dict.fromkeys(row.term for row in first))[:most_terms]
    formats = _formats(rows)

    def cells(line: list[EffectRow]) -> list[str]:
        found = {row.term: _estimate(formats[row.outcome], row) for row in line}
        return [found.get(term, "") for term in terms]

    columns, sections, shown = _arranged(
        results, [row for row in first if row.term in terms], [], cells
    )
    rest = _rest(shown, len(rows), EffectRow.TABLE)
    return Excerpt(caption, [*columns, *terms], sections, len(columns), rest)


def _arranged[R: Estimate](
    results: Results, rows: list[R], keys: Sequence[str], cells: Callable[[list[R]], list[str]]
) -> tuple[list[str], dict[str, list[list[str]]], int]:
    """The columns that name a line, the lines by section, and how many estimates they show."""

    def split(by: Sequence[str]) -> list[list[R]]:
        parts: dict[tuple[str, ...], list[R]] = {}
        for row in rows:
            parts.setdefault(tuple(getattr(row, key) for key in by), []).append(row)
        return list(parts.values())

    naming = ("group", "outcome", *keys, "model")
    used = [key for key in naming if any(getattr(row, key) for row in rows)]
    above = [key for key in used if key in ("group", "outcome")]
    overall = [row for row in rows if row.model == ALL_MODELS]
    if len(split(used)) > MOST_ROWS and len(split(above)) > 1 and overall:
        rows = overall  # the models themselves would not fit
    if len(split(used)) == len(split(above)):
        above = []  # a heading over each line would only double the length
    columns = [key for key in used if key not in above]
    # The mean over models is the last line to go.
    kept = sorted(split(used), key=lambda line: line[0].model != ALL_MODELS)[:MOST_ROWS]
    lines = [line for line in split(used) if line in kept]
    sections: dict[str, list[list[str]]] = {}
    for line in lines:
        heading = ": ".join(_label(results, line[0], key) for key in above)
        labels = [_label(results, line[0], key) for key in columns]
        sections.setdefault(heading, []).append([*labels, *cells(line)])
    return columns, sections, sum(map(len, lines))


def _label(results: Results, row: Estimate, key: str) -> str:
    outcome = results.study.outcomes.get(row.outcome) if key == "outcome" else None
    change = f", change from {outcome.baseline}" if outcome and outcome.baseline else ""
    return f"{getattr(row, key)}{change}"


def _formats(
    rows: Iterable[Estimate | CurveRow | SubgroupRow | TraitRow | WordingRow],
) -> dict[str, NumberFormat]:
    """Shares stay between 0 and 1 here, as in the tables that the overview is taken from."""
    widths: dict[str, list[float]] = {}
    for row in rows:
        own = widths.setdefault(row.outcome, [])
        if row.lower is not None and row.upper is not None:
            own.append(row.upper - row.lower)
    return {
        outcome: NumberFormat(digits=max(digits_for(median(own or [0])), 1))
        for outcome, own in widths.items()
    }


def _estimate(
    written: NumberFormat,
    row: Estimate | CurveRow | SubgroupRow | TraitRow | WordingRow,
    *,
    signed: bool = True,
) -> str:
    return "no estimate" if row.estimate is None else ascii_signs(written.cell(row, signed=signed))


def _rest(shown: int, total: int, table: str) -> str:
    if shown == total:
        return ""
    return f"{shown:,} of {total:,} estimates; the {table} table has them all."


def chosen_findings(findings: Iterable[Finding]) -> tuple[list[Message], str]:
    """The gravest messages, one of each check before a second of any, and a count of the rest."""
    seen = Counter[str]()

    def rank(message: Message) -> tuple[tuple[int, bool], int]:
        seen[finding_title(message)] += 1
        return message.first.gravity, seen[finding_title(message)]

    ranked = sorted(merged(findings), key=rank)
    shown = sorted(ranked[:MOST_FINDINGS], key=lambda top: (top.first.gravity, top.first.check))
    left = Counter(f"{rest.first.check} {rest.first.severity}" for rest in ranked[MOST_FINDINGS:])
    kinds = ", ".join(counted(n, kind) for kind, n in left.items())
    return shown, f"Also in the findings table: {kinds}." if left else ""


def finding_title(message: Message) -> str:
    """`warning position-bias`."""
    return f"{message.first.severity} {message.first.check}"
