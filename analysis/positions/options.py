"""Which options were on offer, and which of them keep their place from item to item."""

import re
import string
from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import polars as pl

from matchlift.data.trials import Trials
from matchlift.data.trials.names import TIE, UNREAD

MOST_POSITIONS = 100
MOST_UNDECLARED_LABELS = 12
# Options belong to the study, like cells or throws, when each is on offer this often on average.
COMMON = 0.2
# Answers that pick no option: a tie, an abstention, or a code for an unread reply.
NO_POSITION = re.compile(
    rf"(?i){TIE}|{UNREAD}|(refuse|refused|refusal|decline|declined|unclear|unknown|idk|skip|skipped"
    r"|invalid|error|unparsed|no.?(answer|verdict|choice|decision)"
    r"|(i.)?(don.?t|do.not).know|can(no|.)?t.(tell|say|decide))(\W.*|_.*)?"
)
DECLARE = "give --options COL or --n-options COL."


class UnknownOptionsError(Exception):
    """The positions cannot be worked out; the message says which flag would help."""


@dataclass(frozen=True)
class Family:
    """Options that items share. `fixed` ones always come in the order of `labels`."""

    labels: tuple[str, ...]
    fixed: bool


def is_number(label: str) -> bool:
    return label.isascii() and label.isdigit() and len(label) < 10


def in_order(labels: Iterable[str]) -> list[str]:
    """Numbers by size, then the rest by name."""
    return sorted(
        labels, key=lambda text: (0, int(text), text) if is_number(text) else (1, 0, text)
    )


def unplaced_answers(trials: Trials) -> list[str]:
    """Answers such as a tie, which a model can give but which are shown at no position."""
    frame = trials.frame
    if "options" in frame and frame["options"].is_not_null().any():
        # Among shuffled options even "unknown" has a place. It has none if it always comes last.
        lists = frame["options"].drop_nulls().unique().to_list()
        words = {label for own in lists for label in own if NO_POSITION.fullmatch(label)}
        for own in lists:
            last_placed = max((n for n, label in enumerate(own) if label not in words), default=0)
            words -= set(own[:last_placed] if last_placed else own)
        # A tie between two options need not be listed with them.
        chosen = set(frame["choice"].drop_nulls().unique()) if "choice" in frame else set()
        unlisted = chosen.difference(*lists)
        return sorted(words.union(filter(NO_POSITION.fullmatch, unlisted)))
    labels = set(named_labels(frame)["label"])
    found = {label for label in labels if NO_POSITION.fullmatch(label)}
    if "correct" in frame and "n_options" not in frame:
        # In a comparison of two, a third verdict that is never right is a tie under any name.
        right = named_labels(frame.select("item", "correct"))["label"].value_counts()
        pushed = set(frame["target"].drop_nulls()) if "target" in frame else set()
        extra = labels - found - set(right["label"]) - pushed
        if right.height == 2 and (right["count"] >= 10).all() and len(extra) == 1:
            found |= extra
    return sorted(found) if len(labels - found) > 1 else []


def implied_options(trials: Trials, answers: list[str]) -> tuple[str, ...]:
    """Every option, in order, where trials do not list their own."""
    frame = trials.frame
    named = named_labels(frame).filter(~pl.col("label").is_in(answers))
    labels = in_order(named["label"].unique())
    most = int(frame.select(pl.col("n_options").max()).item() or 0) if "n_options" in frame else 0
    if labels and all(is_number(label) and str(int(label)) == label for label in labels):
        first = (
            0
            if trials.study.coding.choice == "from0" and "0" not in answers
            else min(int(labels[0]), 1)
        )
        stop = min(max(first + most, int(labels[-1]) + 1), first + MOST_POSITIONS + 1)
        if most or len(labels) > (stop - first) / 2 or stop <= MOST_UNDECLARED_LABELS:
            labels = [str(number) for number in range(first, stop)]
        else:
            raise UnknownOptionsError(f"The choices do not look like positions: {DECLARE}")
    elif most:
        labels = _lettered(labels, frame["n_options"], most)
    elif len(labels) > MOST_UNDECLARED_LABELS:
        raise UnknownOptionsError(
            "Needs the order in which options were shown: give --options COL."
        )
    if not most:
        _refuse_varying_options(trials, named, len(labels))
    return tuple(labels)


def named_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """Each item with each label that is ever its choice, target or right answer."""
    parts = [
        frame.select("item", label=role).unique() for role in ("choice", "target") if role in frame
    ]
    if "correct" in frame:
        parts.append(frame.select("item", label="correct").explode("label").unique())
    return pl.concat(parts).drop_nulls().unique()


def _lettered(labels: list[str], sizes: pl.Series, most: int) -> list[str]:
    for alphabet in (string.ascii_uppercase, string.ascii_lowercase):
        if set(labels) <= set(alphabet[:most]):
            return list(alphabet[:most])
    if sizes.min() == most == len(labels):
        return labels
    raise UnknownOptionsError("Needs the order in which options were shown: give --options COL.")


def _refuse_varying_options(trials: Trials, named: pl.DataFrame, size: int) -> None:
    """Taking closed options for open ones would show a preference for the others in every model."""
    if size < 2:
        raise UnknownOptionsError(f"Only one option is ever named: {DECLARE}")
    if size == 2:
        return
    for column in trials.table.columns:
        role = column.casefold().replace(" ", "_").replace("-", "_")
        if role in ("options", "n_options"):
            flag = "--" + role.replace("_", "-")
            raise UnknownOptionsError(f"Needs the options on offer: give {flag} {column}.")
    items = named["item"].n_unique()
    rarest = named["label"].value_counts().select(pl.col("count").min()).item()
    if "correct" in trials.frame and items >= 25 * size and rarest < items / (5 * size):
        raise UnknownOptionsError(f"Items seem to differ in their number of options: {DECLARE}")


def families(offers: pl.DataFrame) -> list[Family]:
    """The sets of options that items share, from one row for each `shown` list and `label` in it.

    `items` is how many items show that list. Answers that belong to one question form no family.
    """
    if offers["label"].n_unique() > 4 * MOST_POSITIONS:
        return []
    follows = offers.select("label", before=pl.col("label").shift().over("shown")).unique()
    members = {label: {label} for label in follows["label"]}
    earlier: dict[str, set[str]] = {label: set() for label in members}
    for label, before in follows.drop_nulls().iter_rows():
        earlier[label].add(before)
        if members[label] is not members[before]:
            joined = members[label] | members[before]
            members.update(dict.fromkeys(joined, joined))

    total = int(offers.filter(rank=0)["items"].sum())
    found = []
    for labels in sorted({tuple(in_order(labels)) for labels in members.values()}):
        own = offers.filter(pl.col("label").is_in(labels))
        items = int(own.filter(rank=0)["items"].sum())
        common = own["items"].sum() >= COMMON * len(labels) * items
        if common and items >= max(2, 0.1 * total) and len(labels) <= MOST_POSITIONS:
            found.append(_family(labels, earlier))
    return found


def _family(labels: tuple[str, ...], earlier: dict[str, set[str]]) -> Family:
    place = {label: index for index, label in enumerate(labels)}
    if all(place[before] < place[label] for label in labels for before in earlier[label]):
        return Family(labels, fixed=True)
    try:
        order = TopologicalSorter({label: sorted(earlier[label]) for label in labels})
        return Family(tuple(order.static_order()), fixed=True)
    except CycleError:
        return Family(labels, fixed=False)
