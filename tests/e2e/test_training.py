"""The keys under `train`, `schedule`, `eval` and `output`."""
import math
import statistics
from collections import Counter

from harness import FASHION, SANITIZED, SOURCE, Run, write_tensors
from problems import START, Training, column, linear_rows, mean_squared_error

ZERO_RATE = {"plugin": "sgd", "lr": 0}


def steps_by_worker(run):
    return [worker["steps"] for worker in run.summary["staleness"]["per_worker"]]


def losses_by_worker(run):
    trace = run.trace
    return [[float(row["loss"]) for row in trace if row["worker"] == str(index)]
            for index in range(run.summary["workers"])]


class Budgets(Training):
    def test_each_budget_and_the_least_of_several(self):
        for train, steps, samples in [({"epochs": 2}, [6, 4, 4], 50),
                                      ({"epochs": 2, "drop_last": True}, [4, 4, 4], 48),
                                      ({"epochs": 2, "batch_size": 1000}, [2, 2, 2], 50),
                                      ({"epochs": None, "steps_per_worker": 7}, [7, 7, 7], 22 + 28 + 28),
                                      ({"epochs": 2, "steps_per_worker": 5, "steps": 99, "seconds": 999}, [5, 4, 4],
                                       49)]:
            with self.subTest(train=train):
                run = self.train(self.regression(train=train))
                self.assertEqual((steps_by_worker(run), run.summary["samples"]), (steps, samples))

    def test_fast_workers_do_more_of_a_shared_budget(self):
        run = self.train(self.regression(train={"epochs": None, "steps": 90},
                                         executor={"type": "sim", "slowdown": [1, 1, 4], "latency": 0}))
        self.assertEqual(steps_by_worker(run), [40, 40, 10])

    def test_threads_spend_a_shared_budget_exactly(self):
        for policy in "asgd", "ssp", {"plugin": "sync_avg", "local_steps": 7}, "losp":
            run = self.train(self.regression(policy=policy, train={"epochs": None, "steps": 1001}))
            self.assertEqual(run.summary["steps"], 1001)

    def test_seconds(self):
        config = self.regression(train={"epochs": None, "seconds": 0.05, "delay": {"type": "constant", "mean": 0.008}})
        run = self.train(config)
        self.assertGreaterEqual(run.summary["train_seconds"], 0.05)
        self.assertLessEqual(max(steps_by_worker(run)), 7)
        self.assertEqual(steps_by_worker(self.train({**config, "executor": {"type": "sim", "latency": 0}})), [6, 6, 6])

    def test_seconds_cut_a_long_push_short(self):
        run = self.train(self.network(workers=1, model={"plugin": "mlp", "hidden": [128, 128]},
                                      policy={"plugin": "diloco", "local_steps": 10**6},
                                      train={"epochs": None, "seconds": 0.01}))
        self.assertLess(run.summary["steps"], 10**6)

    def test_tolerance_ends_each_worker_at_its_first_small_loss(self):
        run = self.train(self.regression(train={"epochs": 1000, "tolerance": 0.05}))
        self.assertEqual(run.summary["status"], "converged")
        for losses in losses_by_worker(run):
            self.assertEqual([loss < 0.05 for loss in losses], [False] * (len(losses) - 1) + [True])

    def test_impossible_budgets(self):
        self.refused(self.regression(train={"epochs": None}), "needs a budget")
        self.refused(self.regression(train={"drop_last": True, "batch_size": 9}), "leaves worker 1 no batch")


