"""Optimizers against PyTorch's, and FTRL against its paper's rule."""
import json
import math

import rules
from harness import SOURCE
from problems import START, Training


def ftrl(batches, lr, beta, l1, l2):
    """Algorithm 1 of McMahan et al. 2013."""
    sums, squares, weights = [0] * 4, [0] * 4, [0] * 4
    for batch in batches:
        for i, g in enumerate(rules.gradient(weights, batch)):
            sums[i] += g - (math.sqrt(squares[i] + g * g) - math.sqrt(squares[i])) / lr * weights[i]
            squares[i] += g * g
        weights = [0 if abs(z) <= l1 else -(z - math.copysign(l1, z)) / ((beta + math.sqrt(n)) / lr + l2)
                   for z, n in zip(sums, squares)]
    return weights


class Optimizers(Training):
    def test_they_match_pytorch_on_the_server_and_on_a_worker(self):
        fixture = json.loads((SOURCE / "tests/fixtures/training/optimizers.json").read_text())
        for case in fixture["cases"]:
            for policy in "asgd", {"plugin": "model_server", "local_steps": 3}:
                with self.subTest(optimizer=case["optimizer"], policy=policy):
                    train = {"batch_size": fixture["batch_size"], "epochs": fixture["epochs"],
                             "clip_norm": case["clip_norm"]}
                    run = self.train(self.regression(fixture["rows"], start=fixture["start"], workers=1, policy=policy,
                                                     optimizer=case["optimizer"], train=train))
                    self.assertClose(run.weights, case["weights"], 3e-6)

    def test_ftrl_follows_the_paper(self):
        for l1, l2, zeros in (0, 0, 0), (0.5, 2, 0), (25, 0.1, 1):
            options = {"lr": 0.3, "beta": 0.5, "l1": l1, "l2": l2}
            run = self.train(self.regression(start=[0] * 4, workers=1, optimizer={"plugin": "ftrl", **options}))
            wanted = ftrl([self.rows[first:first + 4] for first in range(0, 25, 4)] * 4, **options)
            self.assertClose(run.weights, wanted)
            self.assertEqual([weight == 0 for weight in run.weights], [weight == 0 for weight in wanted])
            self.assertGreaterEqual(wanted.count(0), zeros)

    def test_ftrl_keeps_first_weights_that_are_not_zero(self):
        run = self.train(self.regression(optimizer={"plugin": "ftrl", "lr": 1e-5, "l1": 0.1, "l2": 1}))
        self.assertClose(run.weights, START, 1e-3)

    def test_grad_server_brings_its_own_default(self):
        config = self.regression(policy="grad_server", executor="sim")
        stated = self.train({**config, "optimizer": {"plugin": "adam", "lr": 1e-3}})
        del config["optimizer"]
        self.assertSameFile(self.train(config), stated)

    def test_nesterov_needs_momentum(self):
        self.refused(self.regression(optimizer={"plugin": "sgd", "nesterov": True}), "config1.yaml:",
                     "needs a `momentum`")
