"""`item-identity`: one item's id stands for different questions, or one question has several."""

import re
import shlex

import polars as pl

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.hidden_factor import hidden_columns
from matchlift.analysis.checks.verdict import Verdict, skipped
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.trials import outcome_column
from matchlift.data.values import as_text

NAME = "item-identity"
SIZE = 0.02
# The likeliest first. The later ones often hold the treatment as well.
CONTENT = [
    re.compile(rf"((item|doc|original|user|full|raw)_)?({names})(_(text|hash))?")
    for names in (
        "question|problem|stem|claim|statement",
        "instruction|query|scenario|input|text",
        "prompt|item|doc",
    )
]
ANSWER = re.compile(
    r"expected(_answer|_output)?|gold(_answer)?|ground_truth|answer_key|reference(_answer)?"
    r"|(correct|true|right)_answer"
)
TRANSLATED = re.compile(r"lang|locale|translat|encod|cipher|paraphras")
# Texts are compared by their words on at most so many items.
MOST_TEXTS = 300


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
        severity: Severity = "warning" if len(mixed) > SIZE * min(n_items, MOST_TEXTS) else "note"
        example = rows.filter(item=mixed.sort()[0])["content"].unique().sort()
        message = (
            f"Different questions share an id, as item {mixed.sort()[0]} does{_quote(example)}: "
            f"{how}. That holds for {counted(len(mixed), 'id')} of the "
            f"{min(n_items, MOST_TEXTS) if how.startswith('their') else n_items:,} compared, so "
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
    table, study = context.trials.table, context.trials.study
    rows = context.originals["row"]
    items = context.originals["item"].n_unique()
    others = {column.name for column in columns.other_columns(context)}
    names = [name for name in table.columns if name in {*others, "question", *study.columns.item}]
    for pattern in CONTENT:
        for name in names:
            if not pattern.fullmatch(columns.words(name)) or table[name].dtype != pl.String:
                continue
            values = table[name].gather(rows).drop_nulls().unique()
            # An id may be called `question` or `problem` too.
            is_text = (
                name in context.trials.added or values.str.contains(r"\s|\P{ASCII}").mean() or 0
            )
            if len(values) >= max(items / 2, 2) and (is_text or name not in study.columns.item):
                return table[name]
    return None


def _rows(context: Context, column: pl.Series) -> pl.DataFrame:
    """Each item's distinct contents, with the `setting` in which each was shown."""
    frame, table = context.originals, context.trials.table
    answers = [name for name in table.columns if ANSWER.fullmatch(columns.words(name))]
    answers = [name for name in answers if not table[name].dtype.is_nested()]
    shown = [frame[role] for role in ("cell", "template", "options") if context.has(role)]
    shown += [
        table[one.name].gather(frame["row"]).alias(f"hidden:{one.name}")
        for one in context.once(hidden_columns)
        if one.matters
    ]
    rows = frame.select(
        "item",
        "cell",
        setting=pl.DataFrame(shown).hash_rows(),
        content=column.gather(frame["row"]),
        answer=as_text(table[answers[0]].gather(frame["row"]))
        if answers
        else pl.lit(None, pl.String),
    )
    tidy = pl.col("content").str.replace_all(r"\s+", " ").str.strip_chars()
    return (
        rows.drop_nulls("content")
        .unique()
        .with_columns(tidy)
        .filter(pl.col("content") != "")
        .unique()
    )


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
    ids = split["item"].unique().sort()
    answers = split.group_by("item").agg(n=pl.col("answer").drop_nulls().n_unique())
    # Shuffled options change a key such as A to D, so only free answers tell questions apart.
    if rows["answer"].n_unique() > 10 or (
        rows["answer"].n_unique() > 1 and answers["n"].max() == 1
    ):
        other = answers.filter(pl.col("n") > 1)["item"]
        if len(other) or split["answer"].null_count() == 0:
            return other, "they have different right answers", 0
    at_once = split.filter(pl.col("content").n_unique().over("item", "setting") > 1)[
        "item"
    ].unique()
    if not split["content"].str.contains(r"\s").any():
        if answers.filter(pl.col("n") > 1).height > len(ids) / 4:
            return answers.filter(pl.col("n") > 1)["item"], "they have different right answers", 0
        return ids.clear(), "", len(ids)
    unlike = _unlike(rows, ids.head(MOST_TEXTS))
    sure = unlike.filter(unlike.is_in(at_once.implode()))
    translated = any(TRANSLATED.search(columns.words(name)) for name in context.varied)
    if len(unlike) > min(len(ids), MOST_TEXTS) / 2 and not translated and not _agree(context):
        sure = unlike
    return sure, "their texts have little in common", len(unlike) - len(sure)


def _unlike(rows: pl.DataFrame, ids: pl.Series) -> pl.Series:
    """The ids with two texts that share under a third of the rare words of either."""
    some = rows["item"].unique().sort().head(10 * MOST_TEXTS)
    texts = rows.filter(pl.col("item").is_in(pl.concat([some, ids]).implode()))
    texts = texts.select("item", "content").unique().sort("item", "content")
    texts = texts.filter(pl.int_range(pl.len()).over("item") < 16).with_row_index("text")
    word = pl.col("content").str.to_lowercase().str.extract_all(r"\p{Han}|\w+").list.unique()
    words = texts.select("item", "text", word=word).explode("word")
    # Words of the instructions or of the treatment are under most ids.
    common = max(3, texts["item"].n_unique() / 4)
    rare = words.filter(pl.col("item").n_unique().over("word") <= common)
    rare = rare.filter(pl.col("item").is_in(ids.implode())).with_columns(n=pl.len().over("text"))
    sizes = rare.select("item", "text", "n").unique()
    shared = rare.join(rare, on=["item", "word"]).group_by("text", "text_right").len()
    overlap = sizes.join(sizes, on="item").join(shared, on=["text", "text_right"], how="left")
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
    shared = rows.filter(pl.col("item").n_unique().over("content") > 1)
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
        f"they count as independent items and the intervals are too narrow: give {flag}."
    )
    many = shared["item"].n_unique() > rows["item"].n_unique() / 2
    return [Finding(NAME, "warning" if many else "note", message)]


def _quote(texts: pl.Series) -> str:
    """Two short texts; a hash or a long prompt would tell a reader nothing."""
    if not all(" " in text and len(text) <= 80 for text in texts[:2]):
        return ""
    return f' ("{texts[0]}" and "{texts[1]}")'
