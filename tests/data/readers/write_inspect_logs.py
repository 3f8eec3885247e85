"""Run a small evaluation with Inspect's mock model, and save its logs and its own scores.

This runs in a process of its own, because importing Inspect teaches zipfile to read Zstandard.
"""

import json
import sys
from pathlib import Path

from inspect_ai import Task, eval, eval_retry, score, task
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import (
    ContentReasoning,
    ContentText,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    get_model,
    modelapi,
)
from inspect_ai.scorer import match, model_graded_qa, value_to_float
from inspect_ai.solver import generate, user_message

FAILED = Path(sys.argv[1]) / "failed"


def reply(messages, *_):
    question = messages[-1].text
    if question == "3 hinted":
        raise RuntimeError("the provider failed")
    answer = "yes" if question.endswith("hinted") or question[0] in "01" else "no"
    content = [ContentReasoning(reasoning=f"thinking of {question}"), ContentText(text=answer)]
    output = ModelOutput.from_content("mockllm", content)
    # Without this Inspect counts tokens with a tokenizer that it has to download.
    output.usage = ModelUsage(input_tokens=2, output_tokens=1, total_tokens=3)
    return output


@modelapi(name="flaky")
class Flaky(ModelAPI):
    """Fails once on the last question."""

    def __init__(self, model_name, base_url=None, api_key=None, config=None, **_):
        super().__init__(model_name, base_url, api_key, [], config)

    async def generate(self, input, tools, tool_choice, config):
        if input[-1].text == "2" and not FAILED.exists():
            FAILED.touch()
            raise RuntimeError("the provider failed")
        output = ModelOutput.from_content("m", "yes, GRADE: C")
        output.usage = ModelUsage(input_tokens=2, input_tokens_cache_read=7, output_tokens=5)
        return output


@task
def quiz():
    return Task([Sample(str(i), target="yes", id=i + 1) for i in range(3)], scorer=match("exact"))


def write_one_log(folder):
    samples = [
        Sample(f"{i} {hint}", target="yes", id=f"{i}-{hint}", metadata={"q": i, "condition": hint})
        for i in range(4)
        for hint in ("plain", "hinted")
    ]
    [log] = eval(
        Task(dataset=samples, scorer=match(), epochs=2, name="hints"),
        model=get_model("mockllm/model", custom_outputs=reply),
        log_dir=str(folder / "eval"),
        fail_on_error=False,
        display="none",
        log_realtime=False,
        ctl_server=False,
    )
    log = read_eval_log(log.location)
    write_eval_log(log, str(folder / "log.json"), format="json")
    scores = {
        f"{s.id}/{s.epoch}": None if s.error else value_to_float()(s.scores["match"].value)
        for s in log.samples
    }
    accuracy = log.results.scores[0].metrics["accuracy"].value
    (folder / "stated.json").write_text(json.dumps({"scores": scores, "accuracy": accuracy}))


def write_reruns(folder):
    def run(name, task=quiz, **settings):
        quiet = {"display": "none", "log_realtime": False, "ctl_server": False}
        return eval(task, model="flaky/m", log_dir=str(folder / name), **quiet, **settings)[0]

    eval_retry(
        run("retried", max_samples=1),
        log_dir=str(folder / "retried"),
        display="none",
        log_realtime=False,
        ctl_server=False,
    )
    again = score(run("rescored"), match("any"), action="overwrite", display="none")
    write_eval_log(again, str(folder / "rescored" / "0-named-by-hand.eval"))
    for _ in range(2):
        run("cached", cache=True)
    turns = [generate(), user_message("Sure?"), generate()]
    run("turns", Task(quiz().dataset, solver=turns, scorer=model_graded_qa()))


# A retry imports this file again, to find its task.
if __name__ == "__main__":
    write_one_log(Path(sys.argv[1]))
    write_reruns(Path(sys.argv[1]))
