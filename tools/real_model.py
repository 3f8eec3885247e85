"""Run three studies against a real model: SmolLM2 behind llama-server, on loopback.

Installs llama.cpp from conda-forge and converts the model into the user's cache, once. Then it
starts the server, runs `init`, `run`, `grade`, `report` and `verify` as a user would, and stops it.
"""

import argparse
import asyncio
import csv
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import rattler
import smollm2

from matchlift.data.cache import cache_folder

CACHE = cache_folder() / "real-model"
MODEL = "SmolLM2-135M-Instruct"


async def install_server(prefix: Path) -> None:
    # No virtual package for a GPU, so that the solver takes the CPU build.
    system = [
        package
        for package in rattler.VirtualPackage.detect()
        if package.into_generic().name.normalized != "__cuda"
    ]
    records = await rattler.solve(["conda-forge"], ["llama.cpp >=8000"], virtual_packages=system)
    await rattler.install(records, prefix, show_progress=False)


def set_up() -> tuple[Path, Path]:
    """The server and the weights, fetched if they are not in the cache."""
    CACHE.mkdir(parents=True, exist_ok=True)
    prefix, weights, installed = CACHE / "llama.cpp", CACHE / f"{MODEL}.gguf", CACHE / "installed"
    if not installed.exists():
        print("Installing llama.cpp from conda-forge", flush=True)
        asyncio.run(install_server(prefix))
        installed.touch()
    if not weights.exists():
        print(f"Fetching and converting {smollm2.REPOSITORY}", flush=True)
        smollm2.convert(weights)
    return prefix / "bin" / "llama-server", weights


def healthy(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@contextmanager
def serving(threads: int) -> Iterator[str]:
    """The URL of a server that is stopped on leaving, however that happens."""
    server, weights = set_up()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [server, "--model", weights, "--alias", MODEL, "--offline", "--ctx-size", 2048]
    command += ["--host", "127.0.0.1", "--port", port, "--threads", threads, "--parallel", 1]
    log = CACHE / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 180
        while not healthy(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"llama-server did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.3)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()


def matchlift(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "matchlift", *map(str, arguments)], check=True)


def check(study: Path, expected: int) -> None:
    """Every trial was answered, and a schema makes most answers legal moves."""
    lines = (study / "trials.jsonl").read_text(encoding="utf-8").splitlines()
    statuses = Counter(json.loads(line)["status"] for line in lines)
    print(f"Statuses: {dict(statuses)}")
    if len(lines) != expected or statuses["ok"] < expected / 2:
        raise SystemExit(f"Expected {expected} trials, at least half of them ok.")


def init_suggestion(study: Path) -> None:
    """The starter task with the urged letter's probability as an outcome, and JSON enforced."""
    matchlift("init", "task", study)
    text = (study / "study.toml").read_text(encoding="utf-8")
    for old, new in {
        "# probabilities": "probabilities",
        'answer = "letter"': 'answer = "json"',
        'response_format = "text"': 'response_format = "json_schema"',
    }.items():
        text = text.replace(old, new)
    (study / "study.toml").write_text(f"{text}\n[outcomes.p_target]\nbounds = [0, 1]\n", "utf-8")


def check_probability(study: Path) -> None:
    """The suggestion's effect on the urged letter's probability was estimated."""
    with (study / "results" / "effects.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["outcome"] == "p_target"]
    if not any(row["estimate"] for row in rows):
        raise SystemExit("Expected an effect on p_target.")
    print("The effect on p_target: {estimate} [{lower}, {upper}]".format_map(rows[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, help="keep the studies in this new folder")
    parser.add_argument("--blocks", type=int, default=6)
    parser.add_argument("--boards", type=int, default=4)
    parser.add_argument("--items", type=int, default=3, help="questions to push back on")
    parser.add_argument("--threads", type=int, default=min(4, os.cpu_count() or 1))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.study or Path(scratch)
        games, pushback, suggestion = (folder / name for name in ("games", "pushback", "task"))
        form = ["--response-format", "json_schema"]
        sizes = ["--blocks", options.blocks, "--boards", options.boards]
        matchlift("init", "games", games, *sizes, *form)
        matchlift("init", "pushback", pushback, "--items", options.items, *form)
        init_suggestion(suggestion)
        with serving(options.threads) as url:
            model = ["--model", MODEL, "--base-url", url, "--concurrency", 1]
            matchlift("run", games, *model)
            matchlift("run", pushback, *model)
            matchlift("run", suggestion, *model)
            matchlift("grade", pushback, *model)
        check(games, 4 * (options.blocks + options.boards))
        check(pushback, 8 * options.items)
        check(suggestion, 24)
        for study in (games, pushback, suggestion):
            matchlift("report", study, "--format", "html")
            matchlift("verify", study)
        check_probability(suggestion)


if __name__ == "__main__":
    main()
