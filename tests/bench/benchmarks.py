"""The comparisons and their targets. Each function yields the rows of the table."""
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cache import evict, linear_log_config, memory_limit, run_config, starts, write_logs
from measure import HERE, MEGABYTE, Bench, Result, median
from memory import (EVERY_POLICY, checkpoint_costs, estimates, fm_config, mlp_config, on_shards, peaks, take_weights_hash,
                    write_wide_rows)
from mpi import EXCHANGE_FLOATS, compare_with_ping_pong, print_forecast
from serve import MANY_PROCESSES, compare_with_zeromq, hold_many, kill_one_of_three
from slow_link import push_rates
from tables import log_config, ratings_configs, write_log, write_ratings, write_scaled_logs
from workloads import (SPARSE_VALUES, WORKERS, WORKLOADS, Config, dense_config, flops_per_sample, sparse_config,
                       write_clicks)

TORCH_MODES = ["single", "hogwild", "ddp", "rpc", "manager"]
POLICIES = {"asgd": "asgd", "ssp": {"plugin": "ssp", "staleness": 3}, "sync_avg": "sync_avg"}

# Where a whole process is timed on both sides, writing the trace would hide a difference between them.
NO_TRACE = {"output": {"trace": False}}


@dataclass(frozen=True)
class Figure:
    """`least` and `most` bound `ours / other`. `other` is None where the peer is not installed."""
    label: str
    ours: float
    against: str
    other: float | None
    least: float | None = None
    most: float | None = None


def median_or_none(results: dict[str, list[Result]], side: str, key: str) -> float | None:
    return median(results[side], key) if side in results else None


def linear_config(bench: Bench, **train: Any) -> Config:
    return dense_config(WORKLOADS["linear"], bench.scratch, **train)


def compare_configs(bench: Bench, **configs: Config) -> dict[str, list[Result]]:
    return bench.alternate({name: partial(bench.sspfw, config) for name, config in configs.items()})


def compare_with_torch(bench: Bench, name: str, modes: list[str], **others: Callable[[], Result]) -> dict[str, list[Result]]:
    sides = {"sspfw": partial(bench.sspfw, dense_config(WORKLOADS[name], bench.scratch, seconds=bench.seconds))}
    if bench.peer_has("torch"):
        sides |= {mode: partial(bench.peer, "peer_torch.py", name, mode, bench.seconds) for mode in modes}
    return bench.alternate(sides | others)


def linear(bench: Bench) -> Iterator[Figure]:
    key = "steps_per_second"
    results = compare_with_torch(bench, "linear", ["manager"])
    yield Figure("steps/s", median(results["sspfw"], key), "PyTorch manager", median_or_none(results, "manager", key),
                 least=300)


def network(name: str, over_fastest: float, over_modes: dict[str, float], bench: Bench) -> Iterator[Figure]:
    key = "samples_per_second"
    results = compare_with_torch(bench, name, TORCH_MODES,
                         sgemm=partial(bench.peer, "peer_sgemm.py", WORKERS, python=sys.executable))
    ours = median(results["sspfw"], key)
    rates = {mode: median(results[mode], key) for mode in TORCH_MODES if mode in results}
    for mode, rate in rates.items():
        yield Figure("samples/s", ours, f"PyTorch {mode}", rate, least=over_modes.get(mode))
    fastest = max(rates, key=rates.__getitem__, default="")
    yield Figure("samples/s", ours, f"fastest PyTorch {fastest}", rates.get(fastest), least=over_fastest)
    memory = None
    if fastest:
        memory = bench.peer("peer_torch.py", name, fastest, min(bench.seconds, 2), watch_memory=True)["megabytes"]
    yield Figure("peak RSS, MB", median(results["sspfw"], "megabytes"), f"summed PSS of PyTorch {fastest}", memory,
                 most=0.5)
    yield Figure("GFLOP/s, by textbook count", ours * flops_per_sample(WORKLOADS[name]) / 1e9,
                 "OpenBLAS sgemm, 1024 cubed", median(results["sgemm"], "gflops"))


