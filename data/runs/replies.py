"""The answer and the reasoning in an assistant message, told apart."""

from collections.abc import Mapping
from typing import Any, NamedTuple

OPEN, CLOSE = "<think>", "</think>"


class Parts(NamedTuple):
    """`inline`: there was a `<think>` block. `broken`: it was unclosed, or followed the answer."""

    answer: str
    reasoning: str | None
    inline: bool
    broken: bool


def split_reply(message: Mapping[str, Any]) -> Parts:
    """Reasoning is `reasoning_content`, `reasoning`, thinking parts and `<think>` blocks."""
    content = message.get("content")
    thoughts = [_text(message.get("reasoning_content")) or _text(message.get("reasoning"))]
    if isinstance(content, list):
        thoughts += [_text(part.get("thinking")) for part in content if isinstance(part, dict)]
    text = _text(content)
    if text.lstrip().startswith("<thought>"):  # Gemma's name for the same block.
        text = text.replace("<thought>", OPEN).replace("</thought>", CLOSE)
    inline, broken = OPEN in text or CLOSE in text, False
    if CLOSE in text and OPEN not in text.partition(CLOSE)[0]:
        text = OPEN + text  # Some chat templates put the opening tag in the prompt.
    answer = ""
    while OPEN in text:
        before, _, rest = text.partition(OPEN)
        thought, closed, text = rest.partition(CLOSE)
        broken = broken or not closed or bool(before.strip())
        answer += before
        thoughts.append(thought)
    reasoning = "\n\n".join(thought.strip() for thought in thoughts if thought.strip())
    return Parts((answer + text).strip() if inline else text, reasoning or None, inline, broken)


def _text(content: object) -> str:
    """Text, or the text of a list of parts. Half a surrogate pair is not text."""
    if isinstance(content, list):
        return "".join(_text(part.get("text")) for part in content if isinstance(part, dict))
    if not isinstance(content, str):
        return ""
    return content if content.isascii() else content.encode(errors="replace").decode()
