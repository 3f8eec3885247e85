"""How long trials.html takes to write, to open in Chromium, and to search.

    python benchmarks/trials_page.py [--trials 40000]

The trials are simulated: 4 models under 2 conditions, each with a prompt of 100 random words and a
reply of 150. No model is fitted.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare
from matchlift.reports import trials_page
from matchlift.sources.trial_table import trial_table

MOST_SECONDS = 2.0


def simulated(trials: int) -> pl.DataFrame:
    rng = np.random.default_rng(1)
    model, item, treated = np.indices((4, trials // 8, 2)).reshape(3, -1)
    vocabulary = pl.Series([f"{number:x}" for number in rng.integers(2**20, size=5000)])

    def texts(count: int, words: int) -> pl.Series:
        chosen = vocabulary.gather(rng.integers(len(vocabulary), size=count * words))
        return chosen.reshape((count, words)).arr.join(" ")

    return pl.DataFrame(
        {
            "model": model,
            "item": item,
            "treated": treated,
            "score": rng.integers(2, size=len(item)),
            "prompt": texts(trials // 4, 100).gather(2 * item + treated),
            "reply": texts(len(item), 150),
        }
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40_000)
    study = build_study({"factors": {"treated": "0"}, "outcomes": {"score": {}}})
    trials = prepare(simulated(parser.parse_args().trials), study)
    start = time.process_time()
    shown = trials_page.within_limit(trials)
    content = trials_page.page(shown, trial_table(shown), trials.frame.height)
    print(f"written  {time.process_time() - start:5.2f} CPU-s, {len(content) / 1e6:.0f} MB")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        path = Path(scratch, "trials.html")
        path.write_bytes(content)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("article")
        opened = time.perf_counter() - start
        metrics = session.send("Performance.getMetrics")["metrics"]
        cpu = next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")
        page.get_by_label("Search").fill("no such words")
        page.get_by_text("No trial fits").wait_for(timeout=120_000)
        searched = time.perf_counter() - start - opened
    print(f"searched {searched:5.2f} s")
    print(f"opened   {opened:5.2f} s ({cpu:.2f} CPU-s), at most {MOST_SECONDS:g} s")
    return 0 if opened <= MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
