"""`item-identity`: one item's id stands for different questions, or one question has several."""

import re
import shlex
from itertools import product

import polars as pl

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.hidden_factor import hidden_columns
from matchlift.analysis.checks.verdict import Verdict, skipped
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.trials import outcome_column
from matchlift.data.trials.columns import snake_case
from matchlift.data.values import as_text, per_value

NAME = "item-identity"
SIZE = 0.02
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
ANSWER = re.compile(
    r"expected(_answer|_output)?|gold(_answer)?|ground_truth|answer_key|reference(_answer)?"
    r"|(correct|true|right)_answer"
)
TRANSLATED = re.compile(r"lang|locale|translat|encod|cipher|paraphras")
# Texts are compared by their words on at most so many items.
MOST_TEXTS = 300
UNLIKE = "their texts have little in common"
# The most ids that one real question is taken to stand under.
MOST_IDS = 5


def check(context: Context) -> Verdict:
    """Warn when over `SIZE` of the ids cover different questions."""
    study = context.trials.study
    if context.from_harness:
        return Verdict("Each item was fixed and hashed before the run.")
    if study.data.independent:
        return skipped("Independent runs share no items.")
    column = _content(context)
    if column is None:
        return skipped(
            "Needs each item's text: a column named question, prompt or input. Without it, rows "
            "with one id are taken to be one question."
        )
    if column.name in study.columns.item:
        return Verdict(f"Items are identified by their content, {column.name}.")
    rows = _rows(context, column)
    n_items, flag = rows["item"].n_unique(), f"--item {shlex.quote(column.name)}"
    if rows.is_empty():
        return skipped(f"Needs each item's text, and {column.name} holds none.")
    pairs = rows.select("item", "content").unique()
    split = pairs.filter(pl.len().over("item") > 1)
    size = f"The practical size is {rough_percent(SIZE)} of the items."
    if split.is_empty():
        return Verdict(f"Each id has one {column.name}. {size}", _renamed(rows, column.name, flag))

    mixed, how, doubtful = _moved(pairs), "the same question has other ids elsewhere", 0
    remedy = f"Give {flag} to pair by content."
    if len(mixed) <= SIZE * n_items:
        mixed, how, doubtful = _different(context, rows.join(split, on="item", how="semi"), rows)
        remedy = (
            "Give each question an id of its own that is the same in every condition, or add the "
            f"column that tells them apart to --item. With {flag}, only equal texts are paired."
        )
    findings = []
    if len(mixed):
        compared = min(n_items, MOST_TEXTS) if how == UNLIKE else n_items
        severity: Severity = "warning" if len(mixed) > SIZE * compared else "note"
        example = rows.filter(item=mixed.sort()[0])["content"].unique().sort()
        message = (
            f"Item {mixed.sort()[0]} stands for different questions{_quote(example)}: "
            f"{how}. That holds for {counted(len(mixed), 'id')} of the "
            f"{compared:,} compared, so "
            f"trials that are paired or averaged are not about the same question. {remedy}"
        )
        findings.append(Finding(NAME, severity, message))
    if doubtful and not findings:
        detail = (
            f"{column.name} differs within {counted(doubtful, 'id')}, which may be the treatment "
            "or another question."
        )
        return Verdict(detail, sure=False)
    return Verdict(f"Rows with one id were compared by {column.name}. {size}", findings)


def _content(context: Context) -> pl.Series | None:
    """The column that most likely holds the question: one with about a value for each item."""
    table, item = context.trials.table, context.trials.study.columns.item
    rows, n_items = context.originals["row"], context.originals["item"].n_unique()
    free = {"question", *item, *(column.name for column in columns.other_columns(context))}
    names = [name for name in table.columns if name in free and table[name].dtype == pl.String]
    for pattern, name in product(CONTENT, names):
        if not pattern.fullmatch(snake_case(name)):
            continue
        values = table[name].gather(rows).drop_nulls().unique()
        if len(values) < max(n_items / 2, 2):
            continue
        # An id may be called `problem` too, and a reply `text`.
        is_id = name in item and name not in context.trials.added and not _are_texts(values)
        is_reply = pattern is CONTENT[-1] and len(values) > max(0.6 * len(rows), n_items)
        if not (is_id or is_reply):
            return table[name]
    return None


def _are_texts(contents: pl.Series) -> bool:
    """And not hashes or labels."""
    return contents.str.contains(r"\s|\P{ASCII}").any()


def _rows(context: Context, column: pl.Series) -> pl.DataFrame:
    """Each item's distinct contents, with the `setting` in which each was shown."""
    frame, table = context.originals, context.trials.table
    shown = [frame[role] for role in ("cell", "template", "options") if context.has(role)]
    hidden = [one.name for one in context.once(hidden_columns) if one.matters]
    shown += [table[name].gather(frame["row"]).alias(f"hidden:{name}") for name in hidden]
    answers = (
        pl.lit(as_text(own.gather(frame["row"])))
        for own in table.get_columns()
        if ANSWER.fullmatch(snake_case(own.name)) and columns.is_plain(own)
    )
    rows = frame.select(
        "item",
        "cluster",
        "cell",
        setting=pl.DataFrame(shown).hash_rows(),
        content=per_value(column.gather(frame["row"]), _tidied),
        answer=next(answers, pl.lit(None, pl.String)),
    )
    # A placeholder that stands for the question in many items says nothing about any.
    most = frame["item"].value_counts()["count"].to_numpy().max()
    rows = rows.filter(pl.col("content") != "", pl.len().over("content") <= MOST_IDS * most)
    return rows.unique()


