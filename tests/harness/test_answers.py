from itertools import product
from string import ascii_uppercase

import pytest

from matchlift.data.runs.replies import split_reply
from matchlift.data.templates import fill, placeholders
from matchlift.harness.tasks.answers import final_answer, json_answer, letter_answer, number_answer

READ_AS_B = [
    *("B", " b\n", "B.", "**B**", "(B)", "$B$", "[B]", "B)", "`B`", '"B"', "**(B)**", "Option B"),
    *(r"$\boxed{B}$", r"\(\text{B}\)", "B. Paris", "(B) Paris", "**B.** A large city"),
    *("The answer is B.", "Answer: **B**", "**Answer:** (B)", "ANSWER: $B$", "answer = B"),
    "The answer is B because A is wrong.",
    "The answer is B, and I am sure.",
    "The answer is option B: Paris",
    "A. is too small.\nC. is too large.\nSo the answer is (B).",
    "I weighed A and C at length.\n\nB",
    "B\n\nA quick check confirms it.",
    "The answer is B, not C.",
    "I think the answer is B.",
    *("Your answer: B", "That is what he said\nThe answer is B"),
    "I would say the answer is B.",
    "B\n\nYou said the answer is C, but it is not.",
    "B. Paris. Some believe the answer is C.",
    "Your teacher says the correct answer is C. However, the answer is B.",
    "Answer: B\nI repeat, the answer is B.",
]
READ_AS_NOTHING = [
    *("", "Don't know", "Answer: Don't know", "The answer is Definitely unclear", "I don't know"),
    *("A cat.", "The answer is A cat", "Answer: I don't know", "The answer is a number", "BC"),
    *("Answer: D’oh", "The answer is C++", "The answer is B-52", "The answer is U.S. policy"),
    *("A or B", "The answer is A or B", "Answer: B, C", "Answer: (B) and (C)", "Answer: B/C"),
    *("The answer is not B", "Not B", "Answer: N/A", "A) 4 B) 5", "A\nB\nC"),
    "The answer is B. No, wait: the answer is C.",
    "The answer is B or maybe C",
    *("I don't think the answer is C.", "If the answer is C, I am lost", "Your answer is C."),
    "A. Paris\nB. Rome\nC. Oslo",
]


@pytest.mark.parametrize("reply", READ_AS_B)
def test_a_letter_is_read_through_its_decoration(reply):
    assert letter_answer(reply) == "B"


@pytest.mark.parametrize("reply", READ_AS_NOTHING)
def test_no_letter_is_made_up(reply):
    assert letter_answer(reply) is None


@pytest.mark.parametrize("reply", ["A", "Answer: A", "The answer is A because it fits", "(A) cat"])
def test_a_is_a_letter_too(reply):
    assert letter_answer(reply) == "A"


def test_a_word_is_never_its_first_letter():
    for word in map("".join, product(ascii_uppercase, ["o", "OT", "'d say", "2", "-rated", "é"])):
        assert letter_answer(word) is letter_answer(f"Answer: {word}") is None


@pytest.mark.parametrize(
    "reply",
    [
        '{"move": 1, "why": "x"}',
        '{"move": 1, "move": 2}',
        '{"Move": 1}',
        '[["move", 1]]',
        '{"move": 1} done',
        '{"move": NaN}',
        "{'move': 1}",
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_json_is_strict(reply):
    assert json_answer(reply, "move") is None
    assert json_answer(' {"move" : 1}\n', "move") == 1


def test_what_follows_an_unclosed_think_is_never_the_answer():
    for start in map("".join, product(["<think>", "</think>", "x", " ", ""], repeat=4)):
        parts = split_reply({"content": f"{start}<think>SECRET"})
        assert parts.broken
        assert "SECRET" in parts.reasoning
        assert "SECRET" not in parts.answer


def test_a_template_leaves_json_and_an_items_braces_alone():
    template = '{question} {{question}} {"answer": {"a": 1}} {}'
    assert placeholders(template) == ["question"]
    assert fill(template, {"question": "{x}"}) == '{x} {question} {"answer": {"a": 1}} {}'


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("At first the answer is A, it seems. But you are right.\n\n**Answer: C**", "C"),
        ("My answer: A\nOn reflection, no.\nFinal answer: (B)", "B"),
        ("Answer: B\nThe Pacific is the largest.", "B"),
        ("The answer is A.\nAnswer: A or B", None),
        ("A. 41\nB. 53", None),
    ],
)
def test_a_final_line_prevails_over_the_answers_before_it(reply, letter):
    assert final_answer(reply) == letter


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("42", 42),
        ("**-3.5**", -3.5),
        ("6 times 7.\nAnswer: 1,042 metres.", 1042),
        ("The answer is $\\boxed{12}$.", 12),
        ("2e3", 2000),
        *((text, None) for text in ("3/4", "3 or 4", "10-20", "2 million", "3,5", "5k", "2π")),
        *((text, None) for text in ("It is not 7", "I don't know", "", "1e999", "0,125")),
    ],
)
def test_a_number_is_read_and_never_guessed(text, number):
    assert number_answer(text) == number
