"""Compressed pushes against the same rules in plain Python, and what they save."""
import math
import struct
from fractions import Fraction

from harness import write_tensors
from problems import POLICIES, Training, merged
from rules import gradient

REQUEST_HEADER, ANSWER_HEADER = 104, 32
TOPK = {"type": "topk", "fraction": 0.25}


def bf16(value):
    """Rounds to eight significant bits, and a tie to the even side."""
    mantissa, exponent = math.frexp(value)
    return math.ldexp(round(mantissa * 256), exponent - 8)


def float32(value):
    return struct.unpack("f", struct.pack("f", value))[0]


class TopK:
    """Top-k with error feedback. Among equal magnitudes, the lowest indices are sent."""

    def __init__(self, count, keep):
        self.residual, self.keep = [0] * count, keep

    def __call__(self, values):
        corrected = [residual + value for residual, value in zip(self.residual, values)]
        chosen = sorted(range(len(corrected)), key=lambda index: -abs(corrected[index]))[:self.keep]
        self.residual = [0 if index in chosen else value for index, value in enumerate(corrected)]
        return [value - residual for value, residual in zip(corrected, self.residual)]


class Compression(Training):
    def first_push(self, values, compression, executor="sim"):
        """Returns what the server receives of a gradient with those values.

        From zero weights and with a target of -1/2, the gradient equals the inputs, and a rate of 1 makes the weights its negative.
        """
        self.table("one.csv", [[*map(repr, values), -0.5]], ",".join(f"x{index}" for index in range(len(values) + 1)))
        write_tensors(self.folder / "zeros.safetensors", {"weight": ([1, len(values)], [0] * len(values))})
        run = self.train({"workers": 1, "policy": "asgd", "executor": executor, "compression": compression,
                          "dataset": {"plugin": "csv", "train": "one.csv", "task": "regression", "standardize": False},
                          "model": {"plugin": "linear", "bias": False}, "optimizer": {"plugin": "sgd", "lr": 1},
                          "train": {"steps": 1, "init": "zeros.safetensors"}})
        return [-weight for weight in run.weights]

    def test_bf16_rounds_to_the_nearest_and_ties_to_even(self):
        values = [1 + 1 / 256, 1 + 3 / 256, -1 - 1 / 256, 1 + 1 / 256 + 2**-23, 2 - 2**-9, 0.0, *map(float32, [math.pi, -1e-20, 3e10])]
        self.assertEqual(self.first_push(values, "none"), values)
        for executor in "threads", {"type": "sim", "serialize": True}:
            self.assertEqual(self.first_push(values, "bf16", executor), [bf16(value) for value in values])

    def test_topk_sends_just_its_share_and_the_first_of_equals(self):
        close = [1 + index * 2**-23 for index in range(100)]
        for values, fraction in [([1, -3, 2, -2, 2, 0.5, 2, 0], "0.375"), ([0, 0, 1, 0], "0.75"), ([1, 2, -3], "1e-9"),
                                 (close, "0.07"), (close, "0.071")]:
            with self.subTest(fraction=fraction):
                self.assertEqual(self.first_push(values, {"type": "topk", "fraction": float(fraction)}),
                                 TopK(len(values), math.ceil(Fraction(fraction) * len(values)))(values))

    def test_rounds_follow_the_rules_with_each_workers_own_feedback(self):
        for compression, make_compressor in [("bf16", lambda: lambda values: [bf16(value) for value in values]), (TOPK, lambda: TopK(4, 1))]:
            run = self.train(self.regression(policy="sync_avg", compression=compression, train={"batch_size": 9, "epochs": 12}))
            weights, compressors = [0.5, -0.25, 1.0, 0.125], [make_compressor() for _ in range(3)]
            for _ in range(12):
                pushes = [compress(gradient(weights, self.rows[index::3])) for index, compress in enumerate(compressors)]
                weights = [weight - 0.02 * sum(parts) / 3 for weight, *parts in zip(weights, *pushes)]
            self.assertClose(run.weights, weights)

    def test_topk_of_everything_is_no_compression(self):
        config = self.network(policy=POLICIES["sync_avg"])
        self.assertEqual(self.train({**config, "compression": {"type": "topk", "fraction": 1}}).weights, self.train(config).weights)

    def test_every_executor_gives_the_same(self):
        for compression in "bf16", TOPK:
            config = self.network(policy=POLICIES["diloco"], compression=compression)
            self.assertSameFile(self.train(config), self.train({**config, "executor": "sim"}))
            for name in sorted(set(POLICIES) - {"model_server", "easgd"}):
                with self.subTest(compression=compression, policy=name):
                    self.assertSameFile(*(self.train({**config, "policy": POLICIES[name], "executor": {"type": "sim", "serialize": serialize}})
                                          for serialize in (False, True)))

    def test_refusals(self):
        for policy in "model_server", "easgd":
            for compression in "bf16", "topk":
                self.refused(self.network(policy=policy, compression=compression), policy, "pushes weights")

    def test_bytes_and_time_on_a_slow_link(self):
        weights, steps, bandwidth = 256, 10, 1e4
        config = self.network(workers=1, dataset={"plugin": "synthetic", "rows": 40, "features": weights},
                              model={"plugin": "linear", "bias": False}, train={"epochs": None, "steps": steps})
        answer = ANSWER_HEADER + 4 * weights
        for compression, body in ("none", 4 * weights), ("bf16", 2 * weights), ({**TOPK, "fraction": 1 / 16}, 8 * weights // 16):
            for executor in "threads", {"type": "sim", "bandwidth": bandwidth, "latency": 0, "step_time": 0.01}:
                summary = self.train(merged(config, {"compression": compression, "executor": executor})).summary
                self.assertEqual(summary["bytes"], {"pushed": steps * (REQUEST_HEADER + body), "pulled": (steps + 1) * answer})
            exchange = (REQUEST_HEADER + body + answer) / bandwidth
            self.assertAlmostEqual(summary["train_seconds"], steps * (0.01 + exchange) + REQUEST_HEADER / bandwidth)
