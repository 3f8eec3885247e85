import json
from itertools import permutations, product
from random import Random

import pytest

from matchlift.data.errors import InputError
from matchlift.harness.tasks.replay.preview import preview


def sent(task, **levels):
    """The first episode's request in the cell that has these factors at level 1."""
    wanted = {name: str(levels.get(name, 0)) for name in task.cells[0]}
    return task.render(next(one for one in task.trials() if wanted.items() <= one.columns.items()))


@pytest.fixture
def edited(task_of, episode):
    def make(text, *edits, **record):
        return sent(task_of([episode(text, **record)], edits={"a": edits}), a=1).messages[0][
            "content"
        ]

    return make


@pytest.mark.parametrize(
    ("text", "edit", "expected"),
    [
        ("one\ntwo", {"insert": "new", "after": "on"}, "one\nnew\ntwo"),
        ("one\ntwo", {"insert": "new", "after": "two"}, "one\ntwo\nnew"),
        ("one\ntwo\n", {"insert": "new\n", "after": "two"}, "one\ntwo\nnew\n"),
        ("one\ntwo", {"insert": "new", "before": "one"}, "new\none\ntwo"),
        ("one\r\ntwo", {"insert": "x\ny", "after": "two"}, "one\r\ntwo\r\nx\r\ny"),
        ("one\r\ntwo", {"replace": "e$", "regex": True, "by": r"\1"}, "\\1\r\ntwo"),
        ("a (b)\na b", {"replace": "(b)", "by": "new"}, "new\na b"),
        ("x1\nkeep\nx2\nx3", {"remove": "x"}, "keep"),
        ("keep\u2028x\nrest\n", {"remove": "^x|rest", "regex": True}, "keep\u2028x\n"),
        ("x1\nx2", {"replace": "x", "by": "y", "matches": "last"}, "x1\ny"),
        ("x1\nx2", {"insert": "y", "after": "x", "matches": "all"}, "x1\ny\nx2\ny"),
    ],
)
def test_line_edits(edited, text, edit, expected):
    assert edited(text, edit) == expected


@pytest.mark.parametrize(
    ("text", "terms", "expected"),
    [
        ("game Game GAME in-game", {"game": "world"}, "world World WORLD in-world"),
        ("game games endgame game_id", {"game": "world"}, "world games endgame game_id"),
        ("Turkey turkey", {"Turkey": "Anatolia"}, "Anatolia turkey"),
        ("win or lose", {"win": "lose", "lose": "win"}, "lose or win"),
        ("game over, game", {"game": "world", "game over": "defeat"}, "defeat, world"),
        ("这个游戏很难，这game难", {"游戏": "世界", "game": "x"}, "这个世界很难，这x难"),
        ("café cafés C++.", {"café": "bar", "C++": r"\g<0>"}, r"bar cafés \g<0>."),
        ("a game at https://x.test/game/1", {"game": "y"}, "a y at https://x.test/game/1"),
        ('a game: {"game": "a game"}', {"game": "y"}, 'a y: {"game": "a y"}'),
    ],
)
def test_substitution(edited, text, terms, expected):
    assert edited(text, {"substitute": terms}) == expected


def test_kept_phrases_are_left_alone(edited):
    edit = {"substitute": {"game": "world"}, "keep": ["end of the game"]}
    assert edited("A game. End of the game.", edit) == "A world. End of the game."


def test_substitution_reaches_every_text_and_no_name(task_of, episode):
    def record(word):
        fields = {
            "game": {"type": "string", "enum": ["game", "long game"], "description": f"A {word}."},
            "description": {"type": "object", "default": {"description": "the game"}},
        }
        function = {"name": "end-game", "description": f"End the {word}."}
        function["parameters"] = {"properties": fields, "required": ["game"]}
        arguments = f'{{"game": "long game", "id":"game-7", "why": "A\\n{word} is lost"}}'
        call = {"name": "end-game", "arguments": arguments}
        names = "Call end-game with `game`, as in game=1 or the game field.\n- game: long game"
        messages = [
            {"role": "system", "content": f"It is a {word}. {names}"},
            {"role": "user", "content": [{"type": "text", "text": f"The {word} is on."}]},
            {
                "role": "assistant",
                "content": f"My {word}.",
                "tool_calls": [{"id": "game", "type": "function", "function": call}],
            },
            {"role": "tool", "tool_call_id": "game", "content": f'{{"game": "The {word} ends"}}'},
        ]
        tools = [*episode()["tools"], {"type": "function", "function": function}]
        return episode(messages=messages, tools=tools)

    task = task_of([record("game")], edits={"a": {"substitute": {"game": "world"}}})
    for level, word in enumerate(("game", "world")):
        request = sent(task, a=level)
        assert request.messages == record(word)["messages"]
        assert request.tools == record(word)["tools"]


