"""The policies in examples/federated build against the public headers alone, and compute what they say."""
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from cluster import Cluster, on_shards, slow
from federated_rules import Client, rounds_of
from federation import SIM, SIZES, THREADS, WHOLE_SHARES, Federated
from harness import SOURCE, Run, read_csv, simulated_only
from images import write_images
from problems import START, column
from rules import add, gradient, total

EXAMPLES = None  # the folder of a built copy


def setUpModule():
    global EXAMPLES
    EXAMPLES = Path(tempfile.mkdtemp(prefix="sspfw-test-"))
    for path in (SOURCE / "examples/federated").iterdir():
        if path.suffix != ".so" and path.is_file():
            shutil.copyfile(path, EXAMPLES / path.name)
    subprocess.run(["make", "-s", "CFLAGS=-O1 -Wall -Wextra -Werror", f"SSPFW_CFLAGS=-I{SOURCE}/include"], cwd=EXAMPLES,
                   check=True, timeout=600, env={"PATH": os.environ["PATH"]})


def tearDownModule():
    shutil.rmtree(EXAMPLES)


class Example(Federated):
    def example(self, name, *assignments):
        self.runs += 1
        out = self.folder / f"run{self.runs}"
        return Run(out, self.sspfw("run", EXAMPLES / name, "--out", out, *(f"--set={each}" for each in assignments)).stderr)

    def check_median(self, execute):
        config = self.federation({"plugin": EXAMPLES / "median.so", "clients": 4, "faulty": 2, "fault_factor": -3})
        run, clients, weights = execute(config), [Client(rows, config) for rows in self.shares], START
        for numbers in rounds_of(run.trace):
            changes = [total([add(clients[number].train(weights, 0.02)[0], weights, -1)], -3 if number < 2 else 1)
                       for number in numbers]
            weights = add(weights, map(statistics.median, zip(*changes)))
        self.assertEqual([len(numbers) for numbers in rounds_of(run.trace)], 8 * [4])
        self.assertClose(run.weights, weights)

    def check_ringmaster(self, execute):
        delay = {"type": "exponential", "mean": 0.001, "slowdown": [1, 1, 10]}
        run = execute(self.federation({"plugin": EXAMPLES / "ringmaster.so", "threshold": 4}, optimizer={"plugin": "sgd", "lr": 0.02},
                                      train={**WHOLE_SHARES, "rounds": 60, "delay": delay}))
        versions = [START]
        for push in run.trace:
            self.assertLess(len(versions) - 1 - int(push["base_version"]), 4)
            versions.append(add(versions[-1], gradient(versions[int(push["base_version"])], self.shares[int(push["worker"])]), -0.02))
        self.assertClose(run.weights, versions[60])
        self.assertGreater(run.summary["participation"]["abandoned"], 10)
        self.assertReplays(run)

    def check_fedper(self, execute):
        config = self.federation({"plugin": EXAMPLES / "fedper.so", "personal": "b*"})
        clients, shared, biases = [Client(rows, config) for rows in self.shares], START[:3], [START[3]] * len(SIZES)
        for _ in range(8):
            results = [client.train([*shared, bias], 0.02)[0] for client, bias in zip(clients, biases)]
            shared = total([total([result[:3]], size) for result, size in zip(results, SIZES)], 1 / sum(SIZES))
            biases = [result[3] for result in results]
        self.assertClose(execute(config).weights, [*shared, START[3]])


class InOneProcess(Example):
    def test_each_follows_its_rule(self):
        for executor in SIM, THREADS:
            for check in self.check_median, self.check_ringmaster, self.check_fedper:
                with self.subTest(check.__name__, executor=executor):
                    check(lambda config: self.train({**config, "executor": executor}))

    def test_each_passes_plugin_check(self):
        # The check's own model has a tensor `table`.
        for name, options in ("median", {"faulty": 1}), ("ringmaster", {"threshold": 2}), ("fedper", {"personal": "*[st]*"}):
            config = self.federation({"plugin": EXAMPLES / f"{name}.so", **options})
            self.assertRegex(self.sspfw("plugin", "check", self.write("config.yaml", config)).stdout, "ok .*parts of the weights")

    def test_a_pattern_of_no_tensor_is_refused(self):
        self.refused(self.federation({"plugin": EXAMPLES / "fedper.so", "personal": "head"}), "matches no tensor; the last is `bias`")


@slow
class OnShards(Example, Cluster):
    def test_each_follows_its_rule(self):
        for check in self.check_median, self.check_ringmaster, self.check_fedper:
            with self.subTest(check.__name__):
                check(lambda config: self.on_ranks(3, {**config, "executor": on_shards(2)}))


@simulated_only
class Configs(Example):
    """In both regressions, the noise alone gives a loss of 0.01."""

    def test_the_median_withstands_faulty_clients_and_the_mean_does_not(self):
        self.assertLess(self.example("median.yaml").summary["test"]["loss"], 0.012)
        self.assertGreater(self.example("median.yaml", "policy.aggregate=mean").summary["test"]["loss"], 100)

    def test_ringmaster_learns_at_a_rate_at_which_asgd_does_not(self):
        self.assertLess(self.example("ringmaster.yaml").summary["test"]["loss"], 0.02)
        self.assertGreater(self.example("ringmaster.yaml", "policy=asgd").summary["test"]["loss"], 1)

    def test_fedper_leaves_the_servers_last_layer_as_it_was(self):
        write_images(self)
        first, later = (self.example("fedper.yaml", "dataset.dir=images", f"train.rounds={rounds}").tensors for rounds in (1, 2))
        self.assertEqual({name for name in first if first[name] == later[name]}, {"2.weight", "2.bias"})

    def test_every_case_of_the_study_runs(self):
        write_images(self, train_rows=500)
        self.sspfw("sweep", EXAMPLES / "study-rounds.yaml", "--out", "study", "--set", "dataset.dir=images",
                   "--set", "train.seconds=60", "--set", "sweep.seeds=1")
        runs = read_csv(self.folder / "study/runs.csv")
        self.assertEqual(column(runs, "status", str), 3 * ["completed"])
        self.assertGreater(min(column(runs, "rounds")), 0)