def torch_module(name: str, mode: str, least: float, bench: Bench) -> Iterator[Figure]:
    """The peer's own module under the model `torch`. Hogwild's processes are forked, and so share PyTorch's memory."""
    if not bench.peer_has("torch"):
        yield Figure("samples/s", 0, f"PyTorch {mode}", None)
        return

    def config(seconds: float) -> Config:
        return {**dense_config(WORKLOADS[name], bench.scratch, seconds=seconds),
                "model": {"plugin": "torch", "module": f"{HERE}/peer_torch.py:build_named", "args": {"name": name},
                          "python": shutil.which(bench.peer_python)}}

    key, briefly = "samples_per_second", min(bench.seconds, 2)
    results = bench.alternate({"sspfw": partial(bench.sspfw, config(bench.seconds)),
                               mode: partial(bench.peer, "peer_torch.py", name, mode, bench.seconds)})
    yield Figure("samples/s", median(results["sspfw"], key), f"PyTorch {mode}", median(results[mode], key), least=least)
    yield Figure("summed PSS, MB", bench.sspfw(config(briefly), watch_memory=True)["megabytes"], "PyTorch hogwild",
                 bench.peer("peer_torch.py", name, "hogwild", briefly, watch_memory=True)["megabytes"], most=1.2)


def kernels(bench: Bench) -> Iterator[Figure]:
    key = "samples_per_second"
    for name in "mlp", "cnn", "resnet":
        config = dense_config(WORKLOADS[name], bench.scratch, seconds=bench.seconds)
        results = compare_configs(bench, own=config, openblas={**config, "model": {**config["model"], "kernels": "openblas"}})
        yield Figure(f"{name}: samples/s", median(results["own"], key), "with `kernels: openblas`",
                     median(results["openblas"], key))


def events(bench: Bench) -> Iterator[Figure]:
    logged = linear_config(bench, seconds=bench.seconds)
    results = compare_configs(bench, with_log=logged, without_log={**logged, "output": {"events": False}})
    with_log, without_log = (median(results[side], "microseconds_per_step") for side in ("with_log", "without_log"))
    yield Figure("µs a step, with event log", with_log, "without", without_log, most=1.05)


def sim_accuracy(bench: Bench) -> Iterator[Figure]:
    """Eight workers, of which two are slow, with delays a thousand times as long as a step."""
    delay = {"type": "exponential", "mean": 0.004, "slowdown": [1, 1, 1, 3]}
    simulator = {"type": "sim", "step_time": 2e-6, "latency": 0, "bandwidth": 1e12}
    for name, policy in POLICIES.items():
        config = {**linear_config(bench, steps=max(80, int(500 * bench.seconds)), delay=delay),
                  "workers": 8, "policy": policy}
        results = compare_configs(bench, sim={**config, "executor": simulator}, real=config)
        for label, key in ("seconds", "train_seconds"), ("mean staleness", "mean_staleness"):
            yield Figure(f"{name}: {label} in sim", median(results["sim"], key), "on threads",
                         median(results["real"], key), least=0.85, most=1.15)


def sim_scale(bench: Bench) -> Iterator[Figure]:
    steps = 10_000 * max(2, int(40 * bench.seconds))
    for name, policy in POLICIES.items():
        # The rate is low enough to be stable at a staleness of 10,000.
        config = {**linear_config(bench, steps=steps), "policy": policy, "executor": "sim", **NO_TRACE,
                  "optimizer": {"plugin": "sgd", "lr": 1e-7}}
        results = compare_configs(bench, many={**config, "workers": 10_000}, few={**config, "workers": 1000})
        many, few = (1e6 / median(results[side], "pushes_per_second") for side in ("many", "few"))
        yield Figure(f"{name}: µs a push, 10,000 workers", many, "1,000 workers", few, most=2)
        yield Figure(f"{name}: peak RSS, MB", median(results["many"], "megabytes"), "the limit", 500, most=1)


def population(bench: Bench) -> Iterator[Figure]:
    """A quarter of the clients are online. A push has a single step, so that the population's cost shows."""
    config = {**dense_config(WORKLOADS["mlp"], bench.scratch, batch_size=16, partition="full",
                             steps=max(200, int(2000 * bench.seconds))),
              "model": {"plugin": "mlp", "hidden": [256]},
              "executor": {"type": "sim", "step_time": 1, "churn": {"online": 60, "offline": 180}}}
    for name, active in ("fedavg", "clients"), ("fedbuff", "concurrency"):
        config["policy"] = {"plugin": name, active: 100, "local_steps": 1}
        results = compare_configs(bench, many={**config, "workers": 1_000_000}, few={**config, "workers": 1000})
        many, few = (1e6 / median(results[side], "pushes_per_second") for side in ("many", "few"))
        yield Figure(f"{name}: µs a push, 1,000,000 clients", many, "1,000 clients", few, most=1.5)
        yield Figure(f"{name}: peak RSS, MB", median(results["many"], "megabytes"), "the limit", 700, most=1)