class Rows(Training):
    def visits(self, seed=0, **train):
        """Returns the row of each step, for each worker. With zero weights, a loss is the square of the target."""
        run = self.train(self.regression([[i % 2, i % 3, i % 5, i] for i in range(30)], start=[0] * 4, seed=seed,
                                         optimizer=ZERO_RATE, train={"batch_size": 1, "epochs": 2, **train}))
        return [[round(math.sqrt(loss)) for loss in losses] for losses in losses_by_worker(run)]

    def test_split_and_full(self):
        self.assertEqual(self.visits(), [list(range(first, 30, 3)) * 2 for first in range(3)])
        self.assertEqual(self.visits(partition="full"), [list(range(30)) * 2] * 3)

    def test_shuffling_differs_by_pass_worker_and_seed(self):
        first, second = (self.visits(seed, partition="full", shuffle=True) for seed in (1, 2))
        passes = [rows[start:start + 30] for rows in first + second for start in (0, 30)]
        self.assertEqual([sorted(rows) for rows in passes], [list(range(30))] * 12)
        self.assertEqual(len(set(map(tuple, passes))), 12)
        self.assertEqual(self.visits(1, partition="full", shuffle=True), first)

    def test_held_out_rows_are_not_trained_on(self):
        self.assertEqual(len(set(sum(self.visits(early_stopping={"fraction": 0.2}), []))), 24)

    def test_a_dataset_may_deal_its_own_rows(self):
        config = {"workers": 3, "dataset": "blocks", "model": "faulty_model", "optimizer": ZERO_RATE,
                  "train": {"batch_size": 1, "epochs": 1, "shuffle": False, "partition": "dataset"}}
        self.assertEqual(losses_by_worker(self.train(config)), [[0], [1, 4], [9, 16, 25]])
        self.refused({**config, "workers": 4}, "gives worker 3 a row that it lacks")
        self.refused(self.regression(train={"partition": "dataset"}), "`csv` has no partition of its own")

    def test_dirichlet_deals_every_row_once_and_as_unevenly_as_asked(self):
        config = self.regression([[i % 2, i % 3, i % 5, "pqrs"[i % 4]] for i in range(400)], workers=4, optimizer=ZERO_RATE)
        config["dataset"]["task"] = "classification"
        write_tensors(self.folder / "start.safetensors", {"weight": ([4, 3], [0] * 12), "bias": ([4], [0, 1, 2, 3])})
        for alpha, least, most in (1e6, 0.25, 0.38), (0.02, 0.7, 1):
            config["train"].update(batch_size=1, epochs=1, partition={"type": "dirichlet", "alpha": alpha})
            # A loss tells its row's class.
            class_counts = [Counter(map(round, losses)) for losses in losses_by_worker(self.train(config))]
            self.assertEqual(sum(class_counts, Counter()), dict.fromkeys(range(4), 100))
            largest_share = statistics.mean(max(counts[label] for counts in class_counts) / 100 for label in range(4))
            self.assertTrue(least <= largest_share <= most, largest_share)
        self.refused(self.regression(train={"partition": {"type": "dirichlet", "alpha": 1}}), "dirichlet")


