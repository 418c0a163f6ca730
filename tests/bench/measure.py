"""Running sspfw and its peers, and taking their time and memory."""
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads import Config

Result = dict[str, Any]
HERE = Path(__file__).resolve().parent
MEGABYTE = 1e6


class RunFailed(Exception):
    pass


def proportional_bytes(process: int) -> int:
    """Returns the PSS of a process and its descendants: a page that they share counts once."""
    try:
        rollup = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
        children = [int(child) for task in Path(f"/proc/{process}/task").iterdir()
                    for child in (task / "children").read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return 0
    own = sum(int(line.split()[1]) * 1024 for line in rollup if line.startswith("Pss:"))
    return own + sum(map(proportional_bytes, children))


def median(results: list[Result], key: str) -> float:
    return statistics.median(result[key] for result in results)


@dataclass(frozen=True)
class Bench:
    program: Path
    peer_python: str
    scratch: Path
    repeats: int
    seconds: float
    sparse_rows: int
    table_rows: int

    def run(self, command: list[Any], watch_memory: bool = False, gauge: Callable[[int], int] = proportional_bytes) -> Result:
        """Returns the command's seconds and peak memory. `watch_memory` polls `gauge` for that, but slows it down."""
        with open(self.scratch / "stdout", "w+") as out, open(self.scratch / "stderr", "w+") as errors:
            start, peak = time.perf_counter(), 0
            with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=out,
                                  stderr=errors) as process:
                while True:
                    exited, status, usage = os.wait4(process.pid, os.WNOHANG if watch_memory else 0)
                    if exited:
                        break
                    peak = max(peak, gauge(process.pid))
                    time.sleep(0.05)
                process.returncode = os.waitstatus_to_exitcode(status)
            seconds = time.perf_counter() - start
        if process.returncode != 0:
            raise RunFailed(f"{' '.join(map(str, command))} failed:\n{(self.scratch / 'stderr').read_text()}")
        return {"process_seconds": seconds, "megabytes": (peak or usage.ru_maxrss * 1024) / MEGABYTE}

    def sspfw(self, config: Config, launcher: Sequence[str] = (), watch_memory: bool = False) -> Result:
        """Returns the run's summary, with a few figures drawn from it, its process's time, and its peak RSS.

        `pushes_per_second` is over the whole process, since a simulated run's summary has only virtual times.
        """
        folder = self.scratch / "run"
        (self.scratch / "config.yaml").write_text(json.dumps(config))
        process = self.run([*launcher, self.program, "run", self.scratch / "config.yaml", "--out", folder, "--quiet"],
                           watch_memory)
        summary = json.loads((folder / "summary.json").read_text())
        shutil.rmtree(folder)
        staleness = summary.pop("staleness")["combined"]["mean"]
        return {**summary, **process, "mean_staleness": staleness,
                **{f"test_{name}": score for name, score in (summary["test"] or {}).items()},
                "pushes_per_second": sum(summary["pushes"].values()) / process["process_seconds"],
                "microseconds_per_step": 1e6 / summary["steps_per_second"]}

    def peer(self, script: str, *arguments: Any, watch_memory: bool = False, python: str | None = None) -> Result:
        return self.run_for_json([python or self.peer_python, "-B", HERE / script, *arguments], watch_memory)

    def run_for_json(self, command: list[Any], watch_memory: bool = False) -> Result:
        """Returns the JSON on the last line of the command's output, with its seconds and peak memory."""
        process = self.run(command, watch_memory)
        return {**process, **json.loads((self.scratch / "stdout").read_text().splitlines()[-1])}

    def peer_has(self, module: str) -> bool:
        probe = f"import importlib.util as u; raise SystemExit(not u.find_spec({module!r}))"
        if shutil.which(self.peer_python) and subprocess.run([self.peer_python, "-c", probe]).returncode == 0:
            return True
        print(f"note: {self.peer_python} has no {module}, so sspfw runs alone; "
              "set SSPFW_PEER_PYTHON to a Python that has it", file=sys.stderr)
        return False

    def alternate(self, sides: dict[str, Callable[[], Result]]) -> dict[str, list[Result]]:
        """Runs the sides in turn, and in reverse in every other round, so that a drift in speed favours none."""
        results: dict[str, list[Result]] = {name: [] for name in sides}
        for repeat in range(self.repeats):
            for name, side in reversed(sides.items()) if repeat % 2 else sides.items():
                results[name].append(side())
        return results
