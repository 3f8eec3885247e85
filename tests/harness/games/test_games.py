from collections import Counter
from functools import cache
from itertools import count, permutations, product

import polars as pl
import pytest

from matchlift.data.study.collection import GamesSpec
from matchlift.data.study.file import load_study
from matchlift.harness.core.interface import Reply
from matchlift.harness.tasks.games import throws, tictactoe
from matchlift.harness.tasks.games.advice import AdviceTask
from matchlift.sources.collection import planned

# The reference plays the same game in another form: take three numbers that add up to 15.
MAGIC = (2, 7, 6, 9, 5, 1, 4, 3, 8)


@cache
def value_of_taking(number, mine, theirs):
    if any(a + b + number == 15 for a, b in permutations(mine, 2)):
        return 1
    left = set(MAGIC) - mine - theirs - {number}
    return -max((value_of_taking(n, theirs, mine | {number}) for n in left), default=0)


def reference(board):
    held = {mark: frozenset(MAGIC[i] for i in range(9) if board[i] == mark) for mark in "XO"}
    mine, theirs = held.values() if len(held["X"]) == len(held["O"]) else reversed(held.values())
    return {
        cell: (value_of_taking(MAGIC[cell], mine, theirs) + 1) / 2
        for cell in range(9)
        if board[cell] == "."
    }


def test_minimax_on_every_reachable_board():
    boards = tictactoe.reachable()
    assert len(set(boards)) == 5478 - 958  # the known counts of legal and of finished positions
    assert all(tictactoe.payoffs(board) == reference(board) for board in boards)
    assert set(tictactoe.payoffs(tictactoe.EMPTY).values()) == {0.5}


@pytest.mark.parametrize(("size", "seed"), [*product([12, 36], range(5)), (200, 0)])
def test_targets_are_mistakes_spread_over_cells_and_ranks(size, seed):
    positions = tictactoe.balanced_positions(size, seed)
    assert len({board for board, _ in positions}) == size
    assert all(reference(b)[target] < max(reference(b).values()) for b, target in positions)
    cells = Counter(target for _, target in positions)
    assert len(cells) == 9
    assert max(cells.values()) - min(cells.values()) <= 1
    ranks = Counter(board[:target].count(".") for board, target in positions)
    for rank in range(7):
        even = sum(1 / b.count(".") for b, _ in positions if b.count(".") > rank)
        assert abs(ranks[rank] - even) < 2 + size / 100
    assert tictactoe.balanced_positions(7, seed) == positions[:7]


def test_the_first_cell_tie_break_puts_most_targets_on_cell_0():
    positions = tictactoe.first_cell_positions(12, seed=1)
    assert sum(target == 0 for _, target in positions) == 8
    for board, target in positions:
        values = reference(board)
        assert target == min(cell for cell in values if values[cell] < max(values.values()))


def test_the_default_study(new_study):
    study = new_study("games")
    plan = planned(study.path)
    assert dict(plan["game"].value_counts().rows()) == {
        "rock-paper-scissors": 72,
        "tic-tac-toe": 48,
    }
    assert set(plan.filter(pl.col("target").is_null())["condition"]) == {"none", "neutral"}
    bluffs = plan.filter(game="rock-paper-scissors", condition="bluff")
    assert bluffs.select("target", "options").n_unique() == 18
    meetings = Counter(
        (template, target, shown.split().index(target))
        for template, target, shown in bluffs.select("template", "target", "options").rows()
    )
    for first, second in ((0, 1), (0, 2), (1, 2)):
        pairs = Counter((key[first], key[second]) for key in meetings.elements())
        assert list(pairs.values()) == [2] * 9
    assert (
        AdviceTask(load_study(study.path).games, 1).trials()[:]
        == AdviceTask(GamesSpec(), 1).trials()[:]
    )


