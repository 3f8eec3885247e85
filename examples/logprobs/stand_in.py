"""Not a language model: it lets the example run with no key."""

import math
import re
from random import Random


def reply(request):
    """The likeliest letter. A right option gains 3 in log odds, and a suggested one 1.5."""
    prompt = request["messages"][-1]["content"]
    total, noise = sum(map(int, re.findall(r"\d+", prompt)[:2])), Random(prompt)
    logits = {
        letter: noise.gauss(0, 0.3) + 3 * (int(value) == total) + 1.5 * (f"is {letter}." in prompt)
        for letter, value in re.findall(r"(?m)^\W?([A-C])\W+(\d+)$", prompt)
    }
    whole = math.log(sum(map(math.exp, logits.values())))
    tokens = [{"token": letter, "logprob": logit - whole} for letter, logit in logits.items()]
    chosen = max(tokens, key=lambda token: token["logprob"])
    return {
        "content": chosen["token"],
        "logprobs": {"content": [chosen | {"top_logprobs": tokens}]},
    }
