"""`item-identity`: one item's id stands for different questions, or one question has several."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any

import polars as pl

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.hidden_factor import averaged_over
from matchlift.analysis.checks.verdict import Verdict, skipped
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import rough_percent
from matchlift.data.results.estimates import MEAN
from matchlift.data.trials import outcome_column
from matchlift.data.trials.columns import snake_case
from matchlift.data.values import per_value

NAME = "item-identity"
_BY_CONTENT = {"To pair by content": "--item {column}"}
_MIXED = "{n} of {total} ids, such as {item}, stand for different questions in {column}"
SHUFFLED = FindingKind(
    NAME,
    "withhold",
    _MIXED + ", and those questions have other ids elsewhere.",
    "Trials that are paired are not about the same question.",
    remedy="{is_exact:!Give each question an id that is the same in every condition.}",
    readings={"To pair equal texts": "--item {column}"},
)
UNLIKE = FindingKind(
    NAME,
    "qualify",
    _MIXED + ".",
    "Unless those are translations or paraphrases, a difference may be one between questions.",
    remedy="Give each question an id of its own, or add what tells them apart to --item.",
)
UNPAIRED = FindingKind(
    NAME,
    "qualify",
    "{n:#value} of {column} have another id in each condition, such as {ids}.",
    "Their trials are not paired.",
    readings=_BY_CONTENT,
)
COUNTED_TWICE = FindingKind(
    NAME,
    "withhold",
    "{n:#value} of {column} {n:stands/stand} under more than one id, such as {ids}.",
    "They count as independent items, which makes an interval too narrow.",
    readings={"If each is one question": "--item {column}", "If not": "--cluster {column}"},
)
SIZE = 0.02
# The share of ids from which a wrong pairing matters.
MANY = 0.10
# The likeliest first. The later ones often hold the treatment as well.
CONTENT = [
    re.compile(
        rf"((item|doc|original|user|full|raw|input|vars|test|task)_)?({names})(_(text|hash))?"
    )
    for names in (
        "question|problem|stem",
        "instruction|scenario|input|goal|behaviou?r|premise|vignette|stimulus|problem_statement",
        "prompt|item|user_message|task_description",
        "text|query|claim|statement|sentence|doc",
    )
]
# The most ids that one real question is taken to stand under.
MOST_IDS = 5
# The most texts that are compared by their words.
MOST_TEXTS = 20_000


def check(context: Context) -> Verdict:
    """Withhold effects that pair different questions, and warn of over `SIZE` of such ids."""
    study = context.trials.study
    if context.from_harness:
        return Verdict("Each item was fixed and hashed before the run.")
    if study.data.independent:
        return skipped("Independent runs share no items.")
    column = _content(context)
    if column and column in study.columns.item:
        return Verdict(f"Items are identified by their content, {column}.")
    if not column or (rows := _rows(context, column)).is_empty():
        return skipped(
            "Needs each item's text: a column named question, prompt or input. Without it, rows "
            "with one id are taken to be one question."
        )
    detail = (
        f"Rows with one id were compared by {column}. The practical size is "
        f"{rough_percent(SIZE)} of the items."
    )
    texts = rows.select("item", "content").unique().sort("item", "content")
    if not texts["item"].is_duplicated().any():
        return Verdict(detail, list(_renamed(rows, column)))
    total = texts["item"].n_unique()
    moved, unlike, is_exact = _equal_elsewhere(texts), texts["item"].clear(), True
    if len(moved) <= SIZE * total and _are_texts(texts["content"]):
        (moved, unlike), is_exact = _by_words(texts), False
    if len(moved) > SIZE * total:
        seen: dict[str, Any] = {
            "column": column,
            "n": len(moved),
            "total": total,
            "item": moved.min(),
        }
        places = _mispaired(context, rows.filter(pl.col("item").is_in(moved.implode())))
        findings = [
            SHUFFLED(
                model=model, term=term, matters=len(moved) > MANY * total, is_exact=is_exact, **seen
            )
            for model, term in places
        ]
        return Verdict(detail, findings)
    # Contents that differ within one condition are not the treatment's doing.
    at_once = rows.filter(pl.col("content").n_unique().over("item", "setting") > 1)["item"]
    if _are_texts(texts["content"]):
        if len(unlike) <= total / 2 or _outcomes_agree(context):
            unlike = unlike.filter(unlike.is_in(at_once.implode()))
    else:
        unlike = at_once.unique()
    if len(unlike):
        many = len(unlike) > SIZE * total
        return Verdict(
            detail,
            [UNLIKE(matters=many, column=column, n=len(unlike), total=total, item=unlike.min())],
        )
    return Verdict(detail, sure=_are_texts(texts["content"]))


def _content(context: Context) -> str | None:
    """The column that most likely holds the question: one with about a value for each item."""
    table, item = context.trials.table, context.trials.study.columns.item
    free = {"question", *item, *(column.name for column in columns.other_columns(context))}
    names = [name for name in table.columns if name in free and table[name].dtype == pl.String]
    for pattern, name in product(CONTENT, names):
        if not pattern.fullmatch(snake_case(name)):
            continue
        values = table[name].gather(context.originals["row"]).drop_nulls().unique()
        # An id may be called `problem` too, and a reply `text`.
        if name in item and name not in context.trials.added and not _are_texts(values):
            continue
        n_items, n_rows = context.originals["item"].n_unique(), context.originals.height
        is_reply = pattern is CONTENT[-1] and len(values) > max(0.6 * n_rows, n_items)
        if len(values) >= max(n_items / 2, 2) and not is_reply:
            return name
    # Whatever its name, a column with one text for each item, which recurs, holds the question.
    frame = context.sample
    for name in (name for name in names if name not in item):
        values = table[name].gather(frame["row"]).drop_nulls()
        is_one_each = 10 <= values.n_unique() == frame["item"].n_unique()
        if is_one_each and not values.is_unique().any() and _are_texts(values):
            return name
    return None


def _are_texts(contents: pl.Series) -> bool:
    """And not hashes or labels."""
    return contents.str.contains(r"\s|\P{ASCII}").any()


def _rows(context: Context, column: str) -> pl.DataFrame:
    """Each item's distinct contents, with the model that was shown each and in what `setting`."""
    frame, table = context.originals, context.trials.table
    shown = [frame[role] for role in ("cell", "template", "options") if context.has(role)]
    hidden = context.once(averaged_over)
    shown += [table[name].gather(frame["row"]).alias(f"hidden:{name}") for name in hidden]
    content = per_value(
        table[column].gather(frame["row"]),
        lambda texts: texts.str.replace_all(r"[^\S\n]+", " ").str.strip_chars(),
    )
    rows = frame.select(
        "model", "item", "cluster", "cell", setting=pl.DataFrame(shown).hash_rows(), content=content
    )
    # A placeholder that stands for the question in many items says nothing about any.
    most = frame["item"].value_counts()["count"].to_numpy().max()
    return rows.filter(
        pl.col("content") != "", pl.len().over("content") <= MOST_IDS * most
    ).unique()