def _tidied(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(r"[^\S\n]+", " ").str.strip_chars()


def _moved(pairs: pl.DataFrame) -> pl.Series:
    """Ids with several contents, one of which is also under an id that has other contents.

    A question that is simply in the set twice has the same contents under both ids.
    """
    contents = pairs.with_columns(
        every=(pl.col("content").hash() // 2**24).sum().over("item"), n=pl.len().over("item")
    )
    moved = contents.filter(pl.col("every").n_unique().over("content") > 1, pl.col("n") > 1)
    return moved["item"].unique()


def _different(
    context: Context, split: pl.DataFrame, rows: pl.DataFrame
) -> tuple[pl.Series, str, int]:
    """Ids whose contents are different questions and not one reworded; how that shows; and how
    many more might be."""
    ids = (
        split.group_by("item")
        .agg(
            answers=pl.col("answer").drop_nulls().n_unique(),
            at_once=pl.struct("setting", "content").n_unique() > pl.col("setting").n_unique(),
        )
        .sort("item")
    )
    keys = rows["answer"].drop_nulls().n_unique()
    other_answer = ids.filter(pl.col("answers") > 1)["item"]
    if keys > 1 and other_answer.is_empty() and not split["answer"].has_nulls():
        return other_answer, "", 0
    at_once = ids.filter("at_once")["item"]
    if not _are_texts(split["content"]):
        # Shuffled options change a key such as A to D, so only free answers tell questions apart.
        if keys > 10 and len(other_answer):
            return other_answer, "they have different right answers", 0
        return at_once, "their contents differ within one condition", ids.height
    unlike = _unlike(rows, ids["item"].head(MOST_TEXTS))
    sure = unlike.filter(unlike.is_in(at_once.implode()))
    translated = any(TRANSLATED.search(snake_case(name)) for name in context.varied)
    if len(unlike) > min(ids.height, MOST_TEXTS) / 2 and not translated and not _agree(context):
        sure = unlike
    return sure, UNLIKE, len(unlike) - len(sure)


def _unlike(rows: pl.DataFrame, ids: pl.Series) -> pl.Series:
    """The ids with two texts that share no rare line, and under a third of their rare words."""
    some = rows["item"].unique().sort().head(3 * MOST_TEXTS)
    texts = rows.filter(pl.col("item").is_in(pl.concat([some, ids]).implode()))
    texts = texts.select("item", "content").unique().sort("item", "content")
    texts = texts.filter(pl.int_range(pl.len()).over("item") < 8).with_row_index("text")
    # What belongs to the instructions or to the treatment is under most ids.
    common = max(3, texts["item"].n_unique() / 4)

    def rare(pattern: str) -> tuple[pl.DataFrame, pl.DataFrame]:
        """How many rare parts each text has, and each two texts of one id share."""
        part = pl.col("content").str.to_lowercase().str.extract_all(pattern).list.unique()
        parts = texts.select("item", "text", part=part).explode("part")
        parts = parts.filter(pl.col("item").n_unique().over("part") <= common)
        parts = parts.filter(pl.col("item").is_in(ids.implode()))
        shared = parts.join(parts, on=["item", "part"]).group_by("text", "text_right").len()
        return parts.group_by("item", "text").agg(n=pl.len()), shared

    (sizes, words), (_, lines) = rare(r"\p{Han}|\w+"), rare(r"[^\n]{25,}")
    pair = ["text", "text_right"]
    overlap = (
        sizes.join(sizes, on="item")
        .join(lines, on=pair, how="anti")
        .join(words, on=pair, how="left")
    )
    few = 3 * pl.col("len").fill_null(0) < pl.min_horizontal("n", "n_right")
    return overlap.filter(few)["item"].unique()


def _agree(context: Context) -> bool:
    """Whether an id's outcomes go together across cells, as those of one question do."""
    for name in context.outcomes:
        control = pl.col("cell") == context.control
        score = pl.col(outcome_column(name))
        means = (
            context.originals.group_by("item")
            .agg(first=score.filter(control).mean(), second=score.filter(~control).mean())
            .drop_nulls()
        )
        correlation = means.select(pl.corr("first", "second", method="spearman").fill_nan(0)).item()
        if (correlation or 0) * (means.height - 1) ** 0.5 > 2.5:
            return True
    return False


def _renamed(rows: pl.DataFrame, name: str, flag: str) -> list[Finding]:
    """One question under several ids: a pairing that was lost, or an item counted twice."""
    shared = rows.filter(pl.col("cluster").n_unique().over("content") > 1)
    if shared.is_empty():
        return []
    seen = f"{counted(shared['content'].n_unique(), 'value')} of {name}"
    first = shared.sort("item")["content"][0]
    example = " and ".join(shared.filter(content=first)["item"].unique().sort().head(2))
    cells = shared.group_by("content", "item").agg(pl.col("cell").unique().sort())
    apart = cells.filter(pl.col("cell").n_unique().over("content") > 1)["content"].n_unique()
    if apart > rows["content"].n_unique() / 2:
        message = (
            f"{seen} have another id in each condition (such as {example}), so their trials are "
            f"not paired. Give {flag} to pair by content."
        )
        return [Finding(NAME, "warning", message)]
    message = (
        f"{seen} stand under more than one id (such as {example}). If those are one question, "
        f"they count as independent items and the intervals are too narrow: give {flag}, or "
        f"{flag.replace('item', 'cluster', 1)}."
    )
    many = shared["item"].n_unique() > rows["item"].n_unique() / 2
    return [Finding(NAME, "warning" if many else "note", message)]


def _quote(texts: pl.Series) -> str:
    """Two short texts; a hash or a long prompt would tell a reader nothing."""
    if not all(" " in text and len(text) <= 80 for text in texts[:2]):
        return ""
    return f' ("{texts[0]}" and "{texts[1]}")'
