"""The results that EvalPlus writes for HumanEval+ and MBPP+."""

import re

from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import from_records
from matchlift.data.readers.logs.record import SETUP, Log, Setup, add_fields, recorded
from matchlift.data.readers.table import Contents
from matchlift.data.trials import OK


def _recognises(file: File) -> bool:
    tasks = file.document.get("eval") if isinstance(file.document, dict) else None
    samples = next(iter(tasks.values()), None) if isinstance(tasks, dict) else None
    first = next(iter(samples), None) if isinstance(samples, list) else None
    return isinstance(first, dict) and "base_status" in first


def _read(file: File) -> Contents:
    """Only the file's name says which model it was. A solution that timed out has failed."""
    path = file.path
    stem = re.sub(r"[._]?(eval_results)?\.json(\.\w+)?$", "", path.name)
    model = path.resolve().parent.name if stem in ("", "samples") else stem
    setup = Setup({}, recorded({"dataset_hash": file.document.get("hash")}))
    shared, rows = {SETUP: setup.key}, []
    for item, samples in file.document["eval"].items():
        for number, sample in enumerate(samples, 1):
            row = {"model": model, "task": item.rpartition("/")[0] or "evalplus", "item": item}
            row |= {"repetition": number, "status": OK, "base": sample["base_status"] == "pass"}
            if sample.get("plus_status"):
                row["plus"] = row["base"] and sample["plus_status"] == "pass"
            add_fields(row, {k: v for k, v in sample.items() if not k.endswith("_tests")}, "sample")
            rows.append(row | shared)
    frame = from_records(rows, file.name)
    scores = tuple(name for name in ("base", "plus") if name in frame.columns)
    return Contents(frame, log=Log(scores, (setup,)))


READER = Reader(("json",), _recognises, _read)
