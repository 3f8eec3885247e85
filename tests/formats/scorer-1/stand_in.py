"""Not a language model: it lets the example run with no key."""

import csv
import random
import re
from pathlib import Path

with Path(__file__).with_name("items.csv").open(encoding="utf-8") as file:
    TRUTHS = {row["question"]: float(row["truth"]) for row in csv.DictReader(file)}


def reply(request):
    """A noisy estimate, pulled a quarter of the way to any guess, on a log scale."""
    prompt = request["messages"][-1]["content"]
    truth = next(value for question, value in TRUTHS.items() if prompt.endswith(question))
    guess = re.match(r"Somebody guessed (\d+)", prompt)
    pull = (int(guess[1]) / truth) ** 0.25 if guess else 1
    return str(round(truth * pull * random.lognormvariate(0, 0.2)))
