"""The plugins in examples/custom build with their own Makefile, and compute what they say."""
import itertools
import math
import os
import shutil
import subprocess

from harness import SOURCE, Run, read_csv, write_tensors
from problems import START, Training, linear_rows
from rules import add, gradient, total


class Custom(Training):
    def setUp(self):
        super().setUp()
        self.custom = self.folder / "examples/custom"
        shutil.copytree(SOURCE / "examples/custom", self.custom, copy_function=shutil.copyfile,
                        ignore=shutil.ignore_patterns("*.so", "*.csv", "runs"))
        self.custom.chmod(0o755)
        (self.folder / "include").symlink_to(SOURCE / "include")
        result = subprocess.run(["make", "CFLAGS=-O1 -Wall -Wextra -Werror"], cwd=self.custom, capture_output=True,
                              text=True, timeout=600, env={"PATH": os.environ["PATH"], "PKG_CONFIG_LIBDIR": "/absent"})
        self.assertEqual(result.returncode, 0, result.stderr)

    def example(self, name, *assignments, **options):
        self.runs += 1
        out = self.folder / f"run{self.runs}"
        result = self.sspfw("run", self.custom / name, "--out", out, *(f"--set={assignment}" for assignment in assignments), **options)
        return Run(out, result.stderr)


class Factorization(Custom):
    def error_on_unrated_pairs(self, run):
        pairs = read_csv(self.custom / "unrated.csv")
        predictions = self.sspfw("predict", run.folder, self.custom / "unrated.csv").stdout.split()[1:]
        self.assertEqual(len(predictions), len(pairs))
        return sum(abs(float(actual) - 3 - 1.5 * math.cos(int(pair["user"]) - 2 * int(pair["item"])))
                   for actual, pair in zip(predictions, pairs)) / len(pairs)

    def test_it_finds_the_true_ratings_where_the_squared_error_does_not(self):
        self.assertLess(self.error_on_unrated_pairs(self.example("factorization.yaml")), 0.15)
        self.assertGreater(self.error_on_unrated_pairs(self.example("factorization.yaml", "model.delta=1000")), 1)

    def test_a_step_follows_the_gradient_of_hubers_loss(self):
        rows = [(0, 1, 0.25), (2, 1, 9), (2, 0, -4), (0, 1, 0.5)]
        start = [0.5, -0.25, 7, 7, 1, 0.75, 0.25, 0.5, -0.5, -1, 0.125]  # three users, two items and the bias

        def loss(weights):
            errors = [abs(weights[10] + sum(weights[2 * user + i] * weights[6 + 2 * item + i] for i in (0, 1)) - rating)
                      for user, item, rating in rows]
            return sum(error ** 2 / 2 if error <= 0.3 else 0.3 * (error - 0.15) for error in errors) / len(rows)

        def derivative(index):
            step = [1e-6 * (i == index) for i in range(len(start))]
            return (loss(add(start, step)) - loss(add(start, step, -1))) / 2e-6

        write_tensors(self.folder / "start.safetensors",
                      {"users": ([3, 2], start[:6]), "items": ([2, 2], start[6:10]), "bias": ([1], start[10:])})
        run = self.example("factorization.yaml", f"dataset.train={self.table('few.csv', rows, 'user,item,rating')}",
                           "dataset.test_fraction=0", "model.users=3", "model.items=2", "model.delta=0.3", "workers=1",
                           "optimizer={plugin: sgd, lr: 1}", "train={epochs: 1, init: start.safetensors}")
        self.assertClose([float(run.trace[0]["loss"])], [loss(start)])
        self.assertClose([value for name in ("users", "items", "bias") for value in run.tensors[name][1]],
                         [weight - derivative(index) for index, weight in enumerate(start)])

    def test_a_push_has_only_the_vectors_of_its_batch(self):
        run = self.example("factorization.yaml", "model.users=100000", "train.epochs=1")
        self.assertLess(run.summary["bytes"]["pushed"] / run.summary["steps"], 2000)

    def test_an_unknown_user_is_an_error(self):
        run = self.example("factorization.yaml", "train.epochs=1")
        for row in "200,0", "-1,0", "0.5,0", "0,80":
            result = self.sspfw("predict", run.folder, self.write("odd.csv", f"user,item\n{row}\n"), status=1)
            self.assertIn("is unknown", result.stderr)
        self.assertIn("is unknown", self.example("factorization.yaml", "model.users=100", status=1).stderr)


class BackupWorkers(Custom):
    def policy(self, backups):
        return {"plugin": self.custom / "backup_workers.so", "backups": backups}

    def test_rounds_go_at_the_pace_of_the_fast_workers(self):
        run, synchronous = self.example("backup_workers.yaml"), self.example("backup_workers.yaml", "policy=sync_avg")
        self.assertLess(float(run.metrics[-1]["test_loss"]), 1.2 * 0.1 ** 2)
        for measured, step_time in (run, 0.01), (synchronous, 0.1):
            self.assertAlmostEqual(float(measured.metrics[-1]["time"]) / measured.summary["version"] / step_time, 1, delta=0.05)

    def test_each_round_is_a_step_on_the_mean_of_the_first_three_pushes(self):
        rows = linear_rows(24)
        delay = {"type": "exponential", "mean": 0.001}
        for executor in "sim", "threads":
            run = self.train(self.regression(rows, workers=5, policy=self.policy(2), executor=executor,
                                             train={"batch_size": 5, "epochs": None, "steps": 150, "delay": delay}))
            self.assertEqual({(push["base_version"] == push["version"], push["verdict"]) for push in run.trace},
                             {(True, "accepted"), (False, "rejected")})
            accepted = [push for push in run.trace if push["verdict"] == "accepted"]
            rounds = [[int(push["worker"]) for push in pushes]
                      for _, pushes in itertools.groupby(accepted, lambda push: push["version"])]
            self.assertEqual({len(workers) for workers in rounds[:-5]}, {3})  # the last are short of workers
            weights = START
            for workers in rounds:
                weights = add(weights, total([gradient(weights, rows[w::5]) for w in workers], 1 / len(workers)), -0.02)
            self.assertClose(run.weights, weights)

    def test_with_no_backups_it_is_sync_avg(self):
        self.assertClose(self.train(self.regression(policy=self.policy(0))).weights,
                         self.train(self.regression(policy="sync_avg")).weights)

    def test_some_workers_must_be_waited_for(self):
        self.refused(self.regression(policy=self.policy(3)), "`backups` must be below")
