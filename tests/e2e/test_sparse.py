"""Sparse rows give what the same rows give dense, and the optimum that LIBLINEAR finds."""
import random
import shutil
import subprocess

from harness import simulated_only, write_tensors
from problems import POLICIES, Training, merged

FEATURES, ROWS = 40, 60
SPARSE_POLICIES = [POLICIES[name] for name in ("asgd", "ssp", "sync_avg", "grad_server", "ssp_reject", "sa_asgd", "asap")] + [
    {"plugin": "sync_avg"}, {"plugin": "grad_server", "reduce": "mean", "secondary_batch": 3}]
INEXACT_IF_LAZY = [{"plugin": "sgd", "lr": 0.1, "momentum": 0.9}, {"plugin": "sgd", "lr": 0.1, "weight_decay": 0.1},
                   {"plugin": "adam", "lr": 0.05}, {"plugin": "adamw", "lr": 0.05}, {"plugin": "rmsprop"},
                   {"plugin": "adagrad", "lr": 0.1, "weight_decay": 0.1}]


class Sparse(Training):
    def setUp(self):
        super().setUp()
        rng = random.Random(3)
        lines = [f"+1 1:1 {FEATURES}:1", "-1"]
        while len(lines) < ROWS:
            entries = {index: round(rng.uniform(0.2, 2), 3)
                       for index in sorted(rng.sample(range(1, FEATURES + 1), 4))}
            score = sum(value * (-1) ** index for index, value in entries.items()) + rng.gauss(0, 1)
            lines.append(" ".join(["+1" if score > 0 else "-1",
                                   *(f"{index}:{value}" for index, value in entries.items())]))
        self.write("rows.svm", "\n".join(lines) + "\n")
        self.config = {"workers": 3, "dataset": {"plugin": "libsvm", "train": "rows.svm"}, "policy": "asgd",
                       "model": {"plugin": "linear", "loss": "logistic"}, "optimizer": {"plugin": "sgd", "lr": 0.2},
                       "executor": {"type": "sim", "bandwidth": 1e300},  # so that message sizes change no order
                       "train": {"batch_size": 3, "epochs": 3, "delay": {"type": "exponential", "mean": 1e-3}}}

    def both(self, **changes):
        """Returns a sparse run and a dense one, from the same random weights."""
        config = merged(self.config, changes)
        if not (self.folder / "first.safetensors").exists():
            tensors, rng = self.train(config).tensors, random.Random(4)
            write_tensors(self.folder / "first.safetensors",
                          {name: (shape, [rng.gauss(0, 0.1) for _ in values])
                           for name, (shape, values) in tensors.items()})
        config["train"]["init"] = "first.safetensors"
        return self.train(config), self.train(config, "--set", "dataset.dense=true", "--set", "optimizer.lazy=false")

    def test_sparse_ftrl_equals_dense_under_a_schedule(self):
        zeros = {"weight": ([1, FEATURES + 1], [0] * (FEATURES + 1)), "bias": ([1], [0])}
        write_tensors(self.folder / "zeros.safetensors", zeros)
        config = merged(self.config, {"optimizer": {"plugin": "ftrl", "lr": 0.5, "l1": 0.2, "l2": 0.5},
                                      "schedule": {"type": "cosine", "warmup": 10},
                                      "train": {"init": "zeros.safetensors"}})
        sparse, dense = self.train(config), self.train(config, "--set", "dataset.dense=true")
        self.assertClose(sparse.weights, dense.weights)
        self.assertTrue(1 < list(sparse.weights).count(0) < FEATURES)

    @simulated_only
    def test_sparse_equals_dense(self):
        for policy in SPARSE_POLICIES:
            for optimizer in "sgd", "adagrad":
                with self.subTest(policy=policy, optimizer=optimizer):
                    sparse, dense = self.both(policy=policy, optimizer={"plugin": optimizer, "lr": 0.2})
                    self.assertClose(sparse.weights, dense.weights)
                    self.assertNotIn("note:", sparse.stderr)
                    self.assertLess(sparse.summary["server"]["pull_seconds"], dense.summary["server"]["pull_seconds"])

    def test_several_weights_for_each_feature_with_clipping_and_serialized(self):
        for policy in SPARSE_POLICIES:
            sparse, dense = self.both(policy=policy, model={"plugin": "fm", "factors": 3}, train={"clip_norm": 0.5},
                                      executor={**self.config["executor"], "serialize": True})
            self.assertClose(sparse.weights, dense.weights)

    def test_pushes_whose_columns_outgrow_their_first_batch(self):
        """Rows of very different lengths, so that the table of a push's columns grows between its steps."""
        rng = random.Random(5)
        self.write("rows.svm", "".join(
            f"{row % 2} " + " ".join(f"{index}:0.1" for index in rng.sample(range(1, 900), [1, 3, 200][row % 3])) + "\n"
            for row in range(ROWS)))
        sparse, dense = self.both(workers=2, policy={"plugin": "sync_avg", "local_steps": 7}, train={"batch_size": 1})
        self.assertClose(sparse.weights, dense.weights)

    @simulated_only
    def test_pushes_go_by_rows(self):
        rng = random.Random(7)
        self.write("rows.svm", "".join(
            f"{row % 2} " + " ".join(f"{index}:1" for index in sorted(rng.sample(range(70000), 20))) + "\n" for row in range(600)))
        config = merged(self.config, {"model": {"plugin": "fm", "factors": 16}, "train": {"batch_size": 10, "epochs": 1}})
        plain, halved = (self.train({**config, "compression": name}).summary["bytes"] for name in ("none", "bf16"))
        self.assertLess(plain["pushed"], 1.3 * plain["pulled"])
        self.assertLess(halved["pushed"], 0.6 * plain["pushed"])

    def test_top_k_pushes_densely(self):
        sparse, dense = self.both(compression={"type": "topk", "fraction": 0.1})
        self.assertIn("compression `topk` takes only dense pushes", sparse.stderr)
        self.assertGreater(sparse.summary["bytes"]["pulled"], 4 * FEATURES * sparse.summary["steps"])
        self.assertEqual(sparse.summary["steps"], dense.summary["steps"])

    def test_a_model_that_says_which_rows_it_touches(self):
        rng = random.Random(6)
        rows = "".join(f"{rng.randrange(50)},{rng.randrange(50)},{rng.random()}\n" for _ in range(ROWS))
        self.write("ratings.csv", "user,item,y\n" + rows)
        config = {**self.config, "model": "ratings",
                  "dataset": {"plugin": "csv", "train": "ratings.csv", "standardize": False}}
        sparse = self.train(config)
        dense = self.train({**config, "policy": {"plugin": "dc_asgd", "lambda": 0}})
        self.assertClose(sparse.weights, dense.weights)
        self.assertLess(sparse.summary["bytes"]["pulled"], dense.summary["bytes"]["pulled"] / 5)

        self.write("ratings.csv", "user,item,y\n" + rows + "50,0,0.5\n")
        self.assertIn("marks a row that no sparse tensor has", self.train(config, status=1).stderr)

    @simulated_only
    def test_the_default_is_exact_and_lazy_is_a_choice(self):
        for optimizer in INEXACT_IF_LAZY:
            with self.subTest(optimizer=optimizer):
                exact, dense = self.both(optimizer=optimizer)
                self.assertClose(exact.weights, dense.weights, 1e-4)
                self.assertEqual(exact.stderr.count("`lazy: true`"), 1)
                lazy, _ = self.both(optimizer={**optimizer, "lazy": True})
                self.assertNotIn("note:", lazy.stderr)
                self.assertGreater(max(abs(a - b) for a, b in zip(lazy.weights, dense.weights)), 0.01)

    def test_lazy_decay_reaches_only_the_weights_of_each_batch(self):
        self.write("rows.svm", "0 1:1\n0 2:1\n0 1:1\n0 3:1\n0 1:1\n")
        config = merged(self.config, {"workers": 1, "model": {"plugin": "linear", "bias": False},
                                      "dataset": {**self.config["dataset"], "task": "regression"},
                                      "optimizer": {"plugin": "sgd", "lr": 0.125, "weight_decay": 2, "lazy": True},
                                      "train": {"batch_size": 1, "epochs": 1}})
        shape, values = self.train(config).tensors["weight"]
        write_tensors(self.folder / "ones.safetensors", {"weight": (shape, [1] * len(values))})
        self.assertEqual(self.train(config, "--set", "train.init=ones.safetensors").weights[-3:], [0.125, 0.5, 0.5])

    @simulated_only
    def test_other_policies_get_dense_gradients(self):
        for policy in POLICIES.values():
            with self.subTest(policy=policy):
                sparse, dense = self.both(policy=policy)
                self.assertClose(sparse.weights, dense.weights)
                if policy["plugin"] in ("dc_asgd", "diloco"):
                    self.assertIn("takes only dense pushes", sparse.stderr)

    def test_a_model_for_dense_rows_names_the_option(self):
        self.refused({**self.config, "model": {"plugin": "mlp", "hidden": [4]}}, "only dense rows", "`dense`")

    def test_logistic_regression_reaches_the_optimum_of_liblinear(self):
        if not shutil.which("liblinear-train"):
            self.skipTest("needs Debian's liblinear-tools")
        cost = 2  # LIBLINEAR minimizes |w|^2 / 2 + cost * the sum of losses
        subprocess.run(["liblinear-train", "-q", "-s", "0", "-c", str(cost), "-e", "1e-9", "rows.svm", "peer"],
                       cwd=self.folder, check=True)
        head, weights = (self.folder / "peer").read_text().split("\nw\n")
        self.assertIn("label 1 -1", head)
        run = self.train(merged(self.config, {
            "model": {"plugin": "linear", "loss": "logistic", "bias": False}, "policy": "sync_avg",
            "executor": "threads",
            "optimizer": {"plugin": "sgd", "lr": 2, "momentum": 0.8, "weight_decay": 1 / (cost * ROWS)},
            "train": {"batch_size": ROWS, "epochs": 300, "delay": None}}))
        self.assertClose(run.weights[-FEATURES:], [float(word) for word in weights.split()], 1e-3)
