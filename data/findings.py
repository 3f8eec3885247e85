"""What a check saw, which numbers that touches, what follows for them, and what to do.

The file that can see a thing declares it once, as a `FindingKind`, and calls that with the numbers:

    CODE = FindingKind(
        "special-value",
        "withhold",
        "{n:#score} {n:is/are} {code}, and the rest run from {low} to {high}.",
        readings={"If it means no score": "--missing {outcome}={code}"},
    )
    finding = CODE(outcome="score", n=40, code=-1, low=3, high=10)

`messages` describes the templates, and is the only code that fills them in.
"""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import polars as pl

from matchlift.data import messages
from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.rows import Row

Severity = Literal["note", "warning", "error"]
Consequence = Literal["repair", "widen", "withhold", "qualify"]

# Where these checks withhold there is no number to print, so `--accept` cannot overrule them.
NO_NUMBER = ("collinear", "separation", "lone-cluster")

_TEXTS = ("group", "check", "severity", "model", "message", "outcome", "term", "consequence")
_SCOPE = ("cells", "tables", "keys")
_TEMPLATES = ("reason", "meaning", "remedy", "readings")


@dataclass(frozen=True)
class Finding(Row):
    """One thing that a check saw.

    It touches the estimates of its `group`, `outcome`, `model` and `term` that rest on one of its
    `cells`, stand in one of its `tables` and have its other `keys`, such as a subgroup's column.
    Whichever of these is empty does not narrow it. `seen` holds the numbers, and `accepted` says
    that the user overruled its withholding. The templates travel with it, so that stored results
    can be worded anew.
    """

    TABLE = "findings"

    check: str
    severity: Severity
    reason: str
    model: str = ""
    outcome: str = ""
    term: str = ""
    _: KW_ONLY
    cells: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    keys: Mapping[str, str] = field(default_factory=dict, hash=False)
    consequence: Consequence = "qualify"
    accepted: bool = False
    seen: Mapping[str, Any] = field(default_factory=dict, hash=False)
    meaning: str = ""
    remedy: str = ""
    readings: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __hash__(self) -> int:
        return hash((self.check, self.group, self.model, self.outcome, self.term, repr(self.seen)))

    def touches(
        self,
        *,
        group: str = "",
        outcome: str = "",
        models: Collection[str] = (),
        cells: Collection[str] = (),
        term: str = "",
        table: str = "",
        keys: Mapping[str, object] | None = None,
    ) -> bool:
        """Whether it bears on an estimate.

        The estimate rests on the trials of these `models` in these `cells`; none means all of
        them, and so does an empty `group` or `outcome`. `term` is its contrast, if it has one,
        `table` the table that it stands in, and `keys` its other keys.
        """
        return (
            (not group or self.group in ("", group))
            and (not outcome or self.outcome in ("", outcome))
            and (not models or not self.model or self.model in models)
            and (not cells or not self.cells or any(cell in cells for cell in self.cells))
            and self.term in ("", term)
            and (not self.tables or table in self.tables)
            and self.keys.items() <= (keys or {}).items()
        )

    @property
    def withholds(self) -> bool:
        """Whether the numbers that it touches must not be printed."""
        return self.consequence == "withhold" and not self.accepted

    @property
    def can_be_accepted(self) -> bool:
        """Whether it withholds numbers that `--accept` would print."""
        return self.withholds and self.check not in NO_NUMBER

    @property
    def gravity(self) -> tuple[int, bool]:
        """A sort key: errors first and notes last, and within each what changes a number."""
        changes = self.consequence in ("withhold", "widen")
        return ("error", "warning", "note").index(self.severity), not changes

    @property
    def message(self) -> str:
        """The whole finding in words, for a person. No code reads it."""
        return messages.word(self).text

    def to_record(self) -> dict[str, Any]:
        """Its row of findings.csv, which is also how a lock keeps it."""
        scope = {name: getattr(self, name) for name in _SCOPE if getattr(self, name)}
        templates = {name: getattr(self, name) for name in _TEMPLATES if getattr(self, name)}
        nested = {"seen": self.seen, "scope": scope, "templates": templates}
        record = {name: getattr(self, name) for name in (*_TEXTS, "accepted")}
        return record | {
            name: json.dumps(value, ensure_ascii=False) for name, value in nested.items()
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The finding that `to_record` stored."""
        plain = {name: record[name] for name in (*_TEXTS, "accepted") if record.get(name)}
        plain.pop("message", None)
        scope: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in json.loads(record["scope"]).items()
        }
        templates = json.loads(record["templates"])
        return cls(**plain, **scope, **templates, seen=json.loads(record["seen"]))

    @classmethod
    def columns(cls) -> dict[str, pl.DataType]:
        nested = dict.fromkeys(("seen", "scope", "templates"), pl.String())
        return {**dict.fromkeys(_TEXTS, pl.String()), "accepted": pl.Boolean(), **nested}

    @classmethod
    def to_frame(cls, rows: Iterable[Self] = ()) -> pl.DataFrame:
        return pl.DataFrame([finding.to_record() for finding in rows], schema=cls.columns())

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, **constants: Any) -> list[Self]:
        return [cls.from_record(record | constants) for record in frame.iter_rows(named=True)]


@dataclass(frozen=True)
class FindingKind:
    """One thing that can be seen, declared once beside the code that sees it.

    `reason` says what was seen, in a sentence short enough to stand in a withheld number's place.
    `meaning` says what that does to the numbers, and `remedy` what to do. `readings` gives the
    flags for each way to read the data. All are templates. `tables` names the tables of estimates
    that it touches, if not all. The `severity` is by default a note for a repair, else a warning.
    """

    # The name of every check that has been declared, which is what `--accept` may name.
    CHECKS: ClassVar[set[str]] = set()

    check: str
    consequence: Consequence
    reason: str
    meaning: str = ""
    _: KW_ONLY
    remedy: str = ""
    readings: Mapping[str, str] = field(default_factory=dict, hash=False)
    severity: Severity | None = None
    tables: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.CHECKS.add(self.check)

    def __call__(
        self,
        *,
        group: str = "",
        outcome: str = "",
        model: str = "",
        term: str = "",
        cells: Iterable[str] = (),
        keys: Mapping[str, str] | None = None,
        severity: Severity | None = None,
        matters: bool = True,
        **seen: Any,
    ) -> Finding:
        """A finding that touches what is named, with the numbers `seen`, which JSON must hold.

        Where a fault is too small to matter, `matters=False` makes it a note that changes no
        number.
        """
        usual = self.severity or ("note" if self.consequence == "repair" else "warning")
        return Finding(
            self.check,
            severity or (usual if matters else "note"),
            self.reason,
            model,
            outcome,
            term,
            group=group,
            cells=tuple(cells),
            tables=self.tables,
            keys=keys or {},
            consequence=self.consequence if matters else "qualify",
            seen=_plain(seen),
            meaning=self.meaning,
            remedy=self.remedy,
            readings=self.readings,
        )


def _plain(value: Any) -> Any:
    """As it will load back from JSON. Ten digits drop the noise of sums in varying order."""
    if isinstance(value, Mapping):
        return {str(key): _plain(value[key]) for key in sorted(value)}
    if isinstance(value, set | frozenset):
        return [_plain(part) for part in sorted(value)]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(part) for part in value]
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def accepting(findings: Iterable[Finding], accept: Collection[str] | None) -> tuple[Finding, ...]:
    """The findings, of which those of the checks in `accept` withhold nothing, and record that."""
    return tuple(
        replace(finding, accepted=True)
        if finding.can_be_accepted and finding.check in (accept or ())
        else finding
        for finding in findings
    )


def refuse_unknown_checks(accept: Iterable[str] | None) -> None:
    """Raise an InputError for a name in `accept` that no imported module declares as a check."""
    for name in accept or ():
        if name not in FindingKind.CHECKS:
            known = sorted(FindingKind.CHECKS)
            hint = suggestion(name, known) or f" The checks are: {listing(known, len(known))}."
            raise InputError(f"--accept names {quoted(name)}, which is not a check.{hint}")