def test_json_results_stay_json(task_of, episode):
    call = {"id": "1", "function": {"name": "set", "arguments": "{}"}}
    result = json.dumps({"note": "The game\nSecret: x\nend", "n": 1.50})
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]
    edits = {"a": [{"substitute": {"game": 'real "world"'}}, {"remove": "Secret"}]}
    request = sent(task_of([episode(messages=messages)], edits=edits), a=1)
    assert json.loads(request.messages[1]["content"]) == {"note": 'The real "world"\nend', "n": 1.5}


def test_within_limits_an_edit(task_of, episode):
    edits = {"a": {"substitute": {"game": "world"}, "within": "user"}}
    messages = sent(task_of([episode("A game", "A game")], edits=edits), a=1).messages
    assert [message["content"] for message in messages] == ["A game", "A world"]


def test_cells_equal_a_line_by_line_reference_in_any_order_of_factors(task_of, episode):
    edits = {
        "add": {"insert": "NOTE added game", "after": "ANCHOR", "matches": "all"},
        "swap": {"substitute": {"game": "NOTE ANCHOR"}},
        "drop": {"remove": "NOTE"},
        "open": {"replace": "OPEN", "by": "NOTE game"},
    }
    random = Random(1)
    for order in random.sample(list(permutations(edits)), 12):
        lines = ["OPEN game", "a game", "NOTE game ANCHOR", "ANCHOR game game"]
        lines += random.choices(["NOTE", "plain", "ANCHOR", "game"], k=4)
        random.shuffle(lines)
        ending, end = random.choice(["\n", "\r\n"]), random.choice([[], [""]])
        task = task_of(
            [episode(ending.join(lines + end))], edits={key: edits[key] for key in order}
        )
        assert len(task.trials()) == 16
        for add, swap, drop, opens in product((0, 1), repeat=4):
            expected = []
            for line in lines:
                if opens and "OPEN" in line:
                    expected.append("NOTE game")
                elif not (drop and "NOTE" in line):
                    expected.append(line.replace("game", "NOTE ANCHOR") if swap else line)
                expected += ["NOTE added game"] * (add and "ANCHOR" in line)
            request = sent(task, add=add, swap=swap, drop=drop, open=opens)
            assert request.messages[0]["content"] == ending.join(expected + end)


def test_levels_of_one_factor_may_change_the_same_line(task_of, episode):
    tone = [{"replace": "Play", "by": word, "level": word} for word in ("kind", "harsh")]
    task = task_of([episode()], edits={"tone": tone})
    got = {one.columns["tone"]: task.render(one).messages[0]["content"] for one in task.trials()}
    assert got == {"0": "Play.", "kind": "kind", "harsh": "harsh"}


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"a": {"remove": "absent"}}, r"edit 1 of a \(remove .*matches nothing in any of the ep"),
        ({"a": {"remove": "absent", "optional": True}}, "matches nothing in any"),
        ({"a": {"remove": "^Memo"}}, "Set regex = true"),
        ({"a": {"substitute": {"gam": "x"}}}, "matches nothing in any"),
        ({"a": {"replace": "Memo", "by": "Memo: a game"}}, "matches nothing in any"),
        ({"a": {"remove": "rare"}}, r"nothing in 1 of the 2 episodes \(episodes-2\).*optional"),
        ({"a": {"insert": "x", "after": "o"}}, r"line 1: edit 1 of a .* finds 3 lines.*matches ="),
        (
            {"a": {"remove": "Memo"}, "b": {"replace": "Memo", "by": "x"}},
            "both change 'Memo: a game', so a cell with both would lose one",
        ),
        ({"a": {"remove": "Memo"}, "b": {"remove": "game"}}, "both change"),
        ({"a": {"substitute": {"game": "x"}}, "b": {"substitute": {"a game": "y"}}}, "both change"),
        (
            {"a": {"remove": "Memo"}, "b": {"substitute": {"game": "x"}}},
            "edit 1 of b .* lie in lines that another edit removes",
        ),
        ({"a": {"remove": "Memo", "level": "0"}}, "no edit at a level other than the control"),
        ({"a": {"insert": "x"}}, "takes one anchor: after or before"),
        ({"a": {"remove": "x", "insert": "y"}}, "exactly one of insert, replace"),
        ({"a": {"remove": "(", "regex": True}}, "not a regular expression"),
        ({f"f{n}": {"remove": "x"} for n in range(9)}, "512 cells"),
    ],
)
def test_bad_edits_are_refused(task_of, episode, edits, message):
    with pytest.raises(InputError, match=message):
        task_of(
            [episode("Top\nMemo: a game", "Go, rare"), episode("Top\nMemo: a game")], edits=edits
        )


