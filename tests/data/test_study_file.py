import pytest

from matchlift.data.errors import InputError
from matchlift.data.study.file import dump_study, load_study, parse_study

TYPED = """
Seed = 3
outcomes = "payoff"

[columns]
item = "café"
n-options = "n"

[factors]
ethical = false
shots = 0

[contrasts.more]
factor = "shots"
levels = 5
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_study_typed_by_hand(tmp_path, encoding, newline):
    (tmp_path / "study.toml").write_bytes(TYPED.replace("\n", newline).encode(encoding))
    study = load_study(tmp_path)
    assert (study.seed, list(study.outcomes)) == (3, ["payoff"])
    assert (study.columns.item, study.columns.n_options) == (("café",), "n")
    assert study.factors == {"ethical": "false", "shots": "0"}
    assert study.contrasts["more"].levels == ("5",)


def test_a_study_copied_from_a_page(tmp_path):
    text = "```toml" + TYPED.replace(" = ", "\u00a0=\u00a0") + "```"
    (tmp_path / "study.toml").write_bytes(text.encode())
    assert load_study(tmp_path) == parse_study(TYPED)


def test_a_written_study_reads_back_in_order():
    study = parse_study(TYPED + '[data.map.c."a b"]\nshots = 1\n')
    again = parse_study(dump_study(study))
    assert again == study
    assert list(again.factors) == ["ethical", "shots"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[factor]\na = 0", 'unknown key "factor". Did you mean "factors"?'),
        ("[outcomes.y]\nbasline = 'b'", 'in [outcomes.y]. Did you mean "baseline"?'),
        ("[composite]\noutcomes = {y = 1}\ntaks = 'g'", 'in [composite]. Did you mean "task'),
        ("[columns]\nwhere = 'a'", "It belongs in [data]."),
        ("[sampler]\nseed = 1", "It belongs in the top of the file"),
        ("[priors]\nzzz = 1", "The keys are: effect, spread."),
        ("format = 2\nnovelty = 1", "has format 2, and this matchlift reads up to format 1"),
        ("format = 0", "format"),
        ("[contrasts.c]\nfactor = 'f'", '[contrasts.c] needs the key "levels"'),
        ("[outcomes.y]\nrope = -1", 'outcomes.y.rope is "-1": it should be greater than 0'),
        ("[outcomes.y]\nbounds = [0]", "outcomes.y.bounds needs more values"),
        ("[outcomes.y]\ninvalid = nan", "finite"),
        ("factors = 'condition'", "factors must be a table"),
        (
            "[factors]\ncondition = neutral",
            'The line is "condition = neutral". Put text in quotes.',
        ),
        ("[factors]\ncondition = “neutral”", "Use straight quotes."),
        ("[data]\nsimulated = True", "in lower case"),
        ('[data]\npath = "C:\\Users\\x.csv"', "single quotes"),
        ("seed = 1\nseed = 2\n", "once"),
        ("a = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_is_explained(text, message):
    with pytest.raises(InputError) as caught:
        parse_study(text)
    assert str(caught.value).startswith("study.toml")
    assert message in str(caught.value)


def test_a_missing_file_gets_a_suggestion(tmp_path):
    (tmp_path / "study.toml").touch()
    with pytest.raises(InputError, match=r'no such file.*Did you mean "study.toml"'):
        load_study(tmp_path / "stduy.toml")
