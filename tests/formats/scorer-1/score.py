import math


def score(reply, item):
    """The error in doublings, or None if the reply is not one positive number."""
    try:
        estimate = float(reply.replace(",", ""))
    except ValueError:
        return None
    return math.log2(estimate / float(item["truth"])) if 0 < estimate < math.inf else None
