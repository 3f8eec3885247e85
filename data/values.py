"""Read a column as labels, numbers or truth values, whether it is typed or all text."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from matchlift.data.errors import InputError, quoted

# What R, pandas, databases and spreadsheets write for a missing value.
MISSING = frozenset(
    {"na", "n/a", "nan", "-nan", "<na>", "#n/a", "null", "\\n", "none", "nil", "missing"}
    | {"-", "--", "–", "—", ".", "?"}
)
TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "faux", "falso"), 0.0),
}
# An outcome may also be written in these words.
PASSES = {
    **dict.fromkeys(("correct", "pass", "passed"), 1.0),
    **dict.fromkeys(("incorrect", "wrong", "fail", "failed"), 0.0),
}
_WIDE = dict(zip("０１２３４５６７８９．，－−＋％", "0123456789.,--+%", strict=True))
_NARROWED = str.maketrans(_WIDE)
_SPACE = " \0\t\r\n\v\f\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(%s\d{3})+(%s\d+)?$"


def per_value(column: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert each distinct value once: columns of trials are long and repeat themselves."""
    old = column.drop_nulls().unique()
    new = convert(old)
    if new.dtype == old.dtype and new.equals(old):
        return column
    if old.is_empty():
        return pl.Series(column.name, dtype=new.dtype).extend_constant(None, len(column))
    return column.replace_strict(old, new, default=None, return_dtype=new.dtype)


def blank_out(text: pl.Series, where: pl.Series) -> pl.Series:
    """Null where `where` is true."""
    if not where.any():
        return text
    return pl.select(pl.when(where).then(None).otherwise(text).alias(text.name)).to_series()


def scattered(values: pl.Series, where: pl.Series) -> pl.Series:
    """The values, in order, in the places where `where` is true; null in the others."""
    if len(values) == len(where):
        return values
    return values.gather(blank_out(where.cum_sum().cast(pl.Int64) - 1, ~where))


def trimmed(text: pl.Series) -> pl.Series:
    """Text without the space around it; null if nothing is left."""
    clean = text.str.strip_chars(_SPACE)
    return blank_out(clean, clean == "")


def as_text(column: pl.Series) -> pl.Series:
    """Any column of single values as text, NaN as null."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(
            f"column {quoted(column.name)} holds lists or records where one value is needed. "
            "Name a column with one value in each row."
        )
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    return column.cast(pl.String)


def labels(column: pl.Series) -> pl.Series:
    """Trimmed text. `007` stays `007`; a column of whole numbers loses its `.0`."""

    def clean(text: pl.Series) -> pl.Series:
        text = trimmed(text).str.normalize("NFC")
        known = without_missing(text)
        whole = known.str.contains(r"^-?\d+(\.0+)?$").all()
        return text.str.replace(r"\.0+$", "") if whole else text

    text = as_text(column)
    return text if column.dtype.is_integer() else per_value(text, clean)


def without_missing(text: pl.Series) -> pl.Series:
    """Null for `NA`, `null` and their like."""
    return blank_out(text, text.str.to_lowercase().is_in(MISSING))


def folded(text: pl.Series) -> pl.Series:
    """What is left of labels when case, spaces, kinds of hyphen and a last full stop go."""
    bare = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s\u200b\ufeff]", "")
    return bare.str.replace_all(r"[\u2010-\u2013\u2212]", "-").str.replace(r"(\w)[.,;]$", "${1}")


def decimal_mark(text: pl.Series) -> str | None:
    """The decimal mark that these values prove. `1,234` and `1.234` prove nothing."""
    digits = text.str.replace_many(_WIDE).str.strip_suffix("%").str.strip_chars(_SPACE)
    proved = []
    for mark, other in ((r"\.", ","), (",", r"\.")):
        fraction = digits.str.contains(rf"^[-+]?[\d \u00a0\u202f{other}]*{mark}\d+([eE][-+]?\d+)?$")
        could_group = digits.str.contains(_GROUPED % (mark, "$"))
        twice = digits.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({other}\d{{3}}){{2,}}$")
        if ((fraction & ~could_group) | twice).any():
            proved.append(mark[-1])
    return proved[0] if len(proved) == 1 else None


def _has_unexplained_points(digits: pl.Series) -> bool:
    """`1.125` beside `0,5` may come from another file or hand, unless `1.234,5` shows grouping."""
    return digits.str.contains(r"\.").any() and not digits.str.contains(r"\..*[.,]").any()


def parse_numbers(text: pl.Series, decimal: str | None = None) -> pl.Series:
    """Floats from trimmed text, null where it is no number. `12%` is 0.12."""
    text = text.str.replace_many(_WIDE)
    # With no comma in sight, a point is a decimal point: a workbook's numbers arrive that way.
    mark = decimal if decimal and text.str.contains(",").any() else decimal_mark(text)
    digits = text.str.strip_suffix("%").str.strip_chars(_SPACE)
    if mark == "," and not decimal and _has_unexplained_points(digits):
        mark = None
    separators = {".": r"[,' \u00a0\u202f]", ",": r"[.' \u00a0\u202f]", None: r"[' \u00a0\u202f]"}
    grouped = digits.str.contains(_GROUPED % (separators[mark], re.escape(mark or ".")))
    digits = digits.str.replace_all(separators[mark], "").zip_with(grouped, digits)
    if mark == ",":
        digits = digits.str.replace(",", ".", literal=True)
    values = digits.cast(pl.Float64, strict=False)
    return (values / 100).zip_with(text.str.ends_with("%"), values)


def parse_truths(text: pl.Series) -> pl.Series:
    """1 or 0 from `TRUE`, `yes`, `1` and their opposites; null for anything else."""
    words = TRUTHS | {"1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}
    return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Float64)


def match_level(wanted: str, levels: Sequence[str]) -> str | None:
    """The level that was meant: `0`, `0.0` and `false` are one, as are `Bluff` and `bluff`."""
    if wanted in levels:
        return wanted
    text = pl.Series([wanted.strip(), *levels])
    for keys in (folded(text), parse_numbers(text), parse_truths(text)):
        found = [level for level, key in zip(levels, keys[1:], strict=True) if key == keys[0]]
        if keys[0] is not None and len(found) == 1:
            return found[0]
    return None


def natural_key(label: str) -> tuple[int, float, list[tuple[int, str]], str]:
    """Sorts numbers by value, and `prompt2` before `prompt10`."""
    plain = label.translate(_NARROWED).removesuffix("%").rstrip(_SPACE)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", plain):
        return 0, float(plain) / (100 if label.endswith(("%", "％")) else 1), [], label
    parts = re.findall(r"([0-9]{1,18})|([^0-9]+)", label.casefold())
    return 1, 0.0, [(int(digits or -1), word) for digits, word in parts], label
