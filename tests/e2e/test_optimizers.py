"""Optimizers against PyTorch's, and FTRL against its paper's rule."""
import json
import math

import rules
from harness import SOURCE, Run
from problems import POLICIES, START, Training


def ftrl(batches, lr, beta, l1, l2, factor=lambda step: 1, as_first_release=False):
    """Algorithm 1 of McMahan et al. 2013, with sigma as its section 2 defines it: the change of 1 / eta.

    Release 0.1.0 computed the previous eta from the present rate."""
    sums, squares, weights, inverse_rates = [0] * 4, [0] * 4, [0] * 4, [0] * 4
    for step, batch in enumerate(batches):
        for i, g in enumerate(rules.gradient(weights, batch)):
            if as_first_release:
                inverse_rates[i] = (beta + math.sqrt(squares[i])) / (lr * factor(step))
            squares[i] += g * g
            inverse_rate = (beta + math.sqrt(squares[i])) / (lr * factor(step))
            sums[i] += g - (inverse_rate - inverse_rates[i]) * weights[i]
            inverse_rates[i] = inverse_rate
        weights = [0 if abs(z) <= l1 else -(z - math.copysign(l1, z)) / (inverse_rate + l2)
                   for z, inverse_rate in zip(sums, inverse_rates)]
    return weights


SCHEDULES = [({"type": "cosine"}, lambda step: (1 + math.cos(math.pi * step / 28)) / 2),
             ({"type": "step", "every": 5, "factor": 0.5}, lambda step: 0.5 ** (step // 5)),
             ({"type": "constant", "warmup": 10}, lambda step: min(1, (step + 1) / 10))]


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
            expected = ftrl([self.rows[first:first + 4] for first in range(0, 25, 4)] * 4, **options)
            self.assertClose(run.weights, expected)
            self.assertEqual([weight == 0 for weight in run.weights], [weight == 0 for weight in expected])
            self.assertGreaterEqual(expected.count(0), zeros)

    def test_ftrl_follows_the_paper_under_a_schedule(self):
        for schedule, factor in SCHEDULES:
            for l1, l2, zeros in (0, 0, 0), (0.5, 2, 0), (25, 0.1, 1):
                with self.subTest(schedule=schedule, l1=l1):
                    options = {"lr": 0.3, "beta": 0.5, "l1": l1, "l2": l2}
                    run = self.train(self.regression(start=[0] * 4, workers=1, schedule=schedule,
                                                     optimizer={"plugin": "ftrl", **options}))
                    batches = [self.rows[first:first + 4] for first in range(0, 25, 4)] * 4
                    expected = ftrl(batches, **options, factor=factor)
                    self.assertClose(run.weights, expected)
                    self.assertEqual([weight == 0 for weight in run.weights], [weight == 0 for weight in expected])
                    self.assertGreaterEqual(expected.count(0), zeros)

    def test_ftrl_replays_a_log_of_the_first_release_by_that_releases_rule(self):
        options = {"lr": 0.3, "beta": 0.5, "l1": 0.5, "l2": 2}
        for schedule, factor in SCHEDULES:
            run = self.train(self.regression(start=[0] * 4, workers=1, schedule=schedule, optimizer={"plugin": "ftrl", **options}))
            log = run.folder / "events.bin"
            log.write_bytes(log.read_bytes().replace(b"data_revision", b"unknown_field"))  # that release wrote no such key
            replayed = Run(self.folder / f"replayed{self.runs}")
            self.sspfw("replay", run.folder, "--out", replayed.folder, status=1)
            batches = [self.rows[first:first + 4] for first in range(0, 25, 4)] * 4
            self.assertClose(replayed.weights, ftrl(batches, **options, factor=factor, as_first_release=True))

    def test_ftrl_without_penalties_is_adagrad_at_any_rates(self):
        pause = {"type": "table", "points": [[0, 0], [3, 0], [10, 1], [20, 1], [21, 0], [25, 0], [26, 2]]}
        vanishing = {"type": "exponential", "every": 1, "factor": 0.01}
        cases = [{"schedule": schedule} for schedule in (pause, vanishing)]
        cases += [{"policy": name} for name in ("asap", "dasgd")]
        cases += [{"policy": policy, "schedule": {"type": "cosine", "warmup": 4}} for policy in POLICIES.values()]
        for changes in cases:
            with self.subTest(**changes):
                config = self.regression(executor="sim", train={"delay": {"type": "exponential", "mean": 1e-3}}, **changes)
                expected = self.train({**config, "optimizer": {"plugin": "adagrad", "lr": 0.1, "eps": 0.5}})
                actual = self.train({**config, "optimizer": {"plugin": "ftrl", "lr": 0.1, "beta": 0.5}})
                self.assertClose(actual.weights, expected.weights)

    def test_ftrl_keeps_first_weights_that_are_not_zero(self):
        run = self.train(self.regression(optimizer={"plugin": "ftrl", "lr": 1e-5, "l1": 0.1, "l2": 1}))
        self.assertClose(run.weights, START, 1e-3)

    def test_grad_server_brings_its_own_default(self):
        config = self.regression(policy="grad_server", executor="sim")
        stated = self.train({**config, "optimizer": {"plugin": "adam", "lr": 1e-3}})
        del config["optimizer"]
        self.assertSameFile(self.train(config), stated)

    def test_a_negative_momentum_follows_the_same_rule(self):
        """The one row has the inputs 0, so the gradient of the bias is 2 * (bias - 1)."""
        bias = velocity = 0
        for _ in range(5):
            velocity = -0.5 * velocity + 2 * (bias - 1)
            bias -= 0.1 * velocity
        config = self.regression([[0, 0, 0, 1]], start=[0] * 4, workers=1, policy="asgd", train={"epochs": 5},
                                 optimizer={"plugin": "sgd", "lr": 0.1, "momentum": -0.5})
        self.assertClose(self.train(config).weights, [0, 0, 0, bias])
        self.refused({**config, "optimizer": {"plugin": "sgd", "momentum": -1}}, "momentum")

    def test_nesterov_needs_momentum(self):
        self.refused(self.regression(optimizer={"plugin": "sgd", "nesterov": True}), "config1.yaml:",
                     "needs a `momentum`")
