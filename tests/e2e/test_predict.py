"""`sspfw predict` and `sspfw eval`, from the run folder alone."""
import csv
import io
import json
import math
import statistics

from harness import TEST_PLUGINS, write_tensors
from problems import Training, column, linear_rows, mean_squared_error, predict

ZERO_RATE = {"plugin": "sgd", "lr": 0}


class Prediction(Training):
    def predict(self, *arguments, **options):
        return list(csv.DictReader(io.StringIO(self.sspfw("predict", *arguments, **options).stdout)))

    def scores(self, *arguments):
        return json.loads(self.sspfw("eval", *arguments).stdout)

    def classifier(self, rows, tensors, **changes):
        config = self.regression(rows, optimizer=ZERO_RATE, workers=1, **changes)
        config["dataset"].update(task="classification", categorical=["y"])
        write_tensors(self.folder / "start.safetensors", tensors)
        return self.train(config)

    def test_from_a_moved_folder_with_the_data_gone(self):
        """The target is far from 0 and 1, and a plane in the inputs, so the scaling must travel with the weights."""
        def plane(rows):
            return [[100 + a, b, 50 * c, 5000 + 300 * a - 200 * b + 100 * c] for a, b, c, _ in rows]

        config = self.regression(plane(linear_rows(40)), train={"epochs": 200})
        config["dataset"]["standardize"] = True
        moved = self.train(config).folder.rename(self.folder / "moved")
        for name in "train.csv", "start.safetensors", "config1.yaml":
            (self.folder / name).unlink()
        new = plane(linear_rows(700, seed=1))
        self.table("full.csv", new)
        shuffled = self.table("inputs.csv", [[c, a, b] for a, b, c, _ in new], "c,a,b")
        for actual in (self.predict(moved, "full.csv"), self.predict(moved / "model.safetensors", shuffled),
                      self.predict(moved, "/dev/stdin", input=shuffled.read_text())):
            self.assertClose(column(actual, "prediction"), [row[3] for row in new])
        self.assertLess(self.scores(moved, "full.csv")["rmse"], 0.05)
        self.assertIn("sspfw eval RUN INPUT", self.sspfw("eval", moved, status=2).stderr)

    def test_rmse_and_r2(self):
        test = linear_rows(700, seed=1)
        run = self.train(self.regression(test=test))
        error = mean_squared_error(run.weights, test)
        expected = [error, math.sqrt(error), 1 - error / statistics.pvariance(row[3] for row in test)]
        gaps = self.table("gaps.csv", [[1, 1, 1, ""], *test, [2, 2, 2, "NA"]])
        for actual in run.summary["test"], self.scores(run.folder), self.scores(run.folder, gaps):
            self.assertClose([actual["loss"], actual["rmse"], actual["r2"]], expected)
        self.assertEqual((actual["rows"], actual["skipped"]), (700, 2))
        self.assertEqual(len(self.predict(run.folder, gaps)), 702)

    def test_several_inputs_count_as_one(self):
        test = linear_rows(700, seed=1)
        run = self.train(self.regression())
        inputs = [self.table("one.csv", [*test[:300], [1, 1, 1, ""]]), self.table("none.csv", [[2, 2, 2, ""]]),
                  self.table("two.csv", [row[::-1] for row in test[300:]], "y,c,b,a")]
        scores = self.scores(run.folder, *inputs)
        self.assertEqual((scores["rows"], scores["skipped"]), (700, 2))
        self.assertClose([scores["loss"]], [mean_squared_error(run.weights, test)])
        rows = [*test[:300], [1, 1, 1, 0], [2, 2, 2, 0], *test[300:]]
        actual = self.predict(run.folder, *inputs, "--keep", "a")
        self.assertClose(column(actual, "a"), [row[0] for row in rows])
        self.assertClose(column(actual, "prediction"), [predict(run.weights, row) for row in rows])
        self.assertIn("absent.csv", self.sspfw("predict", run.folder, inputs[0], "absent.csv", status=2).stderr)
        self.assertIn("no row with a target", self.sspfw("eval", run.folder, inputs[1], inputs[1], status=2).stderr)

    def test_eval_finds_the_rows_that_were_split_off(self):
        config = self.regression(seed=3)
        config["dataset"]["test_fraction"] = 0.2
        run = self.train(config)
        self.assertEqual(self.scores(run.folder), {**run.summary["test"], "skipped": 0})

    def test_accuracy_auc_with_ties_and_probabilities(self):
        rows = [[a, b, c, "yes" if y > 1 else "no"] for a, b, c, y in linear_rows(600)]
        logits = [row[0] + 1 / 16 for row in rows]  # 25 values, so most pairs near each other tie
        yes, no = ([logit for logit, row in zip(logits, rows) if row[3] == label] for label in ("yes", "no"))
        auc = statistics.fmean((a > b) + (a == b) / 2 for a in yes for b in no)
        accuracy = (sum(logit > 0 for logit in yes) + sum(logit < 0 for logit in no)) / 600
        loss = statistics.fmean(math.log1p(math.exp(margin)) for margin in no + [-logit for logit in yes])
        for name, tensors in [("logistic", {"weight": ([1, 3], [1, 0, 0]), "bias": ([1], [1 / 16])}),
                              ("cross_entropy", {"weight": ([2, 3], [1, 1, 0, 2, 1, 0]), "bias": ([2], [0, 1 / 16])})]:
            run = self.classifier(rows, tensors, test=rows, model={"plugin": "linear", "loss": name},
                                  eval={"every": 1, "target": {"accuracy": accuracy}})
            self.assertEqual((run.summary["status"], run.summary["version"]), ("converged", 1))
            for actual in run.summary["test"], self.scores(run.folder):
                self.assertClose([actual["auc"], actual["accuracy"], actual["loss"]], [auc, accuracy, loss], 1e-6)
            actual = self.predict(run.folder, "test.csv", "--probabilities")
            self.assertEqual(column(actual, "prediction", str), ["yes" if logit > 0 else "no" for logit in logits])
            self.assertClose(column(actual, "probability_no"), [1 / (1 + math.exp(logit)) for logit in logits])

    def test_labels_are_as_written_and_never_formulas(self):
        for label, shown in [("=1+1", "'=1+1"), ("@SUM(A1)", "'@SUM(A1)"), ("-1", "-1"), ("+x", "'+x"),
                             ('say "é", then', 'say "é", then'), ("007", "007")]:
            rows = [[a, b, c, '"' + label.replace('"', '""') + '"' if a > 0 else "zebra"]
                    for a, b, c, _ in linear_rows(20)]
            run = self.classifier(rows, {"weight": ([2, 3], [0] * 6), "bias": ([2], [1, 0])})
            self.assertEqual(column(self.predict(run.folder, "train.csv"), "prediction", str), [shown] * 20)

    def test_a_custom_model_is_found_again_and_a_change_is_noticed(self):
        plugin = self.write("first/faulty_model.so", (TEST_PLUGINS / "faulty_model.so").read_bytes())
        run = self.train(self.regression(model="first/faulty_model.so"))
        arguments = "predict", run.folder, "train.csv"
        nowhere, second = {"SSPFW_PLUGIN_PATH": ""}, {"SSPFW_PLUGIN_PATH": "second"}
        self.assertClose(column(self.predict(*arguments[1:], env=nowhere), "prediction"),
                         [predict(run.weights, row) for row in self.rows])
        expected = self.sspfw(*arguments).stdout
        plugin = plugin.parent.rename(self.folder / "second") / plugin.name
        self.assertIn("SSPFW_PLUGIN_PATH", self.sspfw(*arguments, env=nowhere, status=2).stderr)
        result = self.sspfw(*arguments, env=second)
        self.assertEqual((result.stdout, result.stderr), (expected, ""))
        plugin.write_bytes(plugin.read_bytes() + b"\0")
        result = self.sspfw(*arguments, env=second)
        self.assertEqual(result.stdout, expected)
        self.assertIn("faulty_model.so has changed", result.stderr)

    def test_what_cannot_be_predicted(self):
        run, synthetic = self.train(self.regression()), self.train(self.network())
        damaged = self.write("damaged.safetensors",
                             (run.folder / "model.safetensors").read_bytes().replace(b"features", b"creature"))
        for arguments, problem in [((run.folder, self.table("few.csv", [[1, 2]], "a,c")), "`b`"),
                               ((run.folder, "absent.csv"), "absent.csv"),
                               ((run.folder, "train.csv", "--probabilities"), "needs a model of classes"),
                               ((synthetic.folder, "train.csv"), "cannot read new rows"),
                               (("start.safetensors", "train.csv"), "not written by sspfw"),
                               ((damaged, "train.csv"), "metadata is damaged"),
                               ((".", "train.csv"), "model.safetensors")]:
            result = self.sspfw("predict", *arguments, status=2)
            self.assertIn(problem, result.stderr)
            self.assertEqual(result.stdout, "")
