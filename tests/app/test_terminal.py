import io
import sys

from matchlift.display import terminal


def test_users_text_is_neither_markup_nor_a_control_sequence(capsys):
    terminal.say("[bold]a[/b] :smile: \x1b[2J\rb\u202e")
    assert capsys.readouterr().out == "[bold]a[/b] :smile: \\x1b[2J\\rb\\u202e\n"


def test_a_terminal_that_lacks_a_character_gets_its_escape(monkeypatch):
    screen = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", screen)
    terminal.say("模型")
    assert screen.buffer.getvalue() == b"\\u6a21\\u578b\n"


def test_columns_align_by_width_on_screen():
    lines = terminal.table_lines(["model", "n"], [["模型", 5], ["a\nb", 120]], right=["n"])
    assert lines == ["model    n", "模型     5", "a\\nb   120"]


def test_a_log_gets_a_line_only_now_and_then(capsys, monkeypatch):
    clock = iter([0, 0.5, 2, 2, 3, 13, 13])
    with monkeypatch.context() as patch:
        patch.setattr(terminal.time, "monotonic", lambda: next(clock))
        with terminal.progress() as report:
            for done in range(4):
                report("Fitting", done, 4)
    assert capsys.readouterr() == ("", "Fitting 1/4\nFitting 3/4\n")


def test_a_screen_gets_a_bar(monkeypatch):
    class Screen(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := Screen())
    with terminal.progress() as report:
        report("Fitting [red]", 1200, 4000)
    assert "Fitting [red]" in screen.getvalue()
    assert "1,200/4,000" in screen.getvalue()
