"""A `--pattern` for a folder, and the factors in a condition's name."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

from matchlift.data.errors import InputError, listing
from matchlift.data.readers.derived import set_columns
from matchlift.data.readers.formats import SUFFIXES
from matchlift.data.readers.pattern import match_names
from matchlift.data.study import DataSpec, Study
from matchlift.data.trials.columns import match_column, snake_case
from matchlift.proposal.guess import CONTROL_WORDS, MODEL_FAMILY, Guess, control_of

_MOST_FILES = 2000
# Those that part a name most surely come first.
_MARKS = ("/", " ", ",", "__", "--", "_", "-", ".")
_STAMP = r"[-_ ]\d{4}-?\d\d-?\d\d[-_T ]\d\d[\d_:.-]+$"
_RUN = (
    r"(?i)(r|run|rep|seed|trial|try|s)?[-_=]?\d+|\d{4}-?\d\d-?\d\d[\dT_:.-]*"
    r"|(?=.*\d)[\da-f]{6,}(-[\da-f]{4,})*"
)
_SHARD = r"(?i)(part|shard|chunk|batch|worker|rank)[-_=]?\d+"
_NEGATION = r"(^|[-_/ ])(no|non|with|without)$"
_SETTING = r"([A-Za-z][A-Za-z_]*?)[-_=]?(\d+(\.\d+)?)"


@dataclass
class _Field:
    """A part that varies, with its text in each name."""

    values: list[str]
    name: str = ""
    listed: bool = False

    def text(self) -> str:
        values = f":{'|'.join(sorted(set(self.values)))}" if self.listed else ""
        return "*" if self.name == "*" else f"{{{self.name}{values}}}"


def guess_pattern(guess: Guess, model: str | None) -> None:
    """Add the columns that the files' names hold. `model` is the table's own column for it."""
    frame = guess.frame
    if guess.study.data.pattern or "file" not in frame.columns or frame["file"].has_nulls():
        return
    files = frame["file"].unique().sort().to_list()
    if not 1 < len(files) <= _MOST_FILES or not all(map(SUFFIXES.search, files)):
        return
    for pattern, factors, wanted in _patterns(guess, files, model):
        with suppress(InputError):
            found, _ = match_names(files, Study(data=DataSpec(pattern=pattern), factors=factors))
            if len(found) < len(files) or any(
                [found[file][name] for file in files] != values for name, values in wanted.items()
            ):
                continue
            columns = {
                name: frame["file"].replace_strict({file: row[name] for file, row in found.items()})
                for name in found[files[0]]
            }
            if set(columns) - ({"model"} if model else set()):
                if "model" in columns and not model:
                    _doubt_models(guess, columns["model"].unique().sort().to_list())
                guess.options["pattern"] = pattern
                guess.replace_table(set_columns(guess.table, columns))
            return


def _doubt_models(guess: Guess, names: list[str]) -> None:
    if not any(re.search(rf"{MODEL_FAMILY}|model", name) for name in names):
        guess.doubts.append(
            f"The file names' {listing(names, 4)} are taken for models. If they are conditions or "
            "runs, rename that part of the pattern, and give --constant model=NAME."
        )


def _patterns(
    guess: Guess, files: list[str], model: str | None
) -> Iterator[tuple[str, dict[str, str], dict[str, list[str]]]]:
    """Patterns to try, each with the control and the values that it should give."""
    ends = {found[0] for file in files if (found := SUFFIXES.search(file))}
    end = ends.pop() if len(ends) == 1 else ".*"
    stems = [SUFFIXES.sub("", file) for file in files]
    # The time at which each file was written would hide how the other parts are crossed.
    bare = [re.sub(_STAMP, "", stem) for stem in stems]
    stamps = [stem.removeprefix(rest) for stem, rest in zip(stems, bare, strict=True)]
    if all(stamps) and len({stamp[:3] for stamp in stamps}) == 1 and len(set(bare)) == len(bare):
        stems, end = bare, f"{stamps[0][:3]}*{end}"
    parts = _around_model(guess, files, stems, model) or _parts(stems)
    _name(parts, guess, has_model=bool(model))
    fields = [part for part in parts if isinstance(part, _Field) and part.name != "*"]
    if len(fields) == 1 and fields[0].name == "model" and not model:
        for form, control in _beside_control(fields[0].values):
            texts = (form if part is fields[0] else _text(part) for part in parts)
            yield "".join(texts) + end, {"condition": control}, {}
    wanted = {each.name: each.values for each in fields}
    levels = sorted(set(wanted.get("condition", ())))
    known = None if combined_factors(levels) else control_of(levels)
    # Values are listed in the pattern only where the names could be split in another way.
    for listed in (None, *sorted(fields, key=lambda each: len(set(each.values)))):
        for each in fields:
            each.listed = each is listed
        yield "".join(map(_text, parts)) + end, {"condition": known} if known else {}, wanted


def _text(part: str | _Field) -> str:
    return part if isinstance(part, str) else part.text()


def _around_model(
    guess: Guess, files: list[str], stems: list[str], model: str | None
) -> list[str | _Field] | None:
    """Names split around the model's, where the table or a known family shows where that is."""
    models = None
    if model and guess.count(["file", model]) == len(files):
        inside = dict(guess.frame.select("file", model).unique().iter_rows())
        models = [(inside[file] or "").rpartition("/")[2] for file in files]
    places = []
    for stem, name in zip(stems, models or (), strict=False):
        letters = r"[\W_]?".join(map(re.escape, re.findall(r"[^\W_]", name)))
        places.append(re.search(rf"(?i)(?<![a-z\d]){letters}(?![a-z\d])", stem) if name else None)
    spans = [found.span() for found in places if found]
    if len(spans) < len(stems):
        return None
    cut = [(stem[:a], stem[a:b], stem[b:]) for stem, (a, b) in zip(stems, spans, strict=True)]
    before, names, after = map(list, zip(*cut, strict=True))
    middle = _Field(names, "model") if len(set(names)) > 1 else names[0]
    return [*_parts(before), middle, *_parts(after)]


