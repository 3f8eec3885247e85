"""The statistics that `--statistic` knows, and how a request for one is read."""

import math
import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.scale import Range
from matchlift.data.study import Study
from matchlift.data.study.flags import between_commas

# What a column must hold. A class may be a word. A length counts tokens, words or bytes.
type Holds = Literal["number", "yes or no", "probability", "log-likelihood", "class", "length"]

_ANY, _POSITIVE = (-math.inf, math.inf), (0, math.inf)
_SHARE, _CORRELATION = (0, 1), (-1, 1)


@dataclass(frozen=True)
class Kind:
    """What a statistic is called in a sentence, its `columns` by name, and its `limits`.

    The last `optional` columns may be left out. A distance is between a cell's distribution and a
    baseline's. One that `is_logged` is measured as its logarithm. `figure` names the plot that its
    readers expect.
    """

    title: str
    columns: dict[str, Holds]
    limits: Range = _ANY
    figure: Literal["", "distribution", "roc", "reliability"] = ""
    optional: int = 0
    is_distance: bool = False
    is_logged: bool = False

    @property
    def is_gap(self) -> bool:
        """Whether it is a sum of absolute gaps, which noise can only add to where it is truly 0."""
        return self.is_distance or self.figure == "reliability"


_CLASSES: dict[str, Holds] = {"PREDICTED": "class", "TRUE": "class"}
_NUMBERS: dict[str, Holds] = {"X": "number", "Y": "number"}
KINDS = {
    "median": Kind("median", {"X": "number"}, figure="distribution"),
    "quantile": Kind("quantile", {"X": "number"}, figure="distribution"),
    "sd": Kind("standard deviation", {"X": "number"}, _POSITIVE, "distribution"),
    "auroc": Kind("AUROC", {"SCORE": "number", "CORRECT": "yes or no"}, _SHARE, "roc"),
    "ece": Kind(
        "expected calibration error",
        {"CONFIDENCE": "probability", "CORRECT": "yes or no"},
        _SHARE,
        "reliability",
    ),
    "f1": Kind("F1 score", _CLASSES, _SHARE),
    "mcc": Kind("Matthews correlation", _CLASSES, _CORRELATION),
    "kappa": Kind("Cohen's kappa", _CLASSES, _CORRELATION),
    "pearson": Kind("Pearson correlation", _NUMBERS, _CORRELATION),
    "spearman": Kind("Spearman correlation", _NUMBERS, _CORRELATION),
    "perplexity": Kind(
        "perplexity",
        {"LOG_LIKELIHOOD": "log-likelihood", "LENGTH": "length"},
        optional=1,
        is_logged=True,
    ),
    "distance": Kind(
        "total variation distance", {"ANSWER": "class"}, _SHARE, "distribution", is_distance=True
    ),
    "wasserstein": Kind(
        "Wasserstein distance", {"ANSWER": "number"}, _POSITIVE, "distribution", is_distance=True
    ),
}


@dataclass(frozen=True)
class Statistic:
    """One request: the `function`, each of its `columns`, and a quantile's `level`."""

    name: str
    function: str
    columns: tuple[str, ...]
    level: float | None = None

    @property
    def kind(self) -> Kind:
        return KINDS[self.function]

    @property
    def arguments(self) -> list[tuple[str, Holds]]:
        """Each column, with what it must hold."""
        return list(zip(self.columns, self.kind.columns.values(), strict=False))

    @property
    def outcomes(self) -> list[str]:
        """The columns that are read, counted and checked as any outcome is."""
        return [column for column, holds in self.arguments if holds not in ("class", "length")]


def title_of(name: str, baseline: str = "", *, macro: bool = False) -> str:
    """A statistic in a sentence: `the AUROC of confidence against correct`."""
    try:
        statistic = parse_statistic(name)
    except InputError:
        return name  # a Python function's
    first, *rest = statistic.columns
    level = f"{statistic.level:g} " if statistic.level else "macro " if macro else ""
    link = {"perplexity": "per", "pearson": "with", "spearman": "with"}
    against = "".join(f" {link.get(statistic.function, 'against')} {column}" for column in rest)
    against += f" from that of {baseline}" if baseline else ""
    return f"the {level}{statistic.kind.title} of {first}{against}"


def built_in_statistics(study: Study) -> list[Statistic]:
    """The study's statistics, but for those that are Python functions."""
    return [parse_statistic(text) for text in study.statistic or () if text not in study.functions]


@cache
def parse_statistic(text: str) -> Statistic:
    """Read `auroc(confidence, correct)` or `quantile(tokens, 0.9)`."""
    call = re.fullmatch(r"(?s)\s*(\w+)\s*\((.+)\)\s*", text)
    function = (call[1] if call else text.partition("(")[0].strip()).lower()
    if function not in KINDS:
        raise InputError(
            f"--statistic {quoted(text, 200)} is none of {listing(KINDS, len(KINDS))}."
            f"{suggestion(function, KINDS)} A statistic of your own is a Python function, which "
            "must be given to matchlift.analyze each time."
        )
    kind, columns = KINDS[function], between_commas(call[2].replace("`", '"')) if call else []
    form = ", ".join(kind.columns)
    level = None
    if function == "quantile":
        form += ", 0.9"
        last = columns.pop() if columns else ""
        level = float(last) if re.fullmatch(r"0?\.\d*[1-9]\d*", last) else math.nan
    complete = len(kind.columns) - kind.optional <= len(columns) <= len(kind.columns)
    if not (complete and all(columns)) or (level and math.isnan(level)):
        raise InputError(
            f'--statistic {quoted(text, 200)} cannot be read. Write "{function}({form})", with '
            "names of columns in place of the capitals."
        )
    return Statistic(text.strip(), function, tuple(columns), level)
