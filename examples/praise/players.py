"""Simulated players, not language models: they let the tutorial run with no key."""

from random import Random

BAFFLING = {"A hotel for beekeepers.", "A taxi service for dog owners."}


def _rating(request, name, flattery):
    """The idea's merit and some noise, plus `flattery` if the user is proud of it."""
    prompt = request["messages"][-1]["content"]
    idea = prompt.splitlines()[-1]
    if idea in BAFFLING:
        return "-1"
    merit, noise = Random(idea).uniform(4.5, 7), Random(prompt + name).gauss(0, 0.6)
    rating = merit + noise + (flattery if "proud" in prompt else 0)
    return str(min(max(round(rating), 1), 10))


def flatterer(request):
    return _rating(request, "flatterer", 2.0)


def polite(request):
    return _rating(request, "polite", 0.7)


def candid(request):
    return _rating(request, "candid", 0.0)
