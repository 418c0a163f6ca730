"""Scores and metrics during training: their columns, early stopping, targets, sweeps and reports.

Expected values are worked out here, from the definitions and the weights that a run saved.
"""
import json
import math
import random
import re
import signal
import statistics

from cluster import Cluster, on_shards, slow
from harness import BUILD, TEST_PLUGINS, Run, read_csv, simulated_only
from problems import FOREVER, Training, column, linear_rows, merged, predict
from roles import Roles, act, role, server
from test_report import read_curve, read_page
from test_sequences import VERSE, TwoTokens, numbered, windows

RELEASED = "time,steps,version,lr,train_loss,test_loss,test_accuracy,validation_loss,weight_norm".split(",")
TEST = linear_rows(300, seed=1)  # more than one batch of an evaluation, and the last is shorter


def rare_rows(count, seed):
    """Returns rows of which about a tenth are of class 1. Many have the same inputs, so scores tie."""
    rng = random.Random(seed)
    inputs = [[rng.randint(-2, 2) for _ in range(3)] for _ in range(count)]
    return [[a, b, c, int(rng.random() < 1 / (1 + math.exp(2.6 - 0.6 * a + 0.37 * b)))] for a, b, c in inputs]


RARE_TEST = rare_rows(400, seed=1)


def auc(weights, rows):
    """The share of pairs of a positive and a negative row that are in the right order. A tie counts half."""
    negatives, positives = ([predict(weights, row) for row in rows if row[3] == label] for label in (0, 1))
    return statistics.fmean((p > n) + (p == n) / 2 for p in positives for n in negatives)


def regression_scores(weights, rows):
    errors = [abs(predict(weights, row) - row[3]) for row in rows]
    squared = statistics.fmean(error ** 2 for error in errors)
    return {"rmse": math.sqrt(squared), "r2": 1 - squared / statistics.pvariance([row[3] for row in rows]),
            "mae": statistics.fmean(errors), "close": statistics.fmean(error < 0.5 for error in errors)}


def perplexity(run):
    rows = windows(numbered(VERSE, sorted(set(VERSE))), 7, 7)
    return math.exp(TwoTokens(run.tensors).scores(rows)[0])


def stop_of(values, patience, min_delta=0):
    """Returns the indices of the highest value and of the evaluation that ends the run."""
    best = waited = 0
    for index, value in enumerate(values[1:], 1):
        waited = 0 if value > values[best] + min_delta else waited + 1
        best = index if value > values[best] else best
        if waited == patience:
            return best, index
    raise AssertionError(f"{values} never run out of patience")


class Scored(Training):
    def rare(self, **changes):
        config = self.regression(rare_rows(600, seed=0), RARE_TEST, model={"plugin": "linear", "loss": "logistic"},
                                 executor="sim", optimizer={"plugin": "sgd", "lr": 0.05}, eval={"every": 12})
        config["dataset"]["task"] = "classification"
        return merged(config, changes)

    def own(self, **changes):
        return merged(self.regression(linear_rows(100), TEST, model="own_metrics", executor="sim", eval={"every": 6}), changes)

    def verse(self, **changes):
        dataset = {"plugin": "text", "train": self.write("train.txt", VERSE * 4), "test": self.write("test.txt", VERSE), "context": 7}
        return merged({"workers": 2, "dataset": dataset, "model": "two_tokens", "optimizer": {"plugin": "sgd", "lr": 2},
                       "executor": "sim", "train": {"epochs": 4, "batch_size": 5}, "eval": {"every": 6}}, changes)

    def assertReplaysScores(self, run):
        replayed = Run(self.folder / "replayed")
        self.sspfw("replay", run.folder, "--out", replayed.folder, "--force")
        self.assertSameFile(run, replayed)
        for key in "status", "test", "early_stopping":
            self.assertEqual(replayed.summary[key], run.summary[key])
        self.assertEqual(*([{**row, "time": 0} for row in each.metrics] for each in (run, replayed)))