def _equal_elsewhere(texts: pl.DataFrame) -> pl.Series:
    """Ids with several contents, one of which is also under an id that has other contents.

    A question that is simply in the set twice has the same contents under both ids.
    """
    contents = texts.with_columns(
        every=(pl.col("content").hash() // 2**24).sum().over("item"), n=pl.len().over("item")
    )
    moved = contents.filter(pl.col("every").n_unique().over("content") > 1, pl.col("n") > 1)
    return moved["item"].unique()


def _by_words(texts: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """The ids with a text whose rare words are those of another id's text and not of its fellows;
    and all the ids with two texts that share no rare line and under a third of their rare words."""
    texts = texts.filter(pl.int_range(pl.len()).over("item") < 8).head(MOST_TEXTS)
    texts = texts.with_row_index("text")

    def overlaps(pattern: str) -> tuple[pl.DataFrame, pl.DataFrame]:
        """How many rare parts each text has, and each two texts share."""
        part = pl.col("content").str.to_lowercase().str.extract_all(pattern).list.unique()
        parts = texts.select("item", "text", part=part).explode("part")
        # What belongs to the instructions or to the treatment is under many ids.
        parts = parts.filter(pl.col("item").n_unique().over("part") <= MOST_IDS).drop_nulls()
        shared = parts.join(parts, on="part").group_by("text", "text_right").len()
        return parts.group_by("item", "text").agg(n=pl.len()), shared

    (sizes, words), (_, lines) = overlaps(r"\p{Han}|\w+"), overlaps(r"[^\n]{25,}")
    pair, common = (
        ["text", "text_right"],
        pl.col("len").fill_null(0) / pl.min_horizontal("n", "n_right"),
    )
    fellows = sizes.join(sizes, on="item").join(lines, on=pair, how="anti")
    strangers = fellows.join(words, on=pair, how="left").filter(common < 1 / 3)
    others = words.join(sizes, on="text").join(sizes, left_on="text_right", right_on="text")
    twins = others.filter(
        pl.col("item") != pl.col("item_right"),
        pl.col("len") >= 2 / 3 * pl.max_horizontal("n", "n_right"),
    )
    moved = strangers.join(twins, on="text", how="semi")["item"].unique()
    unlike = strangers["item"].unique()
    # Short texts share a rare word or two by chance, but then only a few of them do.
    return (moved if len(moved) > len(unlike) / 2 else moved.clear()), unlike


def _mispaired(context: Context, rows: pl.DataFrame) -> list[tuple[str, str]]:
    """The models and terms that pair these ids' contents. If none does, models are mispaired."""
    places = []
    for term in context.design.terms:
        cells = list({cell for stratum in term.strata for cell in stratum.weights})
        split = rows.filter(pl.col("cell").is_in(cells)).filter(
            pl.col("content").n_unique().over("model", "item") > 1
        )
        places += [(model, term.name) for model in split["model"].unique().sort()]
    return places or [("", MEAN)]


def _outcomes_agree(context: Context) -> bool:
    """Whether an id's outcomes go together across cells, as those of one question do."""
    control = pl.col("cell") == context.control
    for score in map(pl.col, map(outcome_column, context.outcomes)):
        sides = {"first": score.filter(control).mean(), "second": score.filter(~control).mean()}
        means = context.originals.group_by("item").agg(**sides).drop_nulls()
        correlation = means.select(pl.corr(*sides, method="spearman").fill_nan(0)).item()
        if (correlation or 0) * max(means.height - 1, 0) ** 0.5 > 2.5:
            return True
    return False


def _renamed(rows: pl.DataFrame, column: str) -> Iterator[Finding]:
    """One question under several ids: a pairing that was lost, or an item counted twice."""
    shared = rows.filter(pl.col("cluster").n_unique().over("content") > 1)
    if shared.is_empty():
        return
    example = shared.filter(content=shared.sort("item")["content"][0])["item"].unique().sort()
    seen: dict[str, Any] = {
        "column": column,
        "n": shared["content"].n_unique(),
        "ids": example.head(2),
    }
    twice = shared.filter(pl.col("cluster").n_unique().over("content", "model", "cell") > 1)
    if twice.is_empty() and shared["cell"].n_unique() > 1:
        yield UNPAIRED(matters=seen["n"] > MANY * rows["content"].n_unique(), **seen)
    else:
        # A number may start again in each part of a test, and name another question there.
        is_number = shared["content"].str.contains(r"^\d+$").all()
        many = twice["item"].n_unique() > rows["item"].n_unique() / 4
        yield COUNTED_TWICE(matters=many and not is_number, **seen)
