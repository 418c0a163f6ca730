"""Runs of large models: each process's peak memory, the estimate of it, and the pause for a checkpoint."""
import hashlib
import json
import os
import random
import re
import shutil
import statistics
import sys
import time
from pathlib import Path

from measure import HERE, MEGABYTE, Bench, Result
from mpi import idle_config, mpirun
from workloads import WORKERS, Config

# Rounds are short, so that a few steps use all of a policy's state.
EVERY_POLICY: list[Config] = [
    *({"plugin": name} for name in ("asgd", "sa_asgd", "dasgd", "dc_asgd")),
    *({"plugin": name, "staleness": 2} for name in ("ssp", "ssp_reject", "asap")),
    {"plugin": "grad_server", "reduce_batch": 2},
    *({"plugin": name, "local_steps": 2} for name in ("sync_avg", "model_server", "losp", "easgd", "diloco")),
    *({"plugin": name, "local_steps": 2} for name in ("fedavg", "scaffold", "fedasync")),
    {"plugin": "fedbuff", "local_steps": 2, "buffer": 2}]


def write_wide_rows(folder: Path, features: int) -> None:
    """Writes train.svm and test.svm. Their features are drawn evenly, so that a few batches touch every page of a table."""
    generator = random.Random(0)
    for name, rows in ("train", 8192), ("test", 2048):
        with open(folder / f"{name}.svm", "w", encoding="ascii") as file:
            for row in range(rows):
                columns = sorted({*generator.sample(range(1, features), 32), features})
                print(row % 2, *(f"{column}:1" for column in columns), file=file)


def fm_config(folder: Path, factors: int, steps: int) -> Config:
    return {"workers": WORKERS, "policy": "sync_avg", "optimizer": {"plugin": "adagrad", "lr": 0.01},
            "dataset": {"plugin": "libsvm", "train": str(folder / "train.svm"), "test": str(folder / "test.svm")},
            "model": {"plugin": "fm", "factors": factors, "loss": "logistic"},
            "train": {"batch_size": 512, "steps_per_worker": steps}, "eval": {"every": "end"}}


def mlp_config(width: int, optimizer: str) -> Config:
    """A little over width × width weights."""
    return {"workers": WORKERS, "policy": "asgd", "optimizer": {"plugin": optimizer, "lr": 1e-6},
            "dataset": {"plugin": "synthetic", "features": width, "rows": 40, "test_fraction": 0.2},
            "model": {"plugin": "mlp", "hidden": [width]},
            "train": {"batch_size": 2, "steps": 8}, "eval": {"every": "end"}}


def on_shards(config: Config, shards: int) -> Config:
    return {**config, "executor": {"type": "mpi", "shards": shards}} if shards else config


def write_config(bench: Bench, config: Config) -> Path:
    path = bench.scratch / "config.yaml"
    path.write_text(json.dumps(config))
    return path


def peaks(bench: Bench, config: Config, flag: str = "--force") -> list[float]:
    """Runs in the folder `large`, and returns each process's peak RSS in MB. On MPI each worker has a rank."""
    command = [bench.program, "run", write_config(bench, config), "--out", bench.scratch / "large", "--quiet", flag]
    if "executor" not in config:
        return [bench.run(command)["megabytes"]]
    ranks = config["executor"]["shards"] + config["workers"]
    bench.run([*mpirun(bench, ranks), sys.executable, HERE / "rank_peak.py", bench.scratch, *command])
    return [int((bench.scratch / str(rank)).read_text()) / MEGABYTE for rank in range(ranks)]


def estimates(bench: Bench, config: Config) -> list[float]:
    """Returns the MB that `sspfw check` prints for each kind of process."""
    bench.run([bench.program, "check", write_config(bench, config)])
    rows = re.findall(r"^# memory of .* ([\d.]+) ([MG])B$", (bench.scratch / "stdout").read_text(), re.MULTILINE)
    return [float(number) * (1000 if unit == "G" else 1) for number, unit in rows]


def take_weights_hash(bench: Bench) -> str:
    """Returns a hash of the last run's model.safetensors, and removes that run."""
    digest = hashlib.sha256()
    with open(bench.scratch / "large/model.safetensors", "rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    shutil.rmtree(bench.scratch / "large")
    return digest.hexdigest()


def write_seconds(path: Path, size: int) -> float:
    """Returns the time to write and sync that many bytes."""
    piece = os.urandom(1 << 22)
    start = time.perf_counter()
    with open(path, "wb", buffering=0) as file:
        for done in range(0, size, len(piece)):
            file.write(piece[:size - done])
        os.fsync(file.fileno())
    seconds = time.perf_counter() - start
    path.unlink()
    return seconds


def checkpoint_costs(bench: Bench, shards: int) -> Result:
    """Runs without checkpoints, with one after each step, and from one of those. The model prints when each step ends."""
    def run(flag: str, **checkpoint: float) -> tuple[list[float], float]:
        config = {**idle_config(bench, 50_000_000, 1, steps=6), "optimizer": "adam", "checkpoint": checkpoint}
        config["model"]["prints_times"] = True
        megabytes = peaks(bench, on_shards(config, shards), flag)
        times = list(map(float, (bench.scratch / "stdout").read_text().split()))
        return megabytes, statistics.median([later - earlier for earlier, later in zip(times, times[1:])] or [0])

    folder = bench.scratch / "large"
    plain, plain_step = run("--force", enabled=False)
    saving, saving_step = run("--force", every_seconds=1e-3)
    for name in "checkpoint.safetensors", "summary.json":  # the last checkpoint has no worker's state
        (folder / name).unlink()
    size = (folder / "checkpoint.previous.safetensors").stat().st_size
    writing = write_seconds(bench.scratch / "written", size)
    resumed, _ = run("--resume")
    shutil.rmtree(folder)
    return {"saving": max(peak - base for peak, base in zip(saving, plain)),
            "resuming": max(peak - base for peak, base in zip(resumed, plain)),
            "pause": saving_step - plain_step, "writing": writing, "megabytes": size / MEGABYTE}
