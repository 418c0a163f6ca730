"""The estimate of a run's memory: as `sspfw check` prints it, against real peaks, and in refusals."""
import os
import re
import unittest

from harness import SANITIZED, SSPFW, Case
from problems import merged

UNITS = {"MB": 1, "GB": 1e3, "TB": 1e6}
WIDTH = 2000
VECTOR = 4 * (WIDTH + 1) ** 2 / 1e6  # MB in one copy of the weights of DENSE


def network(features, hidden, rows=16):
    return {"dataset": {"plugin": "synthetic", "features": features, "rows": rows},
            "model": {"plugin": "mlp", "hidden": [hidden]}}


DENSE = {**network(WIDTH, WIDTH), "workers": 2, "policy": "asgd", "optimizer": {"plugin": "sgd", "lr": 1e-6},
         "train": {"batch_size": 2, "steps": 8, "partition": "full"}, "checkpoint": {"enabled": False}}
MILLION = merged(DENSE, {"workers": 1_000_000, "policy": {"plugin": "fedavg", "clients": 100, "local_steps": 2},
                         **network(784, 256), "train": {"steps": None, "rounds": 1000}})


class Memory(Case):
    def estimates(self, config):
        """Returns {process: {part or "total": MB}}."""
        processes = {}
        printed = self.sspfw("check", self.write("config.yaml", config)).stdout.partition("# memory of ")
        for name, number, unit in re.findall(r"^# +(.+?) +([\d.]+) ([MGT]B)$", "".join(printed[1:]), re.MULTILINE):
            if name.startswith("memory of "):
                parts = processes[name.removeprefix("memory of ")] = {}
                name = "total"
            parts[name] = float(number) * UNITS[unit]
        return processes

    def assertNear(self, actual, expected, share=0.03):
        self.assertAlmostEqual(actual, expected, delta=share * expected)

    def peak(self, config):
        command = [SSPFW, "run", self.write("config.yaml", config), "--out", self.folder / "run", "--quiet", "--force"]
        _, status, usage = os.wait4(os.posix_spawn(SSPFW, command, os.environ), 0)
        self.assertEqual(status, 0)
        return usage.ru_maxrss * 1024 / 1e6

    @unittest.skipIf(SANITIZED, "sanitizers hold on to freed memory")
    def test_the_estimate_is_near_the_peak(self):
        for changes in ({}, {"policy": {"plugin": "diloco", "local_steps": 2}, "optimizer": {"plugin": "adam"}},
                        {"workers": 1000, "policy": {"plugin": "scaffold", "clients": 1, "local_steps": 2}},
                        {**network(4, 4000, rows=4000), "executor": "sim", "train": {"batch_size": 4000, "steps": 1}}):
            with self.subTest(changes=changes):
                config = merged(DENSE, changes)
                self.assertNear(self.estimates(config)["the run"]["total"], self.peak(config), 0.25)

    def test_the_state_of_each_plugin_is_counted(self):
        parts = self.estimates(merged(DENSE, {"workers": 3, "policy": "dc_asgd", "optimizer": {"plugin": "adam"}}))["the run"]
        self.assertNear(parts["the optimizer's state"], 2 * VECTOR)
        self.assertNear(parts["the workers' weights and gradients"], 3 * 2 * VECTOR)
        self.assertGreaterEqual(parts["the policy's state"], 0.97 * 3 * VECTOR)  # the weights that each worker last got

    def test_a_refusal_names_the_largest_part_and_what_shrinks_it(self):
        for changes, part, advice in (
                ({"workers": 1_000_000}, "the workers' weights and gradients", "fewer `workers`"),
                ({**network(1, 1_000_000, rows=1_000_000), "train": {"batch_size": 1_000_000}},
                 "activations", "`train.batch_size`"),
                ({"workers": 1_000_000, "policy": {"plugin": "scaffold", "clients": 2},
                  "train": {"steps": None, "seconds": 1}}, "the clients' own vectors", "`train.rounds`")):
            with self.subTest(part=part):
                self.refused(merged(DENSE, changes), "the run needs about", "TB of memory", f"is for {part}:", advice)

    def test_a_population_costs_what_its_active_clients_do(self):
        self.assertLess(self.estimates(MILLION)["the run"]["total"], 700)

    def test_own_vectors_follow_the_pushes_in_the_budget(self):
        """Under `topk` a client keeps one vector. Among a million, few push twice."""
        for policy, budget, pushes in (({"plugin": "scaffold", "clients": 20}, {"rounds": 5}, 100),
                                       ({"plugin": "scaffold", "clients": 20}, {"rounds": None, "steps": 600}, 200),
                                       ({"plugin": "fedbuff", "concurrency": 20, "buffer": 1}, {"rounds": 50}, 50),
                                       ({"plugin": "fedbuff", "concurrency": 20, "buffer": 30}, {"rounds": 5}, 150)):
            with self.subTest(policy=policy, budget=budget):
                config = {**merged(MILLION, {"train": budget}), "policy": {**policy, "local_steps": 3}}
                if policy["plugin"] != "scaffold":
                    config["compression"] = {"type": "topk", "fraction": 0.1}
                parts = self.estimates(config)["the run"]
                self.assertNear(parts["the clients' own vectors"], pushes * 4 * 786 * 256 / 1e6)

    def test_a_job_for_mpi_is_checked_though_it_does_not_fit_here(self):
        features, factors = 250_000_000, 1023
        self.write("rows.svm", f"0 1:1\n1 {features}:1\n")
        config = {**DENSE, "dataset": {"plugin": "libsvm", "train": "rows.svm"}, "optimizer": "adagrad",
                  "model": {"plugin": "fm", "factors": factors, "loss": "logistic"}}
        self.refused(config, "is for the server's weights", "`executor.shards`")
        ranks = self.estimates({**config, "executor": {"type": "mpi", "shards": 1000}})
        self.assertEqual(list(ranks), ["rank 0", "each of ranks 1 to 999", "a rank with one worker"])
        share = 4 * features * (factors + 1) / 1000 / 1e6
        for shard in "rank 0", "each of ranks 1 to 999":
            self.assertNear(ranks[shard]["the optimizer's state"], share)
        self.assertLess(ranks["a rank with one worker"]["total"], share / 4)
