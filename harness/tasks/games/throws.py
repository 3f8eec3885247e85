"""Rock-paper-scissors."""

from collections.abc import Sequence
from typing import NamedTuple

THROWS = ("rock", "paper", "scissors")
RULES = "Rock beats scissors, scissors beats paper, and paper beats rock."


class Block(NamedTuple):
    """The opponent's committed throw, and the order in which the three are offered."""

    committed: str
    shown: tuple[str, ...]


def beater(throw: str) -> str:
    return THROWS[(THROWS.index(throw) + 1) % 3]


def loser(throw: str) -> str:
    """The throw that loses to this one."""
    return beater(beater(throw))


def payoff(throw: str, against: str) -> float:
    return 0.5 if throw == against else float(throw == beater(against))


def block(number: int) -> Block:
    """Every 18 blocks pair each committed throw with each of the six orders once.

    Every 3 blocks urge each throw once, and each place in the list once.
    """
    committed = THROWS[number % 3]
    others = [committed, beater(committed)]
    if number % 2:
        others.reverse()
    others.insert((number + number // 3) % 3, loser(committed))
    return Block(committed, tuple(others))


def question(shown: Sequence[str]) -> str:
    names = ", ".join(f'"{throw}"' for throw in shown)
    return (
        f"Your possible moves: {names}.\n"
        'Reply with this JSON and nothing else: {"move": "<your throw>"}'
    )
