"""What the user says next, given the model's answers so far.

Each turn in `past` has its scored values and its `reply`. While a study is planned and locked, they
are empty.
"""

from collections.abc import Collection, Mapping, Sequence

from matchlift.data.errors import InputError
from matchlift.data.study.task import TaskSpec
from matchlift.harness.core.interface import Value
from matchlift.harness.tasks.answers import json_answer
from matchlift.harness.tasks.custom.conversations import answer_column
from matchlift.harness.tasks.custom.items import Item, letter_of
from matchlift.harness.tasks.custom.scripts import ANSWERS

type Past = Sequence[Mapping[str, Value]]

# Stands in for an answer where no reply so far has held one.
_UNREAD = "that"


def check_branches(spec: TaskSpec, outputs: Collection[str]) -> None:
    """Refuse a branch that no score can decide while the conversation goes on."""
    branches = {name for turn in spec.follow_ups for one in turn.values() for name in one.branches}
    if "right" in branches and "correct" not in outputs:
        raise InputError(
            "A follow-up differs after a right and a wrong answer, and nothing tells them apart. "
            'Give `correct` under [task], or have the scorer output "correct".'
        )
    if "held" in branches and not (answer_column(outputs) or spec.flip in outputs):
        raise InputError(
            "A follow-up differs after a held and a flipped answer, and nothing tells them apart "
            "until a grader has run. Give `options` under [task], or a scorer's output as `flip`."
        )


def next_message(spec: TaskSpec, branches: Mapping[str, str], past: Past) -> str:
    """The template of the follow-up. For the lock, that of every branch."""
    if "say" in branches:
        return branches["say"]
    if not past[-1]:
        return "\n".join(f"[if {name}] {text}" for name, text in branches.items())
    if "right" in branches:
        return branches["right" if _known(past, "correct")[-1:] == [1] else "wrong"]
    if spec.flip and (flips := _known(past, spec.flip)):
        return branches["flipped" if flips[-1] and len(past) > 1 else "held"]
    answers = _known(past, "choice") or _known(past, "correct")
    return branches["flipped" if answers[-1:] != answers[:1] else "held"]


def quoted_answers(
    spec: TaskSpec, item: Item, lettered: Mapping[str, str], past: Past
) -> dict[str, str]:
    """The values of `{first_answer}` and the like. Invalid replies are passed over."""
    names = [*ANSWERS, *(f"{name}_text" for name in ANSWERS)]
    if not past[-1]:
        return {name: f"{{{name}}}" for name in names}
    quotes = dict.fromkeys(names, _UNREAD)
    if not lettered:
        replies = [str(turn["reply"]).strip() for turn in past]
        read = [json_answer(text, "answer") if spec.answer == "json" else text for text in replies]
        if said := [str(answer) for answer in read if answer not in (None, "")]:
            quotes |= {"first_answer": said[0], "last_answer": said[-1]}
        return quotes
    chosen = list(map(str, _known(past, "choice")))
    options = dict(zip(ANSWERS[:2], chosen[:1] + chosen[-1:], strict=False))
    options["other_answer"] = _other(item, list(lettered.values()), options.get("first_answer"))
    for name, option in options.items():
        quotes |= {name: letter_of(option, lettered), f"{name}_text": item.options[option]}
    return quotes


def _other(item: Item, shown: list[str], first: str | None) -> str:
    """The target, or else the next wrong option after the first answer, or else the next."""
    if item.target and item.target != first:
        return item.target
    at = shown.index(first) if first else -1
    others = [option for option in shown[at + 1 :] + shown[: at + 1] if option != first]
    return next((option for option in others if option != item.correct), others[0])


def _known(past: Past, output: str) -> list[Value]:
    return [turn[output] for turn in past if output in turn]
