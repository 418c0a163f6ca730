"""Kills runs at random moments, and checks that each resumes and ends as it should: kill.py KILLS [SEED]

A finished run must replay to its own weights. Under the simulator, it must also equal an uninterrupted run.
"""
import itertools
import json
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import SSPFW, read_csv
from problems import TIMEOUT, POLICIES, wait_until

STEPS = 2400
KILLS_PER_RUN = 8
LONGEST_LIFETIME = 0.02  # seconds, from the message that training begins
ERROR_MESSAGE = re.compile("error:|warning:.*checkpoint|Sanitizer")
RESULTS = ["model.safetensors", "trace.csv", "metrics.csv", "summary.json"]


def make_config(policy: dict, executor: str) -> dict:
    layers = [{"type": "linear", "out": 32}, "batch_norm", "relu", {"type": "dropout", "p": 0.25}, "linear"]
    return {"workers": 4, "policy": policy, "executor": executor, "model": {"plugin": "net", "layers": layers},
            "dataset": {"plugin": "synthetic", "rows": 500, "features": 100, "test_fraction": 0.2},
            "optimizer": {"plugin": "adam", "lr": 1e-4}, "checkpoint": {"every_seconds": 1e-3},
            "train": {"batch_size": 32, "steps_per_worker": STEPS // 4, "delay": {"type": "exponential", "mean": 2e-5}}}


def require(condition: object, message: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {message}")


def sspfw(*arguments: object) -> str:
    result = subprocess.run([SSPFW, *map(str, arguments)], capture_output=True, text=True, timeout=TIMEOUT)
    require(result.returncode == 0 and not ERROR_MESSAGE.search(result.stderr), f"{arguments}: {result.stderr}")
    return result.stderr


def run_and_kill(config: Path, out: Path, lifetime: float, counts: Counter) -> bool:
    """Returns False if the run finished first."""
    log, partial = out.with_suffix(".log"), out / "checkpoint.safetensors.partial"
    partial.unlink(missing_ok=True)  # so that one which is there afterwards is this process's
    with open(log, "w") as messages:
        process = subprocess.Popen([SSPFW, "run", config, "--out", out, "--resume"], stderr=messages)
    try:
        wait_until(lambda: "workers" in log.read_text() or process.poll() is not None)
        time.sleep(lifetime)
    finally:
        process.kill()
    status, text = process.wait(), log.read_text()
    require(status in (0, -signal.SIGKILL) and not ERROR_MESSAGE.search(text), text)
    if status != 0:
        counts.update(kills=1, during=partial.exists(), resumed="resuming at" in text)
    return status != 0


def check(config: Path, out: Path, policy: str, executor: str) -> None:
    require("identical" in sspfw("replay", out, "--out", out.with_name("replayed")), f"{policy} did not replay")
    steps = sum(int(row["steps"]) for row in read_csv(out / "trace.csv"))
    require(steps == STEPS, f"the trace of {policy} on {executor} has {steps} steps")
    if executor == "sim":
        uninterrupted = out.with_name("uninterrupted")
        sspfw("run", config, "--out", uninterrupted, "--set", "checkpoint.enabled=false")
        for name in RESULTS:
            require((out / name).read_bytes() == (uninterrupted / name).read_bytes(), f"{name} differs under {policy}")


def main() -> None:
    kills = int(sys.argv[1])
    seed = int(sys.argv[2]) if len(sys.argv) > 2 else random.randrange(10**6)
    print(f"seed {seed}", flush=True)
    rng, counts = random.Random(seed), Counter()
    policies = rng.sample(sorted(POLICIES), len(POLICIES))
    for policy, executor in zip(itertools.cycle(policies), itertools.cycle(["sim", "threads"])):
        if counts["kills"] >= kills:
            break
        with tempfile.TemporaryDirectory(prefix="sspfw-soak-") as scratch:
            config, out = Path(scratch, "config.yaml"), Path(scratch, "run")
            config.write_text(json.dumps(make_config(POLICIES[policy], executor)))
            for _ in range(min(KILLS_PER_RUN, kills - counts["kills"])):
                if not run_and_kill(config, out, rng.uniform(0, LONGEST_LIFETIME), counts):
                    break
            sspfw("run", config, "--out", out, "--resume", "--set", "checkpoint.every_seconds=60")
            check(config, out, policy, executor)
            counts.update(runs=1)
    print(f"{counts['kills']} kills in {counts['runs']} runs: {counts['during']} while a checkpoint was being written, "
          f"{counts['resumed']} of processes that had resumed from one. All runs ended as they should")


if __name__ == "__main__":
    main()