def sim_speed_config(bench: Bench) -> Config:
    return {**linear_config(bench, steps=max(1000, int(400_000 * bench.seconds))), "workers": 10, **NO_TRACE}


def sim_speed(bench: Bench) -> Iterator[Figure]:
    config = sim_speed_config(bench)
    results = compare_configs(bench, sim={**config, "executor": "sim"},
                              real={**config, "executor": {"type": "threads", "threads": 1}})
    yield Figure("pushes/s in sim, 10 workers", median(results["sim"], "pushes_per_second"), "on one thread",
                 median(results["real"], "pushes_per_second"), least=0.5)


def data_folder(bench: Bench, write: Callable[..., None], *sizes: int) -> Path:
    """Returns a folder that `write(folder, *sizes)` has filled, now or for an earlier benchmark."""
    folder = bench.scratch / "-".join([write.__name__, *map(str, sizes)])
    if not folder.exists():
        folder.mkdir()
        # The kernel counts a parent's peak RSS in its child's, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write, folder, *sizes).result()
    return folder


def clicks_folder(bench: Bench, values: int = SPARSE_VALUES) -> Path:
    return data_folder(bench, write_clicks, bench.sparse_rows, values)


def sparse(bench: Bench) -> Iterator[Figure]:
    """Vowpal Wabbit's time leaves out its interpreter's start and its test; sspfw's is the whole process."""
    folder = clicks_folder(bench)
    sides = {"sspfw": partial(bench.sspfw, sparse_config(folder))}
    if bench.peer_has("vowpalwabbit"):
        sides["wabbit"] = partial(bench.peer, "peer_wabbit.py", folder)
    results = bench.alternate(sides)
    seconds = median_or_none(results, "wabbit", "seconds")
    yield Figure("rows/s, whole process", bench.sparse_rows / median(results["sspfw"], "process_seconds"),
                 "Vowpal Wabbit", seconds and bench.sparse_rows / seconds, least=4)
    yield Figure("test loss", median(results["sspfw"], "test_loss"), "Vowpal Wabbit",
                 median_or_none(results, "wabbit", "test_loss"), most=1.01)


def sparse_scale(bench: Bench) -> Iterator[Figure]:
    folder = clicks_folder(bench)
    with open(folder / "tenfold.svm", "wb") as tenfold:
        for _ in range(10):
            with open(folder / "train.svm", "rb") as once:
                shutil.copyfileobj(once, tenfold)
    results = compare_configs(bench, base=sparse_config(folder), tall=sparse_config(folder, "tenfold.svm"),
                              wide=sparse_config(clicks_folder(bench, 16 * SPARSE_VALUES)))
    (folder / "tenfold.svm").unlink()
    for label, side, key, most in [("seconds, 10 times the rows", "tall", "process_seconds", 12),
                                  ("peak RSS, 10 times the rows", "tall", "megabytes", 12),
                                  ("µs a step, 16 times the features", "wide", "microseconds_per_step", 2)]:
        yield Figure(label, median(results[side], key), "the sparse workload", median(results["base"], key), most=most)


def clicks(bench: Bench) -> Iterator[Figure]:
    """PyTorch's time is that of its training pass alone; sspfw's is the whole process, from the CSV to the test."""
    folder = data_folder(bench, write_log, bench.table_rows)
    sides = {"sspfw": partial(bench.sspfw, log_config(train=folder / "train.csv", test=folder / "test.csv"))}
    if bench.peer_has("torch"):
        sides["torch"] = partial(bench.peer, "peer_deepfm.py", folder)
    results = bench.alternate(sides)
    seconds, auc = (median_or_none(results, "torch", key) for key in ("seconds", "test_auc"))
    yield Figure("rows/s, whole process", bench.table_rows / median(results["sspfw"], "process_seconds"),
                 "PyTorch hogwild, training only", seconds and bench.table_rows / seconds, least=3)
    yield Figure("test AUC", median(results["sspfw"], "test_auc"), "PyTorch's, less 0.005", auc and auc - 0.005, least=1)