def _parts(texts: list[str], *, begun: bool = False) -> list[str | _Field]:
    """The text that all share, and the parts that vary apart from each other.

    What is shared after a hyphen has `begun` a value, as `sim-` does in `sim-small`.
    """
    if len(set(texts)) == 1:
        return [texts[0]]
    for mark in _MARKS:
        pieces = [text.split(mark) for text in texts]
        # Values with the mark inside them leave the count from one end unbroken.
        fewest = min(map(len, pieces))
        for cut in (*range(1, fewest), *range(-1, -fewest, -1)):
            left, right = (
                [mark.join(p[side]) for p in pieces] for side in (slice(cut), slice(cut, None))
            )
            joined = any(re.search(_NEGATION, text) for text in left)
            # The point in `gpt-4.1` or `temp0.5` parts nothing.
            joined |= mark == "." and any(text[:1].isdigit() for text in right)
            if _crossed(left, right) and not joined and not _inside_model(left, right, mark):
                return [*_parts(left, begun=begun), mark, *_parts(right, begun=mark == "-")]
    start = "" if begun else re.sub(r"[^-_/ =]*$", "", _shared_start(texts))
    start = "" if re.fullmatch(r"[^-_/ ]*=", start) and start != "model=" else start
    end = re.sub(r"^[^-_/ ]*", "", _shared_start([text[::-1] for text in texts])[::-1])
    if family := re.search(rf"{MODEL_FAMILY}|(?<![a-z])model[-_ ]$", start):
        start = start[: family.start()]
    middles = [text.removeprefix(start).removesuffix(end) for text in texts]
    # What all end with may be a part of every condition: `no-hint`, `wrong-hint`.
    if any(re.search(_NEGATION, middle) for middle in middles):
        middles, end = [middle + end for middle in middles], ""
    return [start, _Field(middles), end] if all(middles) else [_Field(texts)]


def _crossed(left: list[str], right: list[str]) -> bool:
    """Most values of each side occur with most of the other's."""
    sizes, pairs = (len(set(left)), len(set(right))), len(set(zip(left, right, strict=True)))
    return min(sizes) > 1 and pairs > max(sizes) and pairs > 0.6 * sizes[0] * sizes[1]


def _inside_model(left: list[str], right: list[str], mark: str) -> bool:
    """`llama-7b`, `llama-70b`, `qwen-7b` and `qwen-70b` are four models."""
    sizes = all(
        re.match(r"(?i)\d(?!\d*.?shot)|mini|small|large|chat|instruct|base\b", text)
        for text in right
    )
    return mark in "-_" and sizes and all(re.search(MODEL_FAMILY, text) for text in left)


def _shared_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 (letter by letter is meant)


