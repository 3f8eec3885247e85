"""The probability of each option, from the log probabilities of the token that is the answer."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from matchlift.data.findings import Finding, FindingKind
from matchlift.data.study.task import PROBABILITY, TaskSpec
from matchlift.data.trials import OK
from matchlift.harness.core.interface import Json
from matchlift.harness.tasks.custom.items import Item, option_name

_AROUND_A_LETTER = " \t\r\n\"'`*_()[]{}$.:,▁Ġ"
_END_OF_THOUGHT = re.compile(r"</(think|thought)>")
_ANNOUNCED = re.compile(r"answer\W*(is\W*)?((option|choice)\W*)?$", re.IGNORECASE)
# OpenAI's stand-in for a log probability that it does not give.
_NOT_GIVEN = -9999

NONE_GIVEN = FindingKind(
    "token-probability",
    "qualify",
    "{n} of the {total} valid replies of {model} {n:has/have} no log probabilities for the token "
    "that is the answer.",
    "They have no probability of any option, and count as invalid for those outcomes.",
    remedy="Use an endpoint that gives log probabilities.",
)
UNLISTED = FindingKind(
    "token-probability",
    "qualify",
    "In {n} of the {total} valid replies of {model}, the option of {outcome} was not among the "
    "tokens that the endpoint listed.",
    "Its probability there is small but unknown, so those trials count as invalid and not as 0. "
    "The mean of the others is too high.",
    remedy="Ask for more tokens with top_logprobs in the model's parameters, if its endpoint "
    "allows that, or have the reply's form enforced.",
)


def probability_columns(spec: TaskSpec) -> list[str]:
    """One for each option, for the right and the urged one, and for all listed options together."""
    roles = [role for role in ("correct", "target") if getattr(spec, role)]
    names = [*map(option_name, spec.options), *roles, "options"]
    return [PROBABILITY + name for name in names] if spec.probabilities else []


def option_probabilities(
    tokens: Sequence[Json], letter: str, item: Item, lettered: Mapping[str, str]
) -> dict[str, float]:
    """By column, where the reply gave `letter` as its answer. An option not listed is left out.

    Tokens that spell one letter, such as "B" and " B", are added up. Nothing is renormalised.
    """
    answer = _answer_token(tokens, letter)
    if answer is None:
        return {}
    others = answer.get("top_logprobs")
    listed = {
        str(token.get("token")): token.get("logprob")
        for token in [answer, *(others if isinstance(others, list) else ())]
        if isinstance(token, dict)
    }
    chances: dict[str, float] = {}
    for text, logprob in listed.items():
        option = lettered.get(text.strip(_AROUND_A_LETTER))
        if option and isinstance(logprob, int | float) and logprob > _NOT_GIVEN:
            chances[option] = chances.get(option, 0.0) + math.exp(min(logprob, 0))
    roles = {"correct": item.correct, "target": item.target}
    named = {role: chances[option] for role, option in roles.items() if option in chances}
    total = {"options": sum(chances.values())} if chances else {}
    # Twelve digits are the same on every machine that verifies the log.
    return {
        PROBABILITY + name: min(float(f"{chance:.12g}"), 1.0)
        for name, chance in (chances | named | total).items()
    }


def _answer_token(tokens: Sequence[Json], letter: str) -> Json | None:
    """The last token of the letter that follows "answer"; else one that opens or ends the reply."""
    texts = [str(token.get("token")) for token in tokens]
    whole, offset = "".join(texts), 0
    start = max((tag.end() for tag in _END_OF_THOUGHT.finditer(whole)), default=0)
    places = []
    for token, text in zip(tokens, texts, strict=True):
        end = offset + len(text)
        is_word = not (text[-1:].isalnum() and whole[end : end + 1].isalnum())
        if offset >= start and is_word and text.strip(_AROUND_A_LETTER) == letter:
            places.append((token, whole[start:offset][-40:]))
        offset = end
    announced = [token for token, before in places if _ANNOUNCED.search(before)]
    opening = [token for token, before in places[:1] if not before.strip(_AROUND_A_LETTER)]
    return next(reversed(announced or opening or [token for token, _ in places]), None)


def missing_probabilities(
    replies: pl.DataFrame, spec: TaskSpec, used: Mapping[str, Sequence[str]]
) -> Iterator[Finding]:
    """What the endpoint left out. `used` has the columns behind each outcome."""
    listed = PROBABILITY + "options"
    if listed not in replies.columns:
        return
    chosen = replies.filter(pl.col("status") == OK, pl.col("choice").is_not_null())
    for (model,), rows in chosen.group_by("model", maintain_order=True):
        if n := rows[listed].null_count():
            yield NONE_GIVEN(model=model, n=n, total=rows.height)
        for outcome, columns in used.items():
            needed = set(columns) & set(probability_columns(spec)) & set(rows.columns)
            lacks = pl.any_horizontal(False, *(pl.col(name).is_null() for name in needed))
            if n := rows.filter(pl.col(listed).is_not_null(), lacks).height:
                yield UNLISTED(model=model, outcome=outcome, n=n, total=rows.height)
