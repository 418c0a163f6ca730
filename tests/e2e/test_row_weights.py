"""Row weights and class weights, against scikit-learn and against repeated rows."""
import json
import random

from harness import SOURCE, simulated_only
from problems import Training, merged

FIXTURE = json.loads((SOURCE / "tests/fixtures/training/weighted.json").read_text())


def libsvm_line(inputs, label, weight=None):
    return f"{label}{'' if weight is None else f':{weight}'} " + " ".join(f"{i}:{value}" for i, value in enumerate(inputs)) + "\n"


class RowWeights(Training):
    def fixture_config(self, dense=False, **train):
        self.write("rows.svm", "".join(libsvm_line(row[:3], *row[3:]) for row in FIXTURE["rows"]))
        return {"dataset": {"plugin": "libsvm", "train": "rows.svm", "test": "rows.svm", "dense": dense}, "workers": 2,
                "model": {"plugin": "linear", "loss": "logistic"}, "policy": "sync_avg", "eval": {"every": "end"},
                "optimizer": {"plugin": "sgd", "lr": 0.5}, "train": {"batch_size": 40, "epochs": 1500, **train}}

    def test_the_optimum_and_the_scores_are_scikit_learns(self):
        for name, class_weights in ("rows", None), ("balanced", "balanced"), ("mapped", {1: 4}):
            for dense in False, True:
                with self.subTest(name, dense=dense):
                    run, expected = self.train(self.fixture_config(dense, class_weights=class_weights)), FIXTURE["optima"][name]
                    self.assertClose(run.weights, expected["weights"], 1e-3)
                    keys = "loss", "accuracy", "auc"
                    scored = json.loads(self.sspfw("eval", run.folder, "rows.svm").stdout)
                    for scores in run.summary["test"], scored:
                        self.assertClose([scores[key] for key in keys], [expected[key] for key in keys], 1e-3)

    @simulated_only
    def test_a_row_of_weight_n_counts_as_n_rows(self):
        rng = random.Random(1)
        rows = [([round(rng.gauss(0, 1), 2) for _ in range(3)], row % 3, row % 4) for row in range(12)]
        self.write("weighted.svm", "".join(libsvm_line(*row) for row in rows))
        self.write("repeated.svm", "".join(libsvm_line(inputs, label) * weight for inputs, label, weight in rows))
        for task, model in ("classification", "mlp"), ("classification", {"plugin": "linear", "loss": "mse"}), ("regression", "linear"):
            with self.subTest(task=task, model=model):
                weighted, repeated = (self.train({
                    "dataset": {"plugin": "libsvm", "train": name, "test": name, "task": task, "dense": True}, "model": model,
                    "workers": 1, "optimizer": {"plugin": "sgd", "lr": 0.01 * count}, "train": {"batch_size": 18, "epochs": 5}})
                    for name, count in (("weighted.svm", 12), ("repeated.svm", 18)))
                self.assertClose(weighted.weights, repeated.weights)
                keys = sorted(set(repeated.summary["test"]) - {"rows"})
                self.assertClose(*([run.summary["test"][key] for key in keys] for run in (weighted, repeated)))

    def test_class_weights_replay_and_may_not_change_on_resume(self):
        config = merged(self.fixture_config(class_weights="balanced", epochs=3, batch_size=7), {"policy": "asgd"})
        run = self.train(config)
        self.sspfw("replay", run.folder, "--out", "replayed")
        refusal = self.sspfw("run", self.write("other.yaml", merged(config, {"train": {"class_weights": {0: 2}}})),
                             "--out", run.folder, "--resume", status=2)
        self.assertIn("`train.class_weights`", refusal.stderr)

    def test_a_resume_notices_a_class_that_gains_or_loses_its_weight(self):
        for first, then, status in ({1: 4}, {1: 4, 0: 2}, 2), ({1: 4, 0: 2}, {1: 4}, 2), ({1: 4, 0: 2}, {0: 2, 1: 4}, 0):
            with self.subTest(first=first, then=then):
                run = self.train(self.fixture_config(False, class_weights=first, epochs=1))
                path = self.write("then.yaml", self.fixture_config(False, class_weights=then, epochs=2))
                result = self.sspfw("run", path, "--out", run.folder, "--resume", status=status)
                self.assertEqual("cannot resume: `train.class_weights`" in result.stderr, status == 2)

    def test_refusals(self):
        self.refused(self.fixture_config(class_weights={"spam": 2}), "no class `spam`", "`0`, `1`")
        self.refused(self.fixture_config(class_weights={1: -2}), "class `1` must be a number of at least 0")
        mixed = self.train(self.fixture_config(class_weights="balanced"), "--set", "train.class_weights.1=2", status=2)
        self.assertIn("either `balanced` or factors for labels", mixed.stderr)
        self.refused(self.fixture_config(class_weights=[1, 2]), "must be `balanced`, or map labels to factors")
        self.refused(self.regression(train={"class_weights": "balanced"}), "needs one class for each row")