def clicks_scale(bench: Bench) -> Iterator[Figure]:
    """Starts from half the rows of `clicks`. No run has test rows, whose fixed cost would flatter the ratio."""
    folder = data_folder(bench, write_scaled_logs, bench.table_rows // 2)
    results = compare_configs(bench, **{name: log_config(train=folder / f"{name}.csv") for name in ("train", "tall", "wide")})
    shutil.rmtree(folder)
    yield Figure("seconds, 10 times the rows", median(results["tall"], "process_seconds"),
                 f"{bench.table_rows // 2:,} rows", median(results["train"], "process_seconds"), most=12)
    yield Figure("µs a step, 10 times the ids", median(results["wide"], "microseconds_per_step"),
                 "as many rows, a tenth the ids", median(results["tall"], "microseconds_per_step"), most=2)


def ratings(bench: Bench) -> Iterator[Figure]:
    results = compare_configs(bench, **ratings_configs(data_folder(bench, write_ratings, bench.table_rows)))
    for label, key, most in ("seconds from CSV, whole process", "process_seconds", 1.5), ("test loss", "test_loss", 1.02):
        yield Figure(label, median(results["csv"], key), "from LIBSVM", median(results["svm"], key), most=most)


def cache(bench: Bench) -> Iterator[Figure]:
    """The last run both encodes and trains under its limit. That needs about the default number of rows."""
    folder = data_folder(bench, write_logs, bench.table_rows)
    base, tall, caches = folder / "train.csv", folder / "tall.csv", folder / "cache"
    for command in "prepare", "run":
        low, high = (run_config(bench, command, linear_log_config(train, caches))["megabytes"] for train in (base, tall))
        yield Figure(f"{command}: private MB, 10 times the rows", high, f"{bench.table_rows:,} rows ({low:.0f} MB), plus 32",
                     low + 32, most=1)
    times = [starts(bench, tall, caches) for _ in range(bench.repeats)]
    yield Figure("seconds to start a second run", median(times, "second"), "the first", median(times, "first"), most=0.1)
    results = compare_configs(bench, cached=linear_log_config(tall, caches), loaded=linear_log_config(tall))
    yield Figure("samples/s", median(results["cached"], "samples_per_second"), "rows in memory",
                 median(results["loaded"], "samples_per_second"), least=0.8)
    size = min(tall.stat().st_size, max(path.stat().st_size for path in caches.iterdir()))
    limit = size // 4 >> 20 << 20
    kind, launcher = memory_limit(limit)
    shutil.rmtree(caches)
    evict(tall)
    run_config(bench, "run", linear_log_config(tall, caches), launcher)
    shutil.rmtree(folder)
    yield Figure("MB of data in a run that completes", size / MEGABYTE, f"its limit, by {kind}", limit / MEGABYTE, least=4)


def shards(bench: Bench) -> Iterator[Figure]:
    """A shard's share is a quarter of the weights and of adagrad's sums. A worker rank has none."""
    features, factors, count = 1 << 23, 16, 4
    folder = data_folder(bench, write_wide_rows, features)
    share = 2 * 4 * features * (factors + 1) / count / MEGABYTE
    for name, steps, flag in ("fresh", 4, "--force"), ("resumed", 8, "--resume"):
        megabytes = peaks(bench, on_shards(fm_config(folder, factors, steps), count), flag)
        yield Figure(f"{name}: peak RSS of a shard, MB", max(megabytes[:count]), "1.5 times its share, plus 100",
                     1.5 * share + 100, most=1)
        yield Figure(f"{name}: of a worker rank, MB", max(megabytes[count:]), "the limit", 100, most=1)
    sharded = take_weights_hash(bench)
    peaks(bench, {**fm_config(folder, factors, 8), "checkpoint": {"enabled": False}})
    yield Figure("weights files that are the same", sharded == take_weights_hash(bench), "as one server's", 1, least=1)


def dense_memory(bench: Bench) -> Iterator[Figure]:
    width = 10_000
    megabytes, = peaks(bench, mlp_config(width, "sgd"))
    shutil.rmtree(bench.scratch / "large")
    yield Figure("peak RSS, bytes a weight", megabytes * MEGABYTE / width ** 2, "the limit", 24, most=1)


def checkpoints(bench: Bench) -> Iterator[Figure]:
    for name, count in ("threads", 0), ("2 shards", 2):
        results = [checkpoint_costs(bench, count) for _ in range(bench.repeats)]
        for key in "saving", "resuming":
            yield Figure(f"{name}: MB added by {key}", max(0, median(results, key)), "the limit", 64, most=1)
        yield Figure(f"{name}: seconds of a pause", median(results, "pause"),
                     f"writing and syncing {median(results, 'megabytes'):.0f} MB", median(results, "writing"), most=1.5)


def estimate(bench: Bench, count: int = 0) -> Iterator[Figure]:
    """With `count` shards, the figures are those of rank 0, the last shard and the last worker rank."""
    fm = fm_config(data_folder(bench, write_wide_rows, 1 << 22), 12, 8)
    models = {"mlp": mlp_config(7200, "adam"), "fm": {**fm, "train": {"batch_size": 512, "steps": 16}}}
    processes = [(", rank 0", 0), (", shard", count - 1), (", worker", -1)] if count else [("", 0)]
    for name, model in models.items():
        for policy in EVERY_POLICY:
            config = on_shards({**model, "policy": policy, "checkpoint": {"enabled": False}}, count)
            measured = peaks(bench, config)
            shutil.rmtree(bench.scratch / "large")
            for (process, rank), megabytes in zip(processes, estimates(bench, config), strict=True):
                yield Figure(f"{name}, {policy['plugin']}{process}: MB", megabytes, "peak RSS", measured[rank],
                             least=0.75, most=1.25)


def slow_link(bench: Bench) -> Iterator[Figure]:
    """The second row shows that the link was slow: a push and its answer need at least one round trip."""
    delay = 0.05
    results = bench.alternate({"slow": partial(push_rates, bench, delay), "fast": partial(push_rates, bench, 0)})
    yield Figure("pushes/s of each other worker", median(results["slow"], "others"), "with no delay",
                 median(results["fast"], "others"), least=0.8)
    yield Figure("pushes/s of the delayed worker", median(results["slow"], "last"), "round trips/s", 0.5 / delay, most=1)


def exchange(bench: Bench) -> Iterator[Figure]:
    for floats, least in zip(EXCHANGE_FLOATS, [0.6, 0.7, 0.7]):
        results = compare_with_ping_pong(bench, floats)
        yield Figure(f"exchanges/s, {floats:,} floats", median(results["sspfw"], "steps_per_second"),
                     "MPI ping-pong, loopback TCP", median(results["bare"], "steps_per_second"), least=least)


def serve_exchange(bench: Bench) -> Iterator[Figure]:
    for encrypt in False, True:
        for floats in EXCHANGE_FLOATS:
            results = compare_with_zeromq(bench, floats, encrypt)
            yield Figure(f"exchanges/s, {floats:,} floats", median(results["sspfw"], "steps_per_second"),
                         f"ZeroMQ ping-pong, {'CURVE' if encrypt else 'plain'}", median(results["bare"], "steps_per_second"),
                         least=0.7)


def serve_kill(bench: Bench) -> Iterator[Figure]:
    pauses = [kill_one_of_three(bench)["pause_seconds"] for _ in range(bench.repeats)]
    yield Figure("longest round at a kill -9, seconds", max(pauses), "the limit", 1, most=1)


def serve_many(bench: Bench) -> Iterator[Figure]:
    results = bench.alternate({"many": partial(hold_many, bench, MANY_PROCESSES), "few": partial(hold_many, bench, 2)})
    yield Figure("processes at work to the end", min(result["hosts"] for result in results["many"]), "those started",
                 MANY_PROCESSES, least=1)
    yield Figure(f"pushes/s from {MANY_PROCESSES} processes", median(results["many"], "steps_per_second"),
                 "the same workers in 2", median(results["few"], "steps_per_second"))


def forecast(bench: Bench) -> Iterator[Figure]:
    """Prints a table of its own, and yields no row."""
    print_forecast(bench)
    yield from ()


BENCHMARKS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "linear": linear,
    "mlp": partial(network, "mlp", 1.8, {"hogwild": 1.2, "rpc": 2.5}),
    "cnn": partial(network, "cnn", 1.5, {}),
    "resnet": partial(network, "resnet", 1.25, {}),
    "gpt": partial(network, "gpt", 1.2, {}),
    "torch-mlp": partial(torch_module, "mlp", "rpc", 2),
    "torch-gpt": partial(torch_module, "gpt", "hogwild", 0.85),
    "kernels": kernels,
    "events": events,
    "sim-accuracy": sim_accuracy,
    "sim-scale": sim_scale,
    "sim-speed": sim_speed,
    "population": population,
    "sparse": sparse,
    "sparse-scale": sparse_scale,
    "clicks": clicks,
    "clicks-scale": clicks_scale,
    "ratings": ratings,
    "cache": cache,
    "shards": shards,
    "dense-memory": dense_memory,
    "checkpoints": checkpoints,
    "estimate": estimate,
    "estimate-mpi": partial(estimate, count=2),
    "slow-link": slow_link,
    "exchange": exchange,
    "serve-exchange": serve_exchange,
    "serve-kill": serve_kill,
    "serve-many": serve_many,
    "forecast": forecast,
}
