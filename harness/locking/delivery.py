"""Signs in the log that an endpoint did not do what was asked of it."""

from collections.abc import Iterator

import polars as pl

from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted
from matchlift.data.trials import OK
from matchlift.harness.core.scoring import stopped_short

# Prose has about four characters to a token. Under any tokenizer, few long texts pass these.
_UNUSUAL, _IMPLAUSIBLE = 5.5, 8
# No model's context is smaller.
_LEAST_CONTEXT = 500


def delivery_findings(frame: pl.DataFrame) -> Iterator[Finding]:
    """`frame` has the log's `DELIVERY` columns."""
    for (model,), rows in frame.group_by("model", maintain_order=True):
        yield from _served_names(model, rows)
        yield from _finish_reasons(model, rows)
        yield from _shortened_prompts(model, rows)


def _served_names(model: str, rows: pl.DataFrame) -> Iterator[Finding]:
    names = rows["raw:model"].drop_nulls().unique().sort()
    if len(names) > 1:
        yield Finding(
            "served-model",
            "warning",
            f"The endpoint gave {len(names)} names for the model that answered as {model}: "
            f"{listing(names, 4)}. Its estimates may mix versions. Ask for a dated version by "
            "name.",
            model,
        )


def _finish_reasons(model: str, rows: pl.DataFrame) -> Iterator[Finding]:
    """Release 0.1.0 scored a reply whatever its finish reason, unless it knew that one."""
    reasons = rows.filter(status=OK)["raw:finish_reason"]
    if unfinished := [reason for reason in reasons.unique().sort() if stopped_short(reason)]:
        count = int(reasons.is_in(unfinished).sum())
        yield wrongly_valid(model, count, f"they ended with {listing(unfinished, 3)}")


def wrongly_valid(model: str, count: int, fault: str) -> Finding:
    """Of replies that an older release scored, and this one would not."""
    return Finding(
        "unfinished-replies",
        "error",
        f"The log has {counted(count, 'reply', 'replies')} of {model} as valid, though {fault}. "
        'Those are no decisions. Score them again with: matchlift run --amend "the reason"',
        model,
    )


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
        yield Finding(
            "shortened-prompt",
            "warning",
            f"The endpoint seems to have shortened {counted(cut.height, 'prompt')} of {model}: it "
            f"counted {worst['input_tokens']:,} tokens for one of {worst['raw:chars']:,} "
            "characters. The model may never have seen what the conditions change. Give the "
            "server a longer context (Ollama: OLLAMA_CONTEXT_LENGTH), and run the model again "
            "under another name.",
            model,
        )
