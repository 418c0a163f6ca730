"""Benchmarks of many machines: exchanges over MPI, and the simulator's forecast for a cluster."""
import shutil
from functools import partial
from typing import Any

from measure import Bench, Result, RunFailed
from workloads import Config

MPIRUN = ("mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,tcp "
          "--mca btl_tcp_if_include lo --mca oob_tcp_if_include lo").split()

MLP_WEIGHTS = 235_146
EXCHANGE_FLOATS = [111, MLP_WEIGHTS, 2_500_000]
CLUSTER = {"type": "sim", "step_time": 0.05, "latency": 5e-5, "bandwidth": 1.25e9}
FORECAST_WORKERS = [8, 16, 32, 64, 128, 256, 512, 1024]
FORECAST_SHARDS = [1, 2, 4, 8, 16]


def idle_config(bench: Bench, weights: int, workers: int, **train: Any) -> Config:
    return {"workers": workers, "policy": "asgd", "optimizer": {"plugin": "sgd", "lr": 0.01},
            "model": {"plugin": str(bench.program.parent / "tests/plugins/idle_model.so"), "weights": weights},
            "dataset": {"plugin": "synthetic", "rows": 100_000, "features": 1},
            "train": {"batch_size": 1, **train}, "checkpoint": {"enabled": False}}


def mpirun(bench: Bench, ranks: int = 2) -> list[str]:
    """Returns the command that starts the ranks, which talk TCP on loopback."""
    if not (bench.program.parent / "plugins/modules/mpi.so").exists() or not shutil.which("mpirun"):
        raise RunFailed("it needs Open MPI: run `./bootstrap mpi`, and then `make bench`")
    return [*MPIRUN, "-n", str(ranks)]


def compare_with_ping_pong(bench: Bench, floats: int) -> dict[str, list[Result]]:
    ping_pong = bench.program.parent / "tests/bench/ping_pong"
    config = idle_config(bench, floats, 1, seconds=bench.seconds)
    return bench.alternate({"sspfw": partial(bench.sspfw, config, mpirun(bench)),
                            "bare": partial(bench.run_for_json, [*mpirun(bench), ping_pong, floats, bench.seconds])})


def forecast_rate(bench: Bench, workers: int, shards: int) -> float:
    """Returns pushes per virtual second. The difference of two runs leaves out the time in which the links first fill."""
    short, long = (bench.sspfw({**idle_config(bench, MLP_WEIGHTS, workers, steps_per_worker=steps),
                                "executor": {**CLUSTER, "shards": shards}}) for steps in (1, 3))
    return (long["steps"] - short["steps"]) / (long["train_seconds"] - short["train_seconds"])


def print_forecast(bench: Bench) -> None:
    print(f"\nSimulated pushes a second under asgd: {MLP_WEIGHTS:,} weights, {CLUSTER['step_time']} s a step, a latency "
          f"of {CLUSTER['latency']} s, and {CLUSTER['bandwidth']:g} bytes a second each way on each shard's link.\n")
    print("| workers |", " | ".join(f"{shards} shard{'s' * (shards > 1)}" for shards in FORECAST_SHARDS), "|")
    print("|---:" * (1 + len(FORECAST_SHARDS)) + "|")
    for workers in FORECAST_WORKERS:
        rates = (f"{forecast_rate(bench, workers, shards):,.0f}" for shards in FORECAST_SHARDS)
        print(f"| {workers:,} |", " | ".join(rates), "|", flush=True)
    print()