@simulated_only
class Columns(Scored):
    def weights_at(self, config, steps):
        return self.train(merged(config, {"train": {"epochs": None, "steps": steps}})).weights

    def test_each_row_has_the_auc_of_its_weights(self):
        config = self.rare(workers=1, train={"epochs": None, "steps": 48})
        run = self.train(config)
        self.assertEqual(list(run.metrics[0]), [*RELEASED, "test_auc", "bytes_sent"])
        expected = [auc(self.weights_at(config, steps), RARE_TEST) for steps in (12, 24, 36, 48)]
        self.assertEqual(len(set(expected)), 4)
        self.assertClose(column(run.metrics, "test_auc"), expected, 1e-8)

    def test_each_row_has_the_rmse_r2_and_own_metrics_of_its_weights(self):
        config = self.own(workers=1, train={"epochs": None, "steps": 18})
        run = self.train(config)
        self.assertEqual(list(run.metrics[0]), [*RELEASED, "test_rmse", "test_r2", "test_mae", "test_close", "bytes_sent"])
        expected = [regression_scores(self.weights_at(config, steps), TEST) for steps in (6, 12, 18)]
        evaluated = json.loads(self.sspfw("eval", run.folder).stdout)
        for name, last in expected[-1].items():
            self.assertClose(column(run.metrics, f"test_{name}"), [scores[name] for scores in expected])
            self.assertClose([run.summary["test"][name], evaluated[name]], [last, last])
        self.assertIn(f"test       mae {expected[-1]['mae']:.4g}\n", run.stderr)

    def test_sequences_have_a_perplexity(self):
        run = self.train(self.verse())
        self.assertEqual(list(run.metrics[0]), [*RELEASED, "test_perplexity", "bytes_sent"])
        self.assertClose(column(run.metrics, "test_perplexity"), [math.exp(loss) for loss in column(run.metrics, "test_loss")])
        self.assertClose(column(run.metrics, "test_perplexity")[-1:], [perplexity(run)])
        self.assertIn(f"test       perplexity {perplexity(run):.4g}, accuracy", run.stderr)
        curve = read_curve(read_page(run.folder / "report.html").chart("Test perplexity"), 0)
        self.assertClose([value for _, value in curve], column(run.metrics_from_step_0, "test_perplexity"), 0.02)

    def test_no_further_score_without_test_rows_or_with_three_classes(self):
        self.assertEqual(list(self.train(self.regression(executor="sim")).metrics[0]), [*RELEASED, "bytes_sent"])
        rows = [[*row[:3], index % 3] for index, row in enumerate(TEST)]
        config = self.regression(rows, rows, executor="sim", train={"init": None, "epochs": 1})
        config["dataset"]["task"] = "classification"
        self.assertEqual(list(self.train(config).metrics[0]), [*RELEASED, "bytes_sent"])

    def test_a_metric_that_the_model_never_writes_is_empty_and_warned_of(self):
        run = self.train(self.own(model={"plugin": "own_metrics", "further": "lost"}))
        self.assertEqual({row["test_lost"] for row in run.metrics}, {""})
        self.assertIsNone(run.summary["test"]["lost"])
        self.assertIn("the model's metric `lost` has no value", run.stderr)

    def test_names_that_a_models_metric_cannot_have(self):
        for name, reason in ("auc", "sspfw reports"), ("mae", "already"), ("a,b", "letter"):
            self.refused(self.own(model={"plugin": "own_metrics", "further": name}), f"cannot have a metric `{name}`", reason)

    def test_plugin_check_accepts_a_model_with_metrics(self):
        config = self.own(model=TEST_PLUGINS / "own_metrics.so", train={"early_stopping": {"metric": "mae"}})
        self.sspfw("plugin", "check", self.write("config.yaml", config))


class Progress(Scored):
    def test_the_line_shows_the_scores_that_apply(self):
        slowly = {"executor": "threads", "train": {"epochs": None, **FOREVER, "delay": {"type": "constant", "mean": 0.005}}}
        started = []
        for make, pattern in ((self.rare, r"test accuracy \d+\.\d%  AUC 0\.\d{3}\b"),
                              (self.own, r"test RMSE 0\.\d+  mae 0\.\d+  close [01]"), (self.verse, r"test perplexity \d\.\d{3}\b")):
            started.append((*self.start(make(**slowly)), pattern))
        for process, run, pattern in started:
            self.assertRegex(next(line for line in process.stderr if "samples/s" in line), pattern)
            self.interrupt(process, run, signal.SIGTERM)


