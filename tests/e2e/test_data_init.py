"""Training on each day's data: `train.init` reads the new rows by the schema that is stored with the weights."""
import csv
import io
import json

from harness import Case, Run


def config(plugin, train, epochs, init=None, **options):
    return {"workers": 1, "executor": "sim", "dataset": {"plugin": plugin, "train": train, **options}, "model": "linear",
            "optimizer": {"plugin": "sgd", "lr": 0.1}, "train": {"epochs": epochs, "batch_size": 4, "init": init}}


class DataInit(Case):
    def setUp(self):
        super().setUp()
        january = self.write("january.csv", "city,buys\n" + "Bern,yes\nCork,no\nGraz,yes\n" * 10)
        self.february = self.write("february.csv", "city,buys\n" + "Cork,no\nGraz,yes\nOslo,no\n" * 10)
        self.first = self.train(config("csv", january, 30)).folder / "model.safetensors"

    def predict(self, run, text):
        output = self.sspfw("predict", run.folder, self.write("input", text)).stdout
        return [row["prediction"] for row in csv.DictReader(io.StringIO(output))]

    def test_categories_keep_their_weights(self):
        run = self.train(config("csv", self.february, 1, self.first))
        self.assertIn("ignored 10 values unseen in training, the first `Oslo`", run.stderr)
        self.assertEqual(self.predict(run, "city\nBern\nCork\nGraz\n"), ["yes", "no", "yes"])

    def test_sparse_features_are_not_forgotten(self):
        first = self.train(config("libsvm", self.write("day1", "1 1:1\n0 2:1\n1 7:1\n0 8:1\n" * 5), 30))
        run = self.train(config("libsvm", self.write("day2", "1 1:1\n0 2:1\n" * 5), 1, first.folder / "model.safetensors"))
        self.assertIn("9 features", run.stderr)
        self.assertEqual(self.predict(run, "7:1\n8:1\n"), ["1", "0"])

    def test_the_run_replays_scores_and_resumes_without_its_first_weights(self):
        whole = self.train(config("csv", self.february, 4, self.first, test_fraction=0.3))
        self.assertIn("identical", self.sspfw("replay", whole.folder, "--out", self.folder / "replay").stderr)
        half = self.train(config("csv", self.february, 2, self.first, test_fraction=0.3))
        self.first.unlink()
        rest = self.write("rest.yaml", config("csv", self.february, 4, test_fraction=0.3))
        self.sspfw("run", rest, "--out", half.folder, "--resume")
        resumed = Run(half.folder)
        self.assertClose(resumed.weights, whole.weights)
        scores = json.loads(self.sspfw("eval", resumed.folder).stdout)
        self.assertClose([scores["loss"]], [whole.summary["test"]["loss"]])

    def test_weights_of_another_dataset_go_by_position_with_a_warning(self):
        lines = self.write("rows.svm", "1 0:1\n0 1:1\n1 2:1\n0 1:1\n")
        self.assertIn("was trained on dataset `csv`, not `libsvm`", self.train(config("libsvm", lines, 1, self.first)).stderr)
