"""Small problems to train on, every policy with options that make it do something, and runs to interrupt."""
import os
import random
import subprocess
import time

from harness import SSPFW, TEST_PLUGINS, Case, Run, write_tensors

POLICIES = {policy["plugin"]: policy for policy in [
    {"plugin": "asgd"},
    {"plugin": "ssp", "staleness": 1},
    {"plugin": "ssp_reject", "staleness": 2},
    {"plugin": "sync_avg", "local_steps": 3},
    {"plugin": "grad_server", "reduce_batch": 4, "reduce": "sum", "secondary_batch": 2},
    {"plugin": "model_server", "local_steps": 2},
    {"plugin": "sa_asgd", "reduce_batch": 2},
    {"plugin": "asap", "staleness": 3, "amplitude": 0.8},
    {"plugin": "dasgd"},
    {"plugin": "dc_asgd", "lambda": 0.3},
    {"plugin": "losp", "local_steps": 3},
    {"plugin": "easgd", "local_steps": 3},
    {"plugin": "diloco", "local_steps": 3},
]}

FEDERATED = {policy["plugin"]: policy for policy in [
    {"plugin": "fedavg", "clients": 3, "local_steps": 3, "mu": 0.5},
    {"plugin": "scaffold", "clients": 3, "local_steps": 3},
    {"plugin": "fedbuff", "concurrency": 3, "buffer": 2, "local_steps": 3},
    {"plugin": "fedasync", "concurrency": 3, "local_steps": 3},
]}

START = [0.5, -0.25, 1.0, 0.125]  # three weights and a bias
TRIGGER = 777  # a first input on which `faulty_model` goes wrong
FOREVER = {"steps": 10**12}
TIMEOUT = 120  # seconds, after which a program counts as hung


def linear_rows(count, seed=0):
    """Returns rows of three inputs and a target, all exact as floats."""
    rng = random.Random(seed)
    inputs = [[rng.randint(-12, 12) / 8 for _ in range(3)] for _ in range(count)]
    return [[a, b, c, 2 * a - b + c / 2 + 1 + rng.randint(-4, 4) / 16] for a, b, c in inputs]


def predict(weights, row):
    return sum(w * x for w, x in zip(weights, row[:3])) + weights[3]


def mean_squared_error(weights, rows):
    return sum((predict(weights, row) - row[3]) ** 2 for row in rows) / len(rows)


def column(table, name, kind=float):
    return [kind(row[name]) for row in table]


def merged(config, changes):
    """Returns the changed config. `train` is changed key by key, and None removes a key from it. Other sections are replaced."""
    train = {**config["train"], **changes.get("train", {})}
    return {**config, **changes, "train": {key: value for key, value in train.items() if value is not None}}


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {TIMEOUT} s"
        time.sleep(0.005)


class Training(Case):
    def table(self, name, rows, header="a,b,c,y"):
        return self.write(name, "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)]))

    def regression(self, rows=None, test=None, start=START, **changes):
        """Returns a config for linear regression from known weights, on rows taken in order and as they are."""
        self.rows = rows or linear_rows(25)
        dataset = {"plugin": "csv", "train": self.table("train.csv", self.rows), "task": "regression",
                   "standardize": False}
        if test:
            dataset["test"] = self.table("test.csv", test)
        tensors = {"weight": ([1, 3], start[:3]), "bias": ([1], start[3:])}
        if "faulty_model" in str(changes.get("model")):
            tensors["latest"] = [1], [0]
        write_tensors(self.folder / "start.safetensors", tensors)
        return merged({"workers": 3, "dataset": dataset, "model": "linear", "policy": "asgd",
                       "optimizer": {"plugin": "sgd", "lr": 0.02},
                       "train": {"batch_size": 4, "epochs": 4, "shuffle": False, "init": "start.safetensors"}},
                      changes)

    def network(self, **changes):
        """Returns a config with everything that is random or has state: shuffling, dropout, batch norm and momentum."""
        layers = [{"type": "linear", "out": 6}, "batch_norm", "relu", {"type": "dropout", "p": 0.25}, "linear"]
        return merged({"workers": 4, "seed": 5, "policy": "asgd", "model": {"plugin": "net", "layers": layers},
                       "dataset": {"plugin": "synthetic", "rows": 120, "features": 5, "test_fraction": 0.2},
                       "optimizer": {"plugin": "sgd", "lr": 0.002, "momentum": 0.5},
                       "train": {"batch_size": 6, "epochs": 6}}, changes)

    def start(self, config, *arguments, **options):
        """Starts a run, and returns (process, run) once the process catches signals and has locked its folder."""
        self.runs += 1
        out = self.folder / f"run{self.runs}"
        process = subprocess.Popen([SSPFW, "run", self.write(f"config{self.runs}.yaml", config), "--out", out,
                                    *arguments], env={**os.environ, "SSPFW_PLUGIN_PATH": str(TEST_PLUGINS)},
                                   **{"stderr": subprocess.PIPE, "encoding": "utf-8", **options})
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        wait_until(lambda: (out / "events.bin").exists() or process.poll() is not None)
        return process, Run(out)

    def interrupt(self, process, run, signum):
        process.send_signal(signum)
        run.stderr = process.communicate(timeout=TIMEOUT)[1]
        self.assertNoSanitizerReport(run.stderr or "")
        self.assertEqual(process.returncode, 128 + signum, run.stderr)
        self.assertEqual(run.summary["status"], "interrupted")
        return run

    def interrupted(self, config, signum):
        """Returns a run that got the signal after its first evaluation."""
        process, run = self.start(config)
        wait_until(lambda: run.metrics)
        return self.interrupt(process, run, signum)

    def assertSameFile(self, first, second, name="model.safetensors"):
        self.assertEqual((first.folder / name).read_bytes(), (second.folder / name).read_bytes(), name)