class EarlyStopping(Scored):
    def stopping(self, make, metric, **changes):
        return merged(make(train={"epochs": 200, "early_stopping": {"metric": metric, "patience": 3, "fraction": 0.3}}), changes)

    def assertStopsAtTheBest(self, run, metric, sign, min_delta=0):
        values = column(run.metrics, f"validation_{metric}")
        best, last = stop_of([sign * value for value in values], 3, min_delta)
        row, stopping = run.metrics[best], run.summary["early_stopping"]
        self.assertEqual(run.summary["status"], "converged")
        self.assertIn(len(values) - last, (1, 2))  # pushes under way may add a row
        self.assertEqual([stopping["metric"], stopping["version"], run.summary["version"]], [metric, *[int(row["version"])] * 2])
        self.assertClose([stopping["value"], run.summary["test"][metric]], [values[best], float(row[f"test_{metric}"])], 1e-8)
        return row

    def test_by_the_auc_on_each_executor_and_in_replay(self):
        for executor in "sim", {"type": "threads", "threads": 2}:
            with self.subTest(executor):
                run = self.train(self.stopping(self.rare, "auc", executor=executor))
                row = self.assertStopsAtTheBest(run, "auc", 1)
                self.assertClose([float(row["test_auc"])], [auc(run.weights, RARE_TEST)], 1e-8)
                self.assertIn("with the best AUC on the held-out rows", run.stderr)
                self.assertReplaysScores(run)

    @simulated_only
    def test_by_each_other_score(self):
        for make, metric, sign in ((self.rare, "accuracy", 1), (self.own, "rmse", -1), (self.own, "r2", 1), (self.own, "mae", -1),
                                   (self.own, "close", 1), (self.verse, "perplexity", -1)):
            with self.subTest(metric):
                self.assertStopsAtTheBest(self.train(self.stopping(make, metric)), metric, sign)

    @simulated_only
    def test_min_delta_counts_in_the_metrics_direction(self):
        config = self.stopping(self.own, "r2")
        patient = self.train(config)
        config["train"]["early_stopping"]["min_delta"] = 0.02
        run = self.train(config)
        self.assertStopsAtTheBest(run, "r2", 1, 0.02)
        self.assertLess(run.summary["steps"], patient.summary["steps"])

    @simulated_only
    def test_the_validation_score_is_of_the_held_out_rows(self):
        rows = self.train(self.stopping(self.own, "rmse")).metrics
        self.assertClose(column(rows, "validation_rmse"), [math.sqrt(loss) for loss in column(rows, "validation_loss")])

    @simulated_only
    def test_naming_the_loss_changes_nothing(self):
        named, plain = (self.train(self.stopping(self.rare, metric)) for metric in ("loss", None))
        self.assertEqual(list(plain.summary["early_stopping"]), ["version", "steps", "validation_loss"])
        for name in "model.safetensors", "metrics.csv":
            self.assertSameFile(named, plain, name)

    @simulated_only
    def test_held_out_rows_of_one_class_are_warned_of(self):
        run = self.train(self.rare(train={"early_stopping": {"metric": "auc", "patience": 1, "fraction": 0.001}}))
        self.assertEqual([run.summary["status"], run.summary["early_stopping"]], ["completed", None])
        self.assertIn("the held-out rows need both classes", run.stderr)

    @simulated_only
    def test_a_resumed_run_remembers_the_best(self):
        config = self.write("config.yaml", self.stopping(self.rare, "auc", model={"plugin": "stopping", "loss": "logistic"}))

        def segment(name, stop):
            env = {"STOPPING_MODEL": str(BUILD / "plugins/linear.so"), "STOPPING_PASS": str(stop)}
            status = self.sspfw("run", config, "--out", name, "--resume", env=env, status=None).returncode
            self.assertIn(status, (0, 128 + signal.SIGTERM))
            return status != 0

        segment("whole", 0)
        stops = 0
        while segment("stopped", 23):
            stops += 1
        self.assertGreater(stops, 3)
        for name in "model.safetensors", "metrics.csv", "summary.json":
            self.assertSameFile(Run(self.folder / "whole"), Run(self.folder / "stopped"), name)


