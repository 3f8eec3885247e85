"""Not a language model: a coder that needs no key."""

import json


def reply(request):
    trail = request["messages"][-1]["content"]
    return json.dumps({"codes": ["harm"] if "moral" in trail else []})
