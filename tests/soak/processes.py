"""Kills, stops and terminates the processes of served runs while others join: processes.py ENDS [SEED]

Each run must spend exactly its budget, and replay. Under `sync_avg` and `fedavg` it must also have the weights
of a calm run on threads. Now and then the server is killed too.
"""
import itertools
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from problems import POLICIES, wait_until
from served import ServedRun

STEPS = 3600
ENDS_PER_RUN = 5
SIGNALS = [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM]
EXACT = [POLICIES["sync_avg"], {"plugin": "fedavg", "clients": 4, "local_steps": 3}]
OTHERS = [*(policy for name, policy in POLICIES.items() if name != "sync_avg"),
          {"plugin": "scaffold", "clients": 4, "local_steps": 3}, {"plugin": "fedasync", "concurrency": 4, "local_steps": 3},
          {"plugin": "fedbuff", "concurrency": 4, "buffer": 2, "local_steps": 3},
          {"plugin": "fedavg", "clients": 4, "local_steps": 3, "deadline": 0.006}]


def make_config(policy: dict, rng: random.Random) -> dict:
    layers = [{"type": "linear", "out": 32}, "batch_norm", "relu", {"type": "dropout", "p": 0.25}, "linear"]
    budget = {"steps": STEPS} if policy["plugin"] not in POLICIES or rng.random() < 0.5 else {"steps_per_worker": STEPS // 6}
    return {"workers": 6, "policy": policy, "model": {"plugin": "net", "layers": layers},
            "executor": {"type": "serve", "timeout": 0.5, "encrypt": rng.random() < 0.5},
            "dataset": {"plugin": "synthetic", "rows": 500, "features": 100, "test_fraction": 0.2},
            "optimizer": {"plugin": "adam", "lr": 1e-4}, "checkpoint": {"every_seconds": rng.choice([0.02, 0.3, 60])},
            "train": {"batch_size": 32, **budget, "delay": {"type": "exponential", "mean": 1.5e-3}}}


def end_processes(run: ServedRun, ends: int, rng: random.Random, counts: Counter) -> None:
    """A stopped process is let go on once the server has given it up, and then joins again."""
    def is_on() -> bool:
        return run.server.poll() is None

    def has_joined(process) -> bool:
        return f"has joined: pid {process.pid} " in run.server.messages

    live = [run.work(threads=rng.randint(1, 2)) for _ in range(3)]
    for _ in range(ends):
        wait_until(lambda: sum(map(has_joined, live)) >= 2 or not is_on())
        time.sleep(rng.uniform(0, 0.1))
        if not is_on():
            return
        victim, signum = rng.choice(list(filter(has_joined, live))), rng.choice(SIGNALS)
        losses = run.server.messages.count(f"(pid {victim.pid} ")
        victim.send_signal(signum)
        counts.update([signum.name], ends=1)
        if signum == signal.SIGSTOP:
            wait_until(lambda: run.server.messages.count(f"(pid {victim.pid} ") > losses or not is_on())
            victim.send_signal(signal.SIGCONT)
        else:
            live.remove(victim)
            live.append(run.work(threads=rng.randint(1, 2)))
        if rng.random() < 0.1 and is_on():
            run.server.kill()
            run.server.wait()
            run.serve("--resume")
            counts.update(servers=1)


def check(run: ServedRun, policy: dict) -> None:
    for program in run.programs:
        assert not any(word in program.messages for word in ("error:", "it sent", "Sanitizer")), program.messages
    steps = sum(int(row["steps"]) for row in run.trace)
    assert steps == run.summary["steps"] == STEPS, f"the trace of {policy} has {steps} steps"
    assert "identical" in run.start("replay", run.folder, "--out", "replayed").end()
    if policy in EXACT:
        run.start("run", run.config, "--out", "calm", "--set", "executor=threads", "--set", "train.delay=null").end()
        weights = [(folder / "model.safetensors").read_bytes() for folder in (run.folder, run.folder.with_name("calm"))]
        assert weights[0] == weights[1], f"the weights under {policy} are not those of a calm run"


def soak(ends: int, seed: int, ends_per_run: int = ENDS_PER_RUN) -> Counter:
    """Every third run has a policy whose result is exact, starting with the first two."""
    rng, counts = random.Random(seed), Counter()
    exact, others = itertools.cycle(EXACT), itertools.cycle(rng.sample(OTHERS, len(OTHERS)))
    while counts["ends"] < ends:
        policy = next(exact if counts["runs"] < 2 or counts["runs"] % 3 == 1 else others)
        with tempfile.TemporaryDirectory(prefix="sspfw-soak-") as scratch, \
                ServedRun(Path(scratch, "run"), make_config(policy, rng)) as run:
            run.serve()
            end_processes(run, min(ends_per_run, ends - counts["ends"]), rng, counts)
            check(run.finish(), policy)
        counts.update(runs=1)
    return counts


def main() -> None:
    seed = int(sys.argv[2]) if len(sys.argv) > 2 else random.randrange(10**6)
    print(f"seed {seed}", flush=True)
    counts = soak(int(sys.argv[1]), seed)
    print(f"{counts['SIGKILL']} processes were killed, {counts['SIGSTOP']} stopped and {counts['SIGTERM']} terminated, and "
          f"{counts['servers']} servers killed, in {counts['runs']} runs. All runs ended as they should")


if __name__ == "__main__":
    main()
