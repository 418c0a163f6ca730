"""Benchmarks of `sspfw serve` on loopback: exchanges, the pause after a process is killed, and many processes."""
import csv
import json
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from pathlib import Path

from measure import Bench, Result, RunFailed
from mpi import MLP_WEIGHTS, idle_config
from workloads import Config

MANY_PROCESSES = 100
PATIENCE = 120  # seconds, after which a run counts as hung


def serve(bench: Bench, config: Config, processes: int, encrypt: bool = True, kill_after: float | None = None,
          read: Callable[[Path], Result] = lambda folder: {}) -> Result:
    """Returns a run's summary, with what `read` finds in its folder. `kill_after` is in seconds, for the first process."""
    if not (bench.program.parent / "plugins/modules/zeromq.so").exists():
        raise RunFailed("it needs ZeroMQ: run `./bootstrap zeromq`, and then `make bench`")
    folder, path, messages = bench.scratch / "run", bench.scratch / "config.yaml", bench.scratch / "stderr"
    path.write_text(json.dumps({**config, "executor": {"type": "serve", "wait_for": processes, "encrypt": encrypt}}))
    with ExitStack() as stack:
        errors = stack.enter_context(open(messages, "w"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)

        def start(*arguments: str | Path) -> subprocess.Popen[bytes]:
            process = stack.enter_context(subprocess.Popen([bench.program, *arguments], stdin=subprocess.DEVNULL, stderr=errors))
            stack.callback(process.kill)
            return process

        server = start("serve", path, "--out", folder)
        first, *_ = [start("work", path, "--join", folder / "join.key", "--threads", "1", "--quiet") for _ in range(processes)]
        kill_at, deadline = None, time.monotonic() + bench.seconds + PATIENCE
        while server.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
            if kill_after is not None and kill_at is None and messages.read_text().count("has joined") == processes:
                kill_at = time.monotonic() + kill_after
            if kill_at is not None and time.monotonic() >= kill_at:
                first.kill()
        if server.returncode != 0:
            raise RunFailed(f"sspfw serve {'hangs' if server.returncode is None else 'failed'}:\n{messages.read_text()}")
        return {**json.loads((folder / "summary.json").read_text()), **read(folder)}


def read_rows(path: Path) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def compare_with_zeromq(bench: Bench, floats: int, encrypt: bool) -> dict[str, list[Result]]:
    bare = [bench.program.parent / "tests/bench/zeromq_ping_pong", floats, bench.seconds, "curve" if encrypt else "plain"]
    return bench.alternate({"sspfw": partial(serve, bench, idle_config(bench, floats, 1, seconds=bench.seconds), 1, encrypt),
                            "bare": partial(bench.run_for_json, bare)})


def longest_round(folder: Path) -> Result:
    """Returns the longest time between the ends of two rounds, among the round of the loss and those on either side."""
    ends = sorted({row["version"]: float(row["time"]) for row in read_rows(folder / "trace.csv")}.values())
    losses = [float(row["time"]) for row in read_rows(folder / "processes.csv") if row["event"] == "lost"]
    before = sum(end <= losses[0] for end in ends) if len(losses) == 1 else 0
    if before < 2 or len(ends) < before + 3:
        raise RunFailed("it needs one loss, with a few rounds on either side; give more --seconds")
    return {"pause_seconds": max(end - start for start, end in pairwise(ends[before - 2:before + 2]))}


def kill_one_of_three(bench: Bench) -> Result:
    config = {**idle_config(bench, MLP_WEIGHTS, 6, seconds=max(bench.seconds, 2)), "policy": "sync_avg"}
    return serve(bench, config, 3, kill_after=config["train"]["seconds"] / 3, read=longest_round)


def count_hosts(folder: Path) -> Result:
    """Counts the processes that have hosted a worker which pushed, and were never lost."""
    pushers, log = {row["worker"] for row in read_rows(folder / "trace.csv")}, read_rows(folder / "processes.csv")
    hosts = {row["process"] for row in log if row["event"] == "hosts" and row["worker"] in pushers}
    return {"hosts": len(hosts - {row["process"] for row in log if row["event"] == "lost"})}


def hold_many(bench: Bench, processes: int) -> Result:
    config = {**idle_config(bench, 111, MANY_PROCESSES, seconds=bench.seconds), "policy": "sync_avg"}
    return serve(bench, config, processes, read=count_hosts)
