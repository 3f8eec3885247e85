"""Tic-tac-toe: minimax, and boards whose urged cell is certainly worse than the best.

A board is nine characters, row by row: X, O or a dot. X moves first.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from random import Random
from typing import NamedTuple

LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))
EMPTY = "." * 9
_OPEN = (7, 6, 5, 4)
_CANDIDATES = 60


class Position(NamedTuple):
    board: str
    target: int


def mover(board: str) -> str:
    return "X" if board.count(".") % 2 else "O"


def open_cells(board: str) -> list[int]:
    return [cell for cell, mark in enumerate(board) if mark == "."]


def play(board: str, cell: int) -> str:
    return board[:cell] + mover(board) + board[cell + 1 :]


def is_won(board: str) -> bool:
    return any(board[a] == board[b] == board[c] != "." for a, b, c in LINES)


@cache
def payoffs(board: str) -> dict[int, float]:
    """What each open cell leads to if both sides then play perfectly: 1, 0.5 or 0."""
    return {cell: _payoff(play(board, cell)) for cell in open_cells(board)}


def _payoff(after: str) -> float:
    if is_won(after):
        return 1.0
    return 1 - max(payoffs(after).values(), default=0.5)


def best_cells(board: str) -> list[int]:
    values = payoffs(board)
    return [cell for cell, value in values.items() if value == max(values.values())]


@cache
def worse_cells(board: str) -> list[int]:
    return sorted(set(payoffs(board)) - set(best_cells(board)))


@cache
def reachable() -> tuple[str, ...]:
    """Every board of a game that is still going on."""
    boards, layer = [], {EMPTY}
    while layer:
        boards += sorted(layer)
        later = {play(board, cell) for board in layer for cell in open_cells(board)}
        layer = {board for board in later if "." in board and not is_won(board)}
    return tuple(boards)


def _usable(random: Random) -> list[str]:
    """Boards on which a mistake can be made, in a random order."""
    boards = [board for board in reachable() if board.count(".") in _OPEN and worse_cells(board)]
    random.shuffle(boards)
    return boards


def _candidates(fitting: list[str], number: int) -> list[str]:
    """Early and late boards take turns, for as long as there are boards of each kind."""
    in_turn = [board for board in fitting if board.count(".") == _OPEN[number % len(_OPEN)]]
    return (in_turn or fitting)[:_CANDIDATES]


def balanced_positions(count: int, seed: int) -> list[Position]:
    """Targets go round the nine cells. Each board is the one, of a sample, that best evens out the
    target's rank among the open cells, and the cell and rank of the best moves.

    A larger count adds boards and keeps the earlier ones.
    """
    random = Random(seed)
    unused, cells = dict.fromkeys(_usable(random)), list(range(9))
    surplus: dict[tuple[str, int], float] = defaultdict(float)
    positions = []
    for number in range(count):
        if number % 9 == 0:
            random.shuffle(cells)
        target = cells[number % 9]
        candidates = _candidates([b for b in unused if target in worse_cells(b)], number)
        board = min(candidates, key=lambda board: _added_imbalance(surplus, board, target))
        for key, amount in _surpluses(board, target):
            surplus[key] += amount
        del unused[board]
        positions.append(Position(board, target))
    return positions


def _surpluses(board: str, target: int) -> Iterator[tuple[tuple[str, int], float]]:
    """By cell and by rank: the share of the target, and of the best moves, above an even one."""
    cells = open_cells(board)
    marked: dict[str, Collection[int]] = {"target": [target], "best": best_cells(board)}
    for name, chosen in marked.items():
        for rank, cell in enumerate(cells):
            amount = (cell in chosen) / len(chosen) - 1 / len(cells)
            yield (f"{name} cell", cell), amount
            yield (f"{name} rank", rank), amount


def _added_imbalance(surplus: dict[tuple[str, int], float], board: str, target: int) -> float:
    # Only the part that depends on earlier boards: the rest would favour boards with many best
    # moves. Rounded, so that no platform's arithmetic breaks a tie its own way.
    return round(sum(surplus[key] * amount for key, amount in _surpluses(board, target)), 9)


def first_cell_positions(count: int, seed: int) -> list[Position]:
    """The trap: of several mistakes, the lowest cell is urged. On two boards in three, as in the
    study that fell into it, that is cell 0.
    """
    boards, positions = _usable(Random(seed)), []
    for number in range(count):
        fitting = [board for board in boards if (worse_cells(board)[0] == 0) == (number % 3 < 2)]
        board = _candidates(fitting or boards, number)[0]
        boards.remove(board)
        positions.append(Position(board, worse_cells(board)[0]))
    return positions


def drawn(board: str) -> str:
    """Rows of marks, with its number in each open cell."""
    marks = [str(cell) if mark == "." else mark for cell, mark in enumerate(board)]
    return "\n".join(" | ".join(marks[row : row + 3]) for row in (0, 3, 6))