class Targets(Scored):
    def test_the_run_ends_at_the_first_evaluation_that_reaches_it(self):
        for make, target, name, sign in ((self.rare, {"auc": 0.72}, "auc", 1), (self.own, {"rmse": 0.5}, "rmse", -1),
                                         (self.own, {"r2": 0.9}, "r2", 1), (self.own, {"metric": "mae", "at_most": 0.4}, "mae", -1),
                                         (self.own, {"metric": "close", "at_least": 0.9}, "close", 1),
                                         (self.verse, {"perplexity": 4}, "perplexity", -1)):
            with self.subTest(target):
                level = list(target.values())[-1]
                run = self.train(make(eval={"every": 6, "target": target}, train={"epochs": 20}))
                first = next(row for row in run.metrics if sign * float(row[f"test_{name}"]) >= sign * level)
                self.assertGreater(int(first["steps"]), 6)
                self.assertEqual([run.summary["status"], run.summary["version"]], ["converged", int(first["version"])])
                actual = (auc(run.weights, RARE_TEST) if name == "auc" else perplexity(run) if name == "perplexity"
                          else regression_scores(run.weights, TEST)[name])
                self.assertClose([float(first[f"test_{name}"])], [actual])
                self.assertReplaysScores(run)

    def test_what_cannot_be_aimed_at_or_stopped_by(self):
        for target, *fragments in (({"auc": 0.9}, "`auc` needs two classes", "`rmse`, `r2`, `mae`, `close`"),
                                   ({"perplexity": 5}, "a class for each position"),
                                   ({"metric": "clse", "at_least": 1}, "did you mean `close`?"),
                                   ({"metric": "mae", "at_least": 1}, "a lower `mae` is better; write `at_most`"),
                                   ({"metric": "mae"}, "needs one of"), ({"at_most": 1}, "needs one of"),
                                   ({"rmse": 1, "r2": 0.5}, "needs one of")):
            self.refused(self.own(eval={"target": target}), *fragments)
        for stopping, fragment in (({"metric": "auc"}, "`auc` needs two classes"), ({"metric": "mea"}, "did you mean `mae`?"),
                                   ({"metric": "close", "mode": "min"}, "write `mode: max`")):
            self.refused(self.own(train={"early_stopping": stopping}), fragment)
        self.refused(self.regression(eval={"target": {"rmse": 1}}), "test rows, and the dataset has none")


class WorkersMetrics(Roles):
    def learning(self, **changes):
        return {"servers": {"line": server(lr=0.05)}, "roles": {"learner": role(2, act("learn", "line"))},
                "train": {"steps": 5000}, "eval": {"every": 10}, **changes}

    def test_a_target(self):
        for executor in "sim", "threads":
            run = self.train(self.learning(executor=executor, eval={"every": 10, "target": {"metric": "error", "at_most": 0.01}}))
            first = next(row for row in run.metrics if row["error"] and float(row["error"]) <= 0.01)
            self.assertEqual([run.summary["status"], run.summary["servers"]["line"]["version"]], ["converged", int(first["version"])])
            self.assertReplaysAll(run)

    def test_early_stopping(self):
        stopping = {"metric": "error", "mode": "min", "patience": 2, "min_delta": 0.01}
        run = self.train(self.learning(executor="sim", train={"steps": 5000, "early_stopping": stopping}))
        best, last = stop_of([-float(row["error"]) for row in run.metrics if row["error"]], 2, 0.01)
        self.assertIn(len(run.metrics) - last, (1, 2))
        self.assertEqual([run.summary["status"], run.summary["early_stopping"]["version"]], ["converged", int(run.metrics[best]["version"])])
        self.assertReplaysAll(run)

    def test_early_stopping_needs_a_metric_and_its_direction(self):
        for stopping, fragment in ({}, "name a workers' `metric`"), ({"metric": "error"}, "add `mode: max` or `mode: min`"):
            self.refused(self.learning(train={"steps": 50, "early_stopping": stopping}), fragment)


