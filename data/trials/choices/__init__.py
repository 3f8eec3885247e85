"""Choice, target and right answers as option identities: the same wherever they were shown."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import FindingKind
from matchlift.data.study import CORRECT, FOLLOWED, Code, Coding
from matchlift.data.trials.choices.coding import Mentions, Offer, resolve_coding
from matchlift.data.trials.choices.lists import cell_texts, fold, splitter, token
from matchlift.data.trials.columns import Rows
from matchlift.data.trials.names import TIE
from matchlift.data.values import MISSING, blank_out, labels, per_value, without_missing

_POSITIONS = {"choice": "position", "target": "target_position", "correct": "correct_positions"}
# Beyond this share, targets or right answers that are not on offer mean a misread column.
_MOST_ASTRAY = 0.1
# A common way to write that nothing was pushed, unless it is an option's label.
_NO_TARGET = "-1"
_REMEDY = "Check it against --options or --n-options, and how it counts (--coding)."

NOT_OFFERED = FindingKind(
    "options",
    "qualify",
    "Column {column:quoted} (--{role}) names an option that was not on offer in {n:#row}, such as "
    "row {row}.",
    "Those were read as empty.",
    remedy=_REMEDY,
)
NEVER_CHOSEN = FindingKind(
    "options",
    "withhold",
    "No choice (such as {chosen}) is ever among the values of {column:quoted} (such as {named}).",
    "The two columns may name the options differently, which would pass for a rate of zero.",
    remedy="Write them alike, or list the options with --options.",
)


@dataclass(frozen=True)
class _Column:
    """One role's distinct pairs of a cell and an offer; `index` points each trial at its pair."""

    text: pl.Series
    index: pl.Series
    pairs: list[tuple[list[str], Offer, int]]

    def mentions(self, role: str, shown: set[str]) -> Mentions:
        blank = _NO_TARGET if role == "target" and _NO_TARGET not in shown else None
        uses = [(name, offer, count) for names, offer, count in self.pairs for name in names]
        kept = [use for use in uses if use[0] != blank]
        return Mentions(role, self.text.name, kept, len(kept) < len(uses))


def read_choices(rows: Rows, valid: pl.Series, planned: bool) -> tuple[pl.DataFrame, Coding]:
    """The columns that the option roles give, and how each column was read."""
    roles = rows.study.columns
    names = {role: name for role in _POSITIONS if (name := getattr(roles, role))}
    if planned:
        names.pop("choice", None)
    offers, offer_index, frame = _offers(rows)
    texts = {role: cell_texts(rows.column(name, f"--{role}")) for role, name in names.items()}
    if "choice" in texts:
        texts["choice"] = blank_out(texts["choice"], ~valid)
    shown = {fold(name) for offer in offers for name in offer.options or ()}
    if not shown and "correct" in texts:
        shown = _unsplit(texts)
    columns = {
        role: _column(role, text, offers, offer_index, shown) for role, text in texts.items()
    }
    mentions = {role: column.mentions(role, shown) for role, column in columns.items()}
    placed = {role: _without_ties(column) for role, column in mentions.items()}
    coding = resolve_coding(placed, dict(rows.study.coding), roles.options is not None)
    spelling = _spellings(mentions, offers)
    style: Code = next(iter(coding.values()), "label")
    for role, column in columns.items():
        identified = _identities(role, column, coding.get(role, "label"), style, spelling)
        _check_offered(rows, role, column, identified)
        frame |= {name: identified[name].gather(column.index) for name in (role, _POSITIONS[role])}
    if "choice" in frame and "n_options" not in frame:
        _check_overlap(rows, frame, names)
    return pl.DataFrame(frame), rows.study.coding.model_copy(update=coding)


def _is_tie(name: str, offer: Offer) -> bool:
    """Whether this answer picks no option. Off a longer list of options, such a word is a slip."""
    if offer.options and (len(offer.options) > 2 or offer.position(name, "label") is not None):
        return False
    return bool(re.fullmatch(TIE, name, re.IGNORECASE))


def _without_ties(column: Mentions) -> Mentions:
    """Ties, however many, say nothing of how a column names the options."""
    uses = [use for use in column.uses if not _is_tie(*use[:2])]
    return replace(column, uses=uses or column.uses)


