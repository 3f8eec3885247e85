"""Run the commands in Markdown pages, and check the output that the pages show.

Each page runs in a scratch folder with a copy of examples/. Every `sh` block runs, and so does each
`python` block that starts with an import. An `output` block shows what the block before it prints,
and a line `...` in it stands for lines that are left out. Its words must match. Its numbers may
differ as sampling does between machines. `--update` rewrites those blocks from the real output.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
BLOCK = re.compile(r"^```(sh|python|output)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")
GAP = "...\n"
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def excerpts(shown: str, printed: str) -> list[str] | None:
    """For each run of lines shown, the printed lines that have its words; None if one has none."""
    found, start = [], 0
    for part in shown.split(GAP):
        words = (NUMBER.pattern.join(map(re.escape, NUMBER.split(word))) for word in part.split())
        pattern = re.compile(r"^ *" + r"\s+".join(words) + r"\n", re.MULTILINE)
        match = pattern.search(printed, start) if part.strip() else None
        if part.strip() and not match:
            return None
        found.append(match[0] if match else "")
        start = match.end() if match else start
    return found


def numbers_agree(shown: str, printed: str) -> bool:
    """To within 5%, or two in the last digit."""
    return all(
        math.isclose(float(a), float(b), rel_tol=0.05, abs_tol=2.1 / 10 ** len(a.partition(".")[2]))
        for a, b in zip(NUMBER.findall(shown), NUMBER.findall(printed), strict=True)
    )


def run_page(page: Path, update: bool) -> str:
    """What went wrong on the page, if anything."""
    text = revised = page.read_text(encoding="utf-8")
    faults, printed = [], ""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(EXAMPLES, Path(scratch, "examples"))
        for block in BLOCK.finditer(text):
            language, body = block.groups()
            if language == "output":
                found = excerpts(body, printed) if body.strip() else None
                real = GAP.join(found) if found else printed
                shift = len(revised) - len(text)
                revised = revised[: block.start(2) + shift] + real + text[block.end(2) :]
                if not (found and (update or numbers_agree(body, real))):
                    faults.append(f"It shows:\n{body}\nThe real output is:\n{printed}")
            elif language == "sh" or body.startswith("import "):
                done = subprocess.run(
                    [*INTERPRETERS[language], body],
                    cwd=scratch,
                    env=os.environ | {"COLUMNS": "100", "NO_COLOR": "1"},
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    encoding="utf-8",
                )
                printed = re.sub(r" +\n", "\n", done.stdout)
                if done.returncode:
                    faults.append(f"This failed:\n{body}\n{printed}{done.stderr}")
                    break
    if update:
        page.write_text(revised, encoding="utf-8")
    print(f"{page}: {'FAILED' if faults else 'ok'}", flush=True)
    return "".join(f"\n== {page}\n{fault}" for fault in faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--update", action="store_true")
    options = parser.parse_args()
    with ThreadPoolExecutor(2) as pool:
        sys.exit("".join(pool.map(partial(run_page, update=options.update), options.pages)) or 0)
