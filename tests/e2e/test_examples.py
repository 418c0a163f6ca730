"""The configs in examples/, and the whole ones in the docs, learn as they stand."""
import csv
import io
import json
import math
import re
import unittest

from harness import FASHION, SANITIZED, SOURCE, Case, Run, read_csv
from images import write_images

EXAMPLES = SOURCE / "examples"
TABLE = EXAMPLES / "table"

slow = unittest.skipIf(SANITIZED, "too slow under a sanitizer")
needs_fashion = unittest.skipUnless(FASHION.is_dir(), "needs Debian's dataset-fashion-mnist")


def code_blocks(page, language):
    text = (SOURCE / "docs" / page).read_text(encoding="utf-8")
    return [body for name, body in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S) if name == language]


class ExampleCase(Case):
    def run_example(self, path, *assignments):
        out = self.folder / path.stem
        result = self.sspfw("run", path, "--out", out, *(f"--set={assignment}" for assignment in assignments))
        return Run(out, result.stderr)


class Configs(ExampleCase):
    def test_every_example_passes_check(self):
        write_images(self)
        # Those left out need building or PyTorch, and have test files of their own.
        paths = sorted(set(EXAMPLES.rglob("*.yaml")) - {*EXAMPLES.glob("custom/*"), *EXAMPLES.glob("torch/*")})
        self.assertIn(EXAMPLES / "fashion-ssp.yaml", paths)
        for path in paths:
            with self.subTest(path.name):
                has_images = re.search(r"plugin: (idx|cifar)\b", path.read_text(encoding="utf-8"))
                result = self.sspfw("check", path, *(["--set", "dataset.dir=images"] if has_images else []))
                self.assertNotIn("warning", result.stderr)

    def test_every_combination_of_the_straggler_study_runs(self):
        write_images(self)
        self.sspfw("sweep", EXAMPLES / "study-stragglers.yaml", "--out", "study", "--set", "dataset.dir=images",
                   "--set", "train.steps=16", "--set", "sweep.seeds=1", "--set", "sweep.grid={optimizer.lr: [0.03]}")
        runs = read_csv(self.folder / "study/runs.csv")
        self.assertEqual([run["status"] for run in runs], 13 * ["completed"])

    def test_whole_configs_in_the_docs_learn(self):
        for page in "config.md", "simulator.md":
            with self.subTest(page):
                self.assertGreater(self.train(code_blocks(page, "yaml")[0]).summary["test"]["r2"], 0.99)


class Learning(ExampleCase):
    @slow
    @needs_fashion
    def test_each_fashion_example_learns(self):
        # Guessing scores 10%. The simulator makes the order of pushes, and so the result, the same every time.
        for policy in "asgd", "ssp", "ssp_reject", "sync_avg", "grad_server", "model_server":
            with self.subTest(policy):
                summary = self.run_example(EXAMPLES / f"fashion-{policy}.yaml", "train.steps=600", "eval.every=end",
                                           "executor=sim", "output.events=false").summary
                self.assertEqual(summary["policy"], policy)
                self.assertGreater(summary["test"]["accuracy"], 0.65)

    @slow
    def test_the_regression_reaches_its_tolerance(self):
        # In the simulator the delays cost no real time.
        summary = self.run_example(EXAMPLES / "regression.yaml", "executor={type: sim, step_time: 1e-5}",
                                   "output.trace=false").summary
        self.assertEqual(summary["status"], "converged")
        self.assertLess(summary["train_loss"], 1e-6)

    @slow
    def test_rules_that_scale_gradients_find_the_solution_of_one_worker(self):
        # Their updates stay in the span of the rows, where only one point fits them all.
        self.sspfw("sweep", EXAMPLES / "study-staleness.yaml", "--out", "study", "--set", "sweep.seeds=1",
                   "--set", "sweep.grid={optimizer.lr: [0.006]}")
        results = {row["case"]: row for row in read_csv(self.folder / "study/results.csv")}
        for case in "asgd", "ssp_reject", "asap", "dasgd":
            for metric in "test_loss", "weight_norm":
                self.assertClose([float(results[case][metric])], [float(results["one worker"][metric])], 1e-3)
        for row in results.values():
            self.assertLess(float(row["train_loss"]), 1e-3)


class Table(ExampleCase):
    def test_it_goes_from_a_table_to_predictions(self):
        run = self.run_example(TABLE / "deliveries.yaml")
        self.assertEqual(run.summary["status"], "converged")
        self.assertEqual(run.summary["version"], run.summary["early_stopping"]["version"])
        scores = json.loads(self.sspfw("eval", run.folder).stdout)
        self.assertEqual(scores["rows"], 100)
        self.assertGreater(scores["auc"], 0.9)

        output = self.sspfw("predict", run.folder, TABLE / "new.csv", "--probabilities").stdout
        rows = list(csv.DictReader(io.StringIO(output)))
        self.assertEqual(len(rows), len(read_csv(TABLE / "new.csv")))
        for row in rows:
            self.assertTrue(math.isclose(float(row["probability_late"]) + float(row["probability_on time"]), 1,
                                         abs_tol=1e-5))
        # By make.py's formula their risks are 7.1 and 0.3, and a parcel is late above 6.
        self.assertEqual([rows[2]["prediction"], rows[6]["prediction"]], ["late", "on time"])