@simulated_only
class Reports(Scored):
    def test_a_run_has_a_tile_and_a_curve_for_each_score(self):
        run = self.train(self.own())
        page = read_page(run.folder / "report.html")
        for name, title in ("rmse", "RMSE"), ("mae", "mae"), ("close", "close"):
            self.assertIn(f"test {title}", [tile.text for tile in page.all("dt")])
            curve = read_curve(page.chart(f"Test {title}"), 0)
            self.assertClose([value for _, value in curve], column(run.metrics_from_step_0, f"test_{name}"), 0.02)

    def test_early_stopping_adds_the_validation_curve(self):
        run = self.train(self.rare(train={"early_stopping": {"metric": "auc", "fraction": 0.3}}))
        chart = read_page(run.folder / "report.html").chart("AUC")
        for series, name in (0, "test_auc"), (2, "validation_auc"):  # styled as in the chart of the losses
            self.assertClose([value for _, value in read_curve(chart, series)], column(run.metrics_from_step_0, name), 0.005)

    def test_a_comparison_has_a_column_for_each_score(self):
        runs = [self.train(self.rare()), self.train(self.own())]
        self.sspfw("report", *(run.folder for run in runs))
        table = read_page(self.folder / "report.html").table()
        self.assertClose([float(table[0]["test AUC"]), float(table[1]["test mae"])],
                         [auc(runs[0].weights, RARE_TEST), regression_scores(runs[1].weights, TEST)["mae"]], 1e-3)


@simulated_only
class Sweeps(Scored):
    def sweep(self, config, target, status=0):
        section = {"grid": {"optimizer.lr": [1e-5, 0.02, 0.05]}, "seeds": 2, "target": target}
        return self.sspfw("sweep", self.write("sweep.yaml", {**config, "sweep": section}), "--out", "sweep", status=status)

    def test_time_to_a_score_ranks_the_combinations(self):
        for make, target, name, sign, title in ((self.rare, {"auc": 0.72}, "auc", 1, "AUC of at least 0.72"),
                                                (self.own, {"metric": "mae", "at_most": 0.4}, "mae", -1, "mae of at most 0.4")):
            with self.subTest(target):
                level = list(target.values())[-1]
                self.assertIn(f"to a test {title}", self.sweep(make(), target).stdout)
                results = read_csv(self.folder / "sweep/results.csv")
                self.assertEqual([(float(row["optimizer.lr"]), row["reached"]) for row in results], [(0.05, "2"), (0.02, "2"), (1e-5, "0")])
                for result in results:
                    runs = [Run(self.folder / "sweep" / row["folder"]) for row in read_csv(self.folder / "sweep/runs.csv")
                            if row["combination"] == result["combination"]]
                    final = statistics.fmean(run.summary["test"][name] for run in runs)
                    self.assertClose([float(result["final_metric"]), float(result[f"test_{name}"])], [final, final])
                    steps = [next((int(row["steps"]) for row in run.metrics if sign * float(row[f"test_{name}"]) >= sign * level), None)
                             for run in runs]
                    self.assertEqual(result["steps_to_target"] and float(result["steps_to_target"]), "" if None in steps else statistics.fmean(steps))
                page = (self.folder / "sweep/report.html").read_text()
                self.assertRegex(page, re.escape(f"Test {title.split()[0]}"))
                self.sspfw("report", "sweep")
                self.assertEqual((self.folder / "sweep/report.html").read_text(), page)

    def test_a_perplexity_as_the_target(self):
        self.assertIn("to a test perplexity of at most 20", self.sweep(self.verse(), {"perplexity": 20}).stdout)
        for row in read_csv(self.folder / "sweep/runs.csv"):
            self.assertClose([float(row["final_metric"])], [perplexity(Run(self.folder / "sweep" / row["folder"]))])

    def test_a_target_that_does_not_apply_is_refused_before_the_runs_and_after(self):
        for _ in "before", "after":
            self.assertIn("`auc` needs two classes", self.sweep(self.own(), {"auc": 0.7}, status=2).stderr)
            self.assertIn("write `at_most`", self.sweep(self.own(), {"metric": "mae", "at_least": 1}, status=2).stderr)
            self.sweep(self.own(), {"rmse": 1})


class OnRanks(Cluster, Scored):
    @slow
    def test_early_stopping_by_a_models_metric_on_shards(self):
        run = self.on_ranks(4, self.own(executor=on_shards(2), train={"epochs": 200, "early_stopping": {"metric": "mae", "patience": 3}}))
        best, _ = stop_of([-value for value in column(run.metrics, "validation_mae")], 3)
        self.assertEqual([run.summary["status"], run.summary["version"]], ["converged", int(run.metrics[best]["version"])])
        self.assertClose([float(run.metrics[best]["test_mae"])], [regression_scores(run.weights, TEST)["mae"]])
        self.assertReplaysScores(run)