def _distinct(frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The distinct rows with their counts, and each row's place among them."""
    distinct = frame.group_by(frame.columns, maintain_order=True).len()
    places = distinct.drop("len").with_row_index()
    joined = frame.join(
        places, on=frame.columns, nulls_equal=True, how="left", maintain_order="left"
    )
    return distinct, joined["index"]


def _offers(rows: Rows) -> tuple[list[Offer], pl.Series, dict[str, pl.Series]]:
    roles = rows.study.columns
    if not (roles.options or roles.n_options):
        return [Offer(None, None)], pl.zeros(len(rows.index), pl.UInt32, eager=True), {}
    nothing = rows.constant(None).cast(pl.String)
    text = cell_texts(rows.column(roles.options, "--options")) if roles.options else nothing
    sizes = _sizes(rows, roles.n_options) if roles.n_options else nothing
    distinct, index = _distinct(pl.DataFrame({"text": text, "size": sizes}))
    split = splitter(distinct["text"].drop_nulls().to_list())
    offers, faults = [], []
    for cell, size, _ in distinct.iter_rows():
        options = tuple(split(cell)) if cell else ()
        offers.append(Offer(options or None, len(options) or size))
        faults.append(_fault(options, size))
    if fault := next(filter(None, faults), None):
        bad = pl.Series([other == fault for other in faults]).gather(index)
        raise InputError(
            f"column {quoted(roles.options)} (--options) {fault} in {rows.place(bad, text)}. List "
            "each option once, in the order shown: 0 2 5, or red wine|tea where labels have spaces."
        )
    columns = {"n_options": pl.Series([offer.size for offer in offers], dtype=pl.Int64)}
    if roles.options:
        lists = [offer.options and list(offer.options) for offer in offers]
        columns["options"] = pl.Series(lists, dtype=pl.List(pl.String))
    return offers, index, {name: column.gather(index) for name, column in columns.items()}


def _fault(options: tuple[str, ...], size: int | None) -> str | None:
    if len(options) > limits.OPTIONS:
        return f"lists more than {limits.OPTIONS:,} options"
    if options and size is not None and size != len(options):
        return "lists another number of options than --n-options gives"
    return None


def _sizes(rows: Rows, name: str) -> pl.Series:
    text = per_value(labels(rows.column(name, "--n-options")), without_missing)
    sizes = text.cast(pl.Int64, strict=False)
    bad = text.is_not_null() & ~sizes.is_between(1, limits.OPTIONS).fill_null(False)
    if bad.any():
        raise InputError(
            f"column {quoted(name)} (--n-options) is not a whole number from 1 to "
            f"{limits.OPTIONS:,} in {rows.place(bad, text)}. For lists of options use --options."
        )
    return sizes


def _unsplit(texts: Mapping[str, pl.Series]) -> set[str]:
    """With no list of options: the right answers that are one label, though they have spaces."""
    right = {fold(cell) for cell in texts["correct"].drop_nulls().unique()}
    single = [text for role, text in texts.items() if role != "correct"]
    named = {fold(cell) for text in single for cell in text.drop_nulls().unique()}
    whole = {
        cell
        for cell in right
        if " " in cell
        and not set(cell) & set("[|;,")
        and not all(len(part) == 1 or part.isdigit() or part in named for part in cell.split())
    }
    labelled = {cell for cell in right & named if cell == "none" or cell not in MISSING}
    return whole | {cell for cell in labelled if any(len(part) > 2 for part in cell.split())}


def _column(
    role: str, text: pl.Series, offers: list[Offer], offer_index: pl.Series, shown: set[str]
) -> _Column:
    distinct, index = _distinct(pl.DataFrame({"text": text, "offer": offer_index}))
    cells = distinct["text"].drop_nulls().unique().to_list()
    split = splitter(cells, shown) if role == "correct" else lambda cell: [token(cell)]

    def mentioned(name: str) -> bool:
        return name.casefold() not in MISSING or fold(name) in shown

    named = {cell: list(filter(mentioned, split(cell))) for cell in cells}
    pairs = [(named.get(cell, []), offers[at], count) for cell, at, count in distinct.iter_rows()]
    return _Column(text, index, pairs)


def _spellings(mentions: Mapping[str, Mentions], offers: Iterable[Offer]) -> dict[str, str]:
    """One spelling for labels that differ in case, unless one trial offers both."""
    names = {name for column in mentions.values() for name, *_ in column.uses}
    listed = {name for offer in offers for name in offer.options or ()}
    keyed = {n for role, c in mentions.items() if role != "choice" for n, *_ in c.uses}
    first: dict[str, str] = {}
    for name in (*sorted(listed), *sorted(keyed), *sorted(names)):
        first.setdefault(fold(name), name)
    return {name: first[fold(name)] for name in names}


def _identify(
    name: str, offer: Offer, code: Code, style: Code, spelling: Mapping[str, str]
) -> tuple[str, int | None] | None:
    """The option's identity and position, or None if it was not on offer."""
    position = offer.position(name, code)
    if code == "label" and offer.options is None:
        return spelling[name], None
    if position is None:
        # Beside A and B, or 1 and 2, a tie is an answer as it is beside `left` and `right`.
        return (spelling[name], None) if _is_tie(name, offer) else None
    if offer.options:
        return offer.options[position], position
    # Unlisted options are known by their position, written as the choice column writes it.
    style = code if style == "label" else style
    if style == "letter" and position < 26:
        return chr(ord("A") + position), position
    return str(position + (style == "from1")), position


def _identities(
    role: str, column: _Column, code: Code, style: Code, spelling: Mapping[str, str]
) -> pl.DataFrame:
    labelled = code == "label" and _NO_TARGET in spelling
    blank = _NO_TARGET if role == "target" and not labelled else None
    identified = [
        [_identify(name, offer, code, style, spelling) for name in names if name != blank]
        for names, offer, _ in column.pairs
    ]
    kept = [list(dict.fromkeys(filter(None, options))) for options in identified]
    identities = [[name for name, _ in options] or None for options in kept]
    positions = [[at for _, at in options if at is not None] or None for options in kept]
    frame = pl.DataFrame(
        {role: identities, _POSITIONS[role]: positions},
        schema={role: pl.List(pl.String), _POSITIONS[role]: pl.List(pl.Int64)},
    )
    if role != "correct":
        frame = frame.select(pl.all().list.first())
    return frame.with_columns(
        named=pl.Series([bool(options) for options in identified]),
        astray=pl.Series([None in options for options in identified]),
    )


def _check_offered(rows: Rows, role: str, column: _Column, identified: pl.DataFrame) -> None:
    named, astray = (identified[name].gather(column.index) for name in ("named", "astray"))
    if not astray.any():
        return
    seen = (
        f"{quoted(column.text.name)} (--{role}) names an option that was not on offer in "
        f"{rows.place(astray, column.text)}"
    )
    share = int(astray.sum()) / int(named.sum())
    if role == "choice":
        # With a status column, a model that never made a legal choice is a result.
        if share == 1 and not rows.study.columns.status:
            raise InputError(f"column {seen}, so no trial would be valid. {_REMEDY}")
    elif share > _MOST_ASTRAY:
        raise InputError(f"column {seen}. {_REMEDY}")
    else:
        rows.notice(NOT_OFFERED(column=column.text.name, role=role, **rows.first(astray)))


def _check_overlap(rows: Rows, frame: Mapping[str, pl.Series], names: Mapping[str, str]) -> None:
    """With no list of options, two spellings of one option would pass for a rate of zero."""
    chosen = set(frame["choice"].drop_nulls().unique())
    for role, outcome in (("target", FOLLOWED), ("correct", CORRECT)):
        if role not in frame:
            continue
        keys = frame[role].explode() if role == "correct" else frame[role]
        named = set(keys.drop_nulls().unique())
        if chosen and named and not chosen & named:
            finding = NEVER_CHOSEN(
                outcome=outcome,
                column=names[role],
                chosen=sorted(chosen)[:3],
                named=sorted(named)[:3],
                # One option that is pushed throughout may well never be chosen.
                matters=len(named) > 1,
            )
            rows.notice(finding)