class Schedules(Training):
    def test_the_rate_of_each_version(self):
        for schedule, rate in [
            ("constant", lambda t: 0.02),
            ({"type": "constant", "warmup": 10}, lambda t: 0.02 * min(1, (t + 1) / 10)),
            ({"type": "step", "every": 9, "factor": 0.5}, lambda t: 0.02 * 0.5 ** (t // 9)),
            ({"type": "exponential", "every": 9, "factor": 0.5}, lambda t: 0.02 * 0.5 ** (t / 9)),
            ("linear", lambda t: 0.02 * (1 - t / 28)),
            ({"type": "linear", "steps": 20, "final": 0.005}, lambda t: 0.005 + 0.015 * max(0, 1 - t / 20)),
            ({"type": "cosine", "final": 0.004, "warmup": 5},
             lambda t: (0.004 + 0.008 * (1 + math.cos(math.pi * t / 28))) * min(1, (t + 1) / 5)),
            ({"type": "table", "points": [[4, 1], [8, 3], [20, 0]]},
             lambda t: 0.02 * (max(1, 1 + (t - 4) / 2) if t < 8 else max(0, 3 - (t - 8) / 4))),
        ]:
            with self.subTest(schedule=schedule):
                metrics = self.train(self.regression(schedule=schedule, eval={"every": "update"})).metrics
                self.assertClose(column(metrics, "lr"), [rate(t) for t in range(1, 29)], 1e-9)

    def test_impossible_schedules(self):
        self.refused(self.regression(schedule="cosine", train={"epochs": None, "seconds": 1}), "needs `steps`")
        self.refused(self.regression(schedule={"type": "cosine", "unit": "rounds"}), "or `train.rounds`")
        self.refused(self.regression(schedule={"type": "table", "points": [[5, 1], [5, 2]]}), "rising order")
        self.refused(self.regression(schedule={"type": "table", "points": []}), "at least one entry")


class Evaluation(Training):
    TEST = linear_rows(9, seed=1)

    def test_every(self):
        for every, steps in [(10, [10, 20, 28]), ("epoch", [7, 14, 21, 28]), ("end", [28]),
                             ("update", [*range(1, 29)])]:
            run = self.train(self.regression(test=self.TEST, eval={"every": every}))
            self.assertEqual(column(run.metrics, "steps", int), steps)
        self.assertEqual(len(self.train(self.regression(train={"epochs": 100})).metrics), 20)

    def test_automatic_evaluations_end_with_the_run(self):
        run = self.train(self.regression(train={"epochs": None, "steps": 203}))
        self.assertEqual(column(run.metrics, "steps", int), [*range(11, 203, 11), 203])

    def test_the_columns_of_metrics(self):
        run = self.train(self.regression(test=self.TEST, eval={"every": 14}))
        losses, last = column(run.trace, "loss"), run.metrics[-1]
        self.assertClose(column(run.metrics, "train_loss"),
                         [statistics.mean(losses[:14]), statistics.mean(losses[14:])])
        self.assertClose([losses[0]], [mean_squared_error(START, self.rows[int(run.trace[0]["worker"]):12:3])])
        expected = [mean_squared_error(run.weights, self.TEST), math.hypot(*run.weights)]
        self.assertClose([float(last["test_loss"]), float(last["weight_norm"])], expected)
        self.assertClose([run.summary["test"]["loss"], run.summary["weight_norm"]], expected)
        self.assertEqual((last["test_accuracy"], last["validation_loss"]), ("", ""))

    def test_a_target_keeps_the_weights_that_reached_it(self):
        run = self.train(self.regression(test=self.TEST, train={"epochs": 500},
                                         eval={"every": 5, "target": {"loss": 0.3}}))
        first = next(row for row in run.metrics if float(row["test_loss"]) <= 0.3)
        self.assertEqual((run.summary["status"], run.summary["version"]), ("converged", int(first["version"])))
        self.assertClose([mean_squared_error(run.weights, self.TEST)], [float(first["test_loss"])])
        self.assertLessEqual(run.summary["steps"], int(first["steps"]) + 3)

    def test_impossible_targets(self):
        self.refused(self.regression(eval={"target": {"loss": 1}}), "the dataset has none")
        self.refused(self.regression(test=self.TEST, eval={"target": {"accuracy": 0.5}}), "needs classes")
        self.refused(self.regression(test=self.TEST, eval={"target": {}}), "needs one of")

    def test_early_stopping_keeps_the_best_weights(self):
        config = {"workers": 2, "executor": "sim", "model": "linear", "optimizer": {"plugin": "sgd", "lr": 0.02},
                  "dataset": {"plugin": "synthetic", "rows": 80, "features": 40, "noise": 3, "test_fraction": 0.2},
                  "train": {"batch_size": 8, "epochs": 500, "early_stopping": {"patience": 4, "fraction": 0.25}}}
        run = self.train(config)
        losses = column(run.metrics, "validation_loss")
        best = losses.index(min(losses))
        self.assertIn(len(losses) - best - 1, (4, 5))  # and one for the pushes that were under way
        self.assertEqual(run.summary["status"], "converged")
        self.assertEqual([run.summary["version"], run.summary["early_stopping"]["version"]],
                         [int(run.metrics[best]["version"])] * 2)
        self.assertClose([math.hypot(*run.weights), run.summary["test"]["loss"]],
                         [float(run.metrics[best][key]) for key in ("weight_norm", "test_loss")])
        demanding = self.train(config, "--set", "train.early_stopping.min_delta=1000")
        self.assertIn(len(demanding.metrics), (5, 6))
        self.refused({**config, "eval": {"every": "end"}}, "early stopping needs evaluations")


class Output(Training):
    def test_trace_and_events_can_be_limited(self):
        run = self.train(self.regression(output={"trace_limit": 5}))
        self.assertEqual((len(run.trace), sum(run.summary["staleness"]["histogram"])), (5, 28))
        run = self.train(self.regression(output={"trace": False, "events": False}))
        self.assertEqual([(run.folder / name).exists() for name in ("trace.csv", "events.bin", "metrics.csv")],
                         [False, False, True])

    def test_the_demo_learns_fashion_mnist(self):
        if not FASHION.exists():
            self.skipTest("needs Debian's dataset-fashion-mnist")
        steps, accuracy = (250, 0.3) if SANITIZED else (1500, 0.78)
        smaller_model = ["--set", "model.hidden=[32, 16]"] if SANITIZED else []
        self.sspfw("run", SOURCE / "examples/fashion-ssp.yaml", "--out", "demo", "--set", f"train.steps={steps}",
                   "--set", "eval.every=end", *smaller_model)
        test = Run(self.folder / "demo").summary["test"]
        self.assertEqual(test["rows"], 10000)
        self.assertGreater(test["accuracy"], accuracy)
