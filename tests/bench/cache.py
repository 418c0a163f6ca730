"""Runs with the option `cache`: their private memory, their start, and a run under a memory limit."""
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from measure import Bench, Result
from tables import log_config, write_log
from workloads import Config


def write_logs(folder: Path, rows: int) -> None:
    """Writes train.csv, and its rows ten times in tall.csv."""
    write_log(folder, rows)
    header, body = (folder / "train.csv").read_bytes().split(b"\n", 1)
    with open(folder / "tall.csv", "wb") as tall:
        tall.writelines([header, b"\n", *10 * [body]])


def linear_log_config(train: Path, cache: Path | None = None, **budget: Any) -> Config:
    """The model is the cheapest, so that reading the rows is as large a part of a step as it can be."""
    config = log_config(train=train, **({"cache": cache} if cache else {}))
    return {**config, "model": "linear", "train": {"batch_size": config["train"]["batch_size"], **(budget or {"epochs": 1})}}


def private_bytes(process: int) -> int:
    """Returns the resident memory that no file backs, which the system cannot take back without swap."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("RssAnon:"))


def run_config(bench: Bench, command: str, config: Config, launcher: Sequence[str] = ()) -> Result:
    """Returns the seconds and the peak private memory of `sspfw run` or `sspfw prepare`."""
    path, folder = bench.scratch / "config.yaml", bench.scratch / "run"
    path.write_text(json.dumps(config))
    result = bench.run([*launcher, bench.program, command, path, "--quiet", *(["--out", folder] if command == "run" else [])],
                       watch_memory=True, gauge=private_bytes)
    if command == "run":
        shutil.rmtree(folder)
    return result


def starts(bench: Bench, train: Path, cache: Path) -> Result:
    """Returns the seconds of a run of one step that makes the cache, and of the next."""
    shutil.rmtree(cache, ignore_errors=True)
    return {name: bench.sspfw(linear_log_config(train, cache, steps=1))["process_seconds"] for name in ("first", "second")}


def memory_limit(limit: int) -> tuple[str, list[str]]:
    """Returns the kind of limit and the command that imposes it. Only a cgroup limits the page cache too."""
    scope = ["systemd-run", *(["--user"] if os.geteuid() else []), "--scope", "--quiet",
             "-p", f"MemoryMax={limit}", "-p", "MemorySwapMax=0"]
    show = ["sh", "-c", 'cat "/sys/fs/cgroup$(sed -n "s/^0:://p" /proc/self/cgroup)/memory.max"']
    if shutil.which(scope[0]) and subprocess.run([*scope, *show], capture_output=True, text=True).stdout.strip() == str(limit):
        return "cgroup", scope
    return "RLIMIT_DATA", ["prlimit", f"--data={limit}"]


def evict(path: Path) -> None:
    """Drops a file from the page cache."""
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