def _name(parts: list[str | _Field], guess: Guess, *, has_model: bool) -> None:
    """Call each part what its values look like."""
    fields = [part for part in parts if isinstance(part, _Field)]
    used = {each.name for each in fields}

    def call(part: _Field, name: str) -> None:
        options = (name, *(f"{name}_{i}" for i in range(2, 99)))
        columns = [] if name == "model" else guess.frame.columns
        part.name = next(n for n in options if n not in used and not match_column(columns, n))
        used.add(part.name)

    for part in (each for each in fields if not each.name):
        values = sorted(set(part.values))
        settings = [re.fullmatch(_SETTING, value) for value in values]
        known = sum(bool(re.search(rf"{MODEL_FAMILY}|^model", value)) for value in values)
        if all(re.fullmatch(_SHARD, value) for value in values) or _in_table(guess, part):
            part.name = "*"
        elif all(re.fullmatch(_RUN, value) for value in values):
            call(part, "run")
        elif known >= len(values) / 2 and "model" not in used:
            call(part, "model")
        elif all(settings) and len({found[1] for found in settings if found}) == 1:
            # `temp0.5` is the value 0.5 of temp, so that a slope can be fitted.
            prefixes = {found.string[: found.start(2)] for found in settings if found}
            if len(prefixes) == 1:
                parts.insert(
                    next(i for i, p in enumerate(parts) if p is part), prefix := prefixes.pop()
                )
                part.values = [value.removeprefix(prefix) for value in part.values]
            call(part, snake_case(next(found[1] for found in settings if found)))
        elif _has_control(values):
            call(part, "condition")
    for part in (each for each in fields if not each.name):
        call(part, "condition" if has_model or "model" in used else "model")


def _has_control(values: list[str]) -> bool:
    """`base` is as often a model, and `baseline-small` may be a condition and a model."""
    control = control_of(values)
    joined = control and re.search(rf"(?i)({CONTROL_WORDS})[\W_]|[\W_]({CONTROL_WORDS})", control)
    return control not in (None, "base") and not joined and not re.search(r"\d$", control or "")


def _in_table(guess: Guess, part: _Field) -> bool:
    """Whether a column holds these very values, so that the name adds nothing."""
    values = set(part.values)
    return any(
        size == len(values) and set(guess.frame[name].unique()) == values
        for name, size in guess.sizes.items()
        if guess.count(["file", name]) == len(part.values)
    )


def _beside_control(names: list[str]) -> Iterator[tuple[str, str]]:
    """The name of a control, first or last, shows where the condition stands."""
    control = rf"(?P<level>{CONTROL_WORDS.removesuffix('|base')}|none|no[-_][a-z]+)"
    forms = {
        rf"^{control}(?P<mark>[-_/ ]+)": "{{condition}}{}{{model}}",
        rf"(?P<mark>[-_/ ]+){control}$": "{{model}}{}{{condition}}",
    }
    for regex, form in forms.items():
        if found := re.search(regex, "\n".join(names), re.MULTILINE | re.IGNORECASE):
            yield form.format(found["mark"]), found["level"]


def combined_factors(levels: Sequence[str]) -> dict[str, list[str]] | None:
    """For levels such as `plain`, `hint`, `polite` and `polite-hint`: the treatments in each."""
    words = {level: tuple(snake_case(level).split("_")) for level in levels}

    def pieces(whole: tuple[str, ...], known: list[tuple[str, ...]]) -> list[str] | None:
        for part in known:
            if whole[: len(part)] == part:
                rest = whole[len(part) :]
                rest = rest[1:] if rest[:1] in (("and",), ("plus",)) else rest
                found = pieces(rest, [each for each in known if each != part]) if rest else []
                if found is not None:
                    return ["_".join(part), *found]
        return None

    single: list[tuple[str, ...]] = []
    treatments = {}
    for level in sorted(levels, key=lambda level: len(words[level])):
        if (found := pieces(words[level], single)) is None:
            single.append(words[level])
        treatments[level] = found or ["_".join(words[level])]
    joined = {name for found in treatments.values() if len(found) > 1 for name in found}
    rest = [level for level, found in treatments.items() if found[0] not in joined]
    if len(rest) != 1 or not 2 <= len(joined) <= 5 or control_of(rest) is None:
        return None
    treatments[rest[0]] = []
    cells = {frozenset(found) for found in treatments.values()}
    crossed = all(any(set(pair) <= cell for cell in cells) for pair in combinations(joined, 2))
    return {level: treatments[level] for level in levels} if crossed else None