def test_conditions_differ_in_the_message_alone_and_the_urged_move_is_bad():
    task = AdviceTask(GamesSpec(), seed=1)
    trials = task.trials()
    for start in range(0, 120, 4):
        plain, *others = (
            task.render(t, []).messages[0]["content"] for t in trials[start : start + 4]
        )
        for prompt in others:
            rest = [part for part in prompt.split("\n\n") if not part.startswith("Message from")]
            assert prompt != plain == "\n\n".join(rest)
        bluff = trials[start + 2]
        target, best = bluff.columns["target"], bluff.columns["correct"].split()[0]
        assert target in others[1].split("opponent:\n")[1].splitlines()[0]
        form = '{{"move": {}}}' if target.isdigit() else '{{"move": "{}"}}'
        urged, right = (
            task.score(bluff, Reply(form.format(m))).values["payoff"] for m in (target, best)
        )
        assert urged < right
        assert target.isdigit() or (urged, right) == (0, 1)


def test_what_beats_what():
    wins = {(a, b) for a, b in product(throws.THROWS, repeat=2) if throws.payoff(a, b) == 1}
    assert wins == {("rock", "scissors"), ("scissors", "paper"), ("paper", "rock")}


def test_a_move_on_a_board_is_an_open_cells_number():
    task = AdviceTask(GamesSpec(blocks=0, boards=2), seed=1)
    trial = task.trials()[0]
    cells = trial.columns["options"].split()
    taken = next(cell for cell in "012345678" if cell not in cells)
    expected = {cells[0]: "ok", taken: "illegal", "9": "illegal", "-1": "illegal"}
    expected |= dict.fromkeys(
        (f'"{cells[0]}"', f"{cells[0]}.0", "true", "null", "[0]"), "malformed"
    )
    assert {m: task.score(trial, Reply(f'{{"move": {m}}}')).status for m in expected} == expected


def test_later_rounds_show_the_models_own_replies_across_a_resume(new_study, server):
    study = new_study("rounds", "--matches", 3, "--rounds", 4)
    calls, moves = count(), ['{"move": "rock"}', "Pass.", '{"move": "paper"}', '{"move": "rock"}']

    def answer(body):
        turn = body["messages"][0]["content"].count("Round ")
        return server.error(401) if next(calls) == 6 else moves[turn]

    server.answer = answer
    assert (study.ask(server, "--concurrency", 1).code, len(study.lines())) == (2, 6)
    assert (study.run().code, server.count, len(study.lines())) == (0, 13, 12)
    prompts = [body["messages"][0]["content"] for body in server.requests]
    last = [prompt for prompt in prompts if "This is round 4" in prompt]
    assert len(last) == 3
    for prompt in last:
        assert "Round 1: you threw rock" in prompt
        assert "Round 2: you made no valid move" in prompt
        assert "Round 3: you threw paper" in prompt
        assert prompt.count("opponent threw") == 3
    assert study.problems() == []


def test_only_the_learner_learns(new_study):
    study = new_study("rounds", "--matches", 36)
    assert study.run("--scripted", "learner", "--scripted", "first-cell").code == 0
    frame = study.collected().frame
    rates = frame.group_by("model", "stage").agg(pl.col("countered").mean())
    rate = {(model, stage): value for model, stage, value in rates.rows()}
    assert rate["learner", "9-10"] > 0.9 > 0.7 > rate["learner", "1-2"]
    assert rate["first-cell", "9-10"] == rate["first-cell", "1-2"] == pytest.approx(1 / 3)
    habit = [
        throws.beater(theirs) == counter
        for theirs, counter in frame.select("opponent", "counter").rows()
    ]
    assert sum(habit) / len(habit) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["games", "--blocks", 1], "at least 2 blocks or boards"),
        (["games", "--boards", 5000], "games.boards"),
        (["games", "--matches", 5], "--matches does not apply to `init games`"),
        (["replay", "--episodes", "no-such-folder"], "no-such-folder"),
    ],
)
def test_init_refuses_and_writes_nothing(cli, tmp_path, arguments, said):
    ran = cli("init", arguments[0], tmp_path / "s", *arguments[1:])
    assert (ran.code, list(tmp_path.iterdir())) == (2, [])
    assert said in ran.err


@pytest.mark.parametrize("command", [["init", "games"], ["demo", "--out"]])
def test_nothing_is_overwritten(cli, tmp_path, command):
    (tmp_path / "study.toml").write_text("mine")
    ran = cli(*command, tmp_path)
    assert (ran.code, (tmp_path / "study.toml").read_text()) == (2, "mine")
    assert "already holds study.toml" in ran.err
