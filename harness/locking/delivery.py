"""Signs in the log that an endpoint did not do what was asked of it."""

from collections.abc import Iterator

import polars as pl

from matchlift.data.findings import Finding, FindingKind
from matchlift.data.trials import OK
from matchlift.harness.core.scoring import stopped_short

# Prose has about four characters to a token. Under any tokenizer, few long texts pass these.
_UNUSUAL, _IMPLAUSIBLE = 5.5, 8
# No model's context is smaller.
_LEAST_CONTEXT = 500

SERVED_MODEL = FindingKind(
    "served-model",
    "qualify",
    "The endpoint gave {n} names for the model that answered as {model}: {names}.",
    "Its estimates may mix versions.",
    remedy="Ask for a dated version by name.",
)
SERVED_PROVIDER = FindingKind(
    "served-model",
    "qualify",
    "The replies of {model} came from {n} providers: {names}.",
    "Providers may serve a model at different precision, and its estimates mix them.",
    remedy="Name one provider in the model's parameters.",
    severity="note",
)
WRONGLY_VALID = FindingKind(
    "unfinished-replies",
    "withhold",
    "The log has {n:#reply/replies} of {model} as valid, though they "
    "{reasons:?ended with {reasons}}{reasons:!are empty or hold a broken tool call}.",
    "Those are no decisions.",
    remedy='Score them again with: matchlift run --amend "the reason"',
    severity="error",
)
SHORTENED = FindingKind(
    "shortened-prompt",
    "qualify",
    "The endpoint seems to have shortened {n:#prompt} of {model}: it counted {tokens} tokens for "
    "one of {chars} characters.",
    "The model may never have seen what the conditions change.",
    remedy="Give the server a longer context (Ollama: OLLAMA_CONTEXT_LENGTH), and run the model "
    "again under another name.",
)


def delivery_findings(frame: pl.DataFrame) -> Iterator[Finding]:
    """`frame` has the log's `DELIVERY` columns."""
    for (model,), rows in frame.group_by("model", maintain_order=True):
        yield from _served_names(model, rows)
        yield from _finish_reasons(model, rows)
        yield from _shortened_prompts(model, rows)


def _served_names(model: str, rows: pl.DataFrame) -> Iterator[Finding]:
    for column, kind in (("raw:model", SERVED_MODEL), ("raw:provider", SERVED_PROVIDER)):
        names = rows[column].drop_nulls().unique().sort()
        if len(names) > 1:
            yield kind(model=model, n=len(names), names=names[:8])


def _finish_reasons(model: str, rows: pl.DataFrame) -> Iterator[Finding]:
    """Release 0.1.0 scored a reply whatever its finish reason, unless it knew that one."""
    reasons = rows.filter(status=OK)["raw:finish_reason"]
    if unfinished := [reason for reason in reasons.unique().sort() if stopped_short(reason)]:
        count = int(reasons.is_in(unfinished).sum())
        yield WRONGLY_VALID(model=model, n=count, reasons=unfinished[:3])


def _shortened_prompts(model: str, rows: pl.DataFrame) -> Iterator[Finding]:
    """Ollama cuts a prompt to its context, or to half of it, and only the token count tells.

    The count is then too low for the text, or it is one ceiling for prompts of many lengths.
    """
    tokens, chars = pl.col("input_tokens"), pl.col("raw:chars")
    long = rows.filter(tokens > 0, chars >= _IMPLAUSIBLE * _LEAST_CONTEXT)
    round_count = (tokens - 2 ** tokens.log(2).round()).abs() <= 8
    lengths_differ = (chars.n_unique() >= 3) & (chars.max() > 1.1 * chars.min())
    cut = long.filter(
        (chars > _IMPLAUSIBLE * tokens)
        | (round_count & (chars > _UNUSUAL * tokens))
        | ((tokens == tokens.max()) & lengths_differ.over(tokens))
    )
    if cut.height:
        worst = cut.sort(chars / tokens).row(-1, named=True)
        yield SHORTENED(
            model=model, n=cut.height, tokens=worst["input_tokens"], chars=worst["raw:chars"]
        )