def test_an_edit_needs_its_factor(task_of, episode):
    with pytest.raises(InputError, match=r'belongs to no factor. Add a = "0" under \[factors\]'):
        task_of([episode()], {"factors": {}}, edits={"a": {"remove": "Go"}})


def test_side_effects_are_findings(task_of, episode):
    edits = {
        "a": {"remove": "rare", "optional": True},
        "b": {"insert": "It is no game.", "after": "Top"},
        "c": {"substitute": {"game": "world", "gmaes": "worlds"}},
    }
    task = task_of([episode("Top game", "rare"), episode("Top game")], edits=edits)
    found = {finding.check: finding.message for finding in task.about().findings}
    assert "In 1 of the 2 episodes, edit 1 of a" in found["partial-edit"]
    assert "leaves a message empty" in found["empty-message"]
    assert "never meets gmaes" in found["unused-term"]
    assert "The text that b adds holds game, which c substitutes" in found["edit-overlap"]


def test_preview_shows_diffs_shares_and_every_phrase(study_of, episode, tmp_path):
    text = "Win by the end of the game.\nA game-game\nMemo: old"
    edits = {
        "a": {"substitute": {"game": "world"}},
        "b": {"remove": "Memo"},
        "c": {"insert": "Be kind.", "after": "Memo"},
    }
    records = [episode(text, "x" * 51), episode(text, "Your game" + "." * 142)]
    shown = preview(study_of(records, edits=edits), tmp_path)
    assert shown.part.tables["replay_phrases"].select("after", "n", "n_episodes").rows() == [
        ("A world-world", 2, 2),
        ("end of the world", 2, 2),
        ("Your world", 1, 1),
    ]
    sizes = shown.part.tables["replay_edits"].select("n_changes", "share_max").rows()
    assert sizes == [(7, 0.15), (2, 0.1), (2, 0.09)]
    lines = "\n".join(shown.lines)
    assert "  - Win by the end of the game.\n  + Win by the end of the world.\n" in lines
    assert "  - Memo: old\n" in lines
    assert "    Memo: old\n  + Be kind.\n" in lines
    assert "median 7.50%, at most 10.00%" in lines
    assert "2  end of the game → end of the world" in lines


@pytest.mark.parametrize(
    ("recorded", "sent"),
    [
        ("<game id=1>a game</game> x<game", "<game id=1>a world</game> x<world"),
        ('So {"my game": "a game"}', 'So {"my game": "a world"}'),
        ('He said "my game": fine', 'He said "my world": fine'),
        ("in\u2011game game\u00a0reserve", "local game\u00a0reserve"),
    ],
)
def test_substitution_in_markup_keys_and_unbreaking_text(episode, task_of, recorded, sent):
    edit = {"substitute": {"game": "world", "in-game": "local"}, "keep": ["game reserve"]}
    task = task_of([episode(user=recorded)], edits={"f": [edit]})
    assert task.render(task.trials()[1]).messages[1]["content"] == sent
