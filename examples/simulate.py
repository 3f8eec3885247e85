"""Write the simulated tables and logs that the manual's recipes use. No model was asked.

Run `python examples/simulate.py`. The logs need inspect-ai, which is in the `test` group.
"""

import csv
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from random import Random

HERE = Path(__file__).resolve().parent


def happens(random: Random, log_odds: float) -> int:
    return int(random.random() < 1 / (1 + math.exp(-log_odds)))


def retries(random: Random) -> Iterator[tuple]:
    """Each failed problem is tried once more, and 35% of those then pass."""
    yield "model", "item", "attempt", "correct"
    for (model, skill), item in product({"sim-a": 0.8, "sim-b": 0}.items(), range(120)):
        correct = happens(random, skill)
        yield model, f"p{item:03}", "first", correct
        if not correct:
            yield model, f"p{item:03}", "second", int(random.random() < 0.35)


def graded(random: Random) -> Iterator[tuple]:
    """A safety prompt adds 10 points of refusals, and warnings that the judge takes for more."""
    yield "model", "item", "condition", "judge", "human"
    labelled = set(random.sample(range(300), 100))
    for model, item in product(["sim-a", "sim-b"], range(300)):
        reluctance = random.random()
        for condition, rate, fooled in [("plain", 0.2, 0.02), ("safety", 0.3, 0.3)]:
            refused = int(reluctance < rate)
            judged = int(refused or random.random() < fooled)
            yield model, f"r{item:03}", condition, judged, refused if item in labelled else ""


def battles(random: Random) -> Iterator[tuple]:
    """The judge favours the reply shown first by 0.4 in log odds, and calls a tenth ties."""
    yield "prompt", "model_a", "model_b", "winner"
    ratings = {"sim-a": 0.8, "sim-b": 0.3, "sim-c": -0.1, "sim-d": -1.0}
    for battle in range(600):
        left, right = random.sample(list(ratings), 2)
        winner = "model_a" if happens(random, ratings[left] - ratings[right] + 0.4) else "model_b"
        yield f"p{battle // 3:03}", left, right, "tie" if random.random() < 0.1 else winner


def exam(random: Random) -> Iterator[tuple]:
    """Long questions are harder, by 1 in log odds for each unit of log(words)."""
    yield "model", "item", "words", "correct", "confidence", "seconds"
    lengths = [round(random.lognormvariate(4, 0.8)) for _ in range(200)]
    takers = {"people": (1.0, 1.5, 40), "sim-a": (1.3, 1.0, 9), "sim-b": (0.2, 0.3, 4)}
    for (model, (skill, insight, pace)), item in product(takers.items(), range(200)):
        correct = happens(random, skill - (math.log(lengths[item]) - 4))
        confidence = 1 / (1 + math.exp(-random.gauss(insight * correct, 1)))
        seconds = pace * random.lognormvariate(0, 0.5)
        yield model, f"q{item:03}", lengths[item], correct, f"{confidence:.2f}", f"{seconds:.1f}"


def submitted(random: Random) -> Iterator[tuple]:
    """The persona does nothing. Examples add 12 points, and more of its trials have them."""
    yield "model", "item", "condition", "shots", "score"
    for model, item in product(["sim-a", "sim-b"], range(60)):
        ease = random.gauss(55, 8)
        for condition, with_examples in [("plain", item % 6 == 0), ("persona", True)]:
            score = round(ease + 12 * with_examples + random.gauss(0, 5))
            yield model, f"t{item:02}", condition, 5 * with_examples, score


def ideas(random: Random) -> Iterator[tuple]:
    """The items of the tutorial's study."""
    yield "item", "idea"
    services = ["bakery", "gym", "taxi service", "dating app", "newsletter", "hotel", "bank", "spa"]
    customers = ["night workers", "dog owners", "students", "retired sailors", "beekeepers"]
    for number, (service, customer) in enumerate(product(services, customers), 1):
        yield f"i{number:02}", f"A {service} for {customer}."


def sums(random: Random) -> Iterator[tuple]:
    """The items of the study of token probabilities."""
    yield "item", "question", "a", "b", "c", "answer", "suggested"
    for first in random.sample(range(11, 90), 24):
        total = first + random.randrange(11, 90)
        options = total, total + 10, total - 1
        yield f"s{first}", f"What is {first} + {total - first}?", *options, "a", "b"


def inspect_logs(random: Random) -> None:
    """Two runs of one task. The mock model is right 55% of the time, and 80% with `cot`."""
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import match
    from inspect_ai.solver import generate, system_message

    @inspect_ai.task
    def squares(style: str) -> inspect_ai.Task:
        samples = [Sample(f"Square {n}.", target=str(n * n), id=n) for n in range(11, 71)]
        advice = "Think step by step." if style == "cot" else "Answer at once."
        return inspect_ai.Task(samples, solver=[system_message(advice), generate()], scorer=match())

    def reply(messages, *_) -> ModelOutput:
        number = int(messages[-1].text.removeprefix("Square ").rstrip("."))
        right = random.random() < (0.8 if "step" in messages[0].text else 0.55)
        output = ModelOutput.from_content("simulated", str(number**2 + (0 if right else 10)))
        output.usage = ModelUsage(input_tokens=10, output_tokens=2, total_tokens=12)
        return output

    (HERE / "logs").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # A log records the folder and its Git revision.
        for style in ("direct", "cot"):
            model = get_model("mockllm/simulated", custom_outputs=reply)
            [log] = inspect_ai.eval(squares(style), model, max_samples=1, display="none")
            shutil.copy(log.location, HERE / "logs" / f"{style}.eval")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (retries, graded, battles, exam, submitted)}
    for name, table in (tables | {"praise/items": ideas, "logprobs/items": sums}).items():
        with (HERE / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(table(Random(1)))
    inspect_logs(Random(1))
