"""The configs in examples/, and the whole ones in the docs, learn as they stand."""
import csv
import io
import json
import math
import os
import re
import shutil
import subprocess
import sys
import unittest
from collections import Counter
from pathlib import Path

from harness import FASHION, SANITIZED, SOURCE, Case, Run, read_csv
from images import write_images

EXAMPLES = SOURCE / "examples"
TABLE = EXAMPLES / "table"
TEXT = Path("/usr/share/common-licenses/GPL-3")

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
        write_images(self, train_rows=500)
        # Those left out need building, made data or PyTorch, and have tests of their own.
        paths = sorted(path for path in EXAMPLES.rglob("*.yaml")
                       if path.parent.name not in ("clicks", "custom", "networks", "torch")
                       and "plugin: ./" not in path.read_text(encoding="utf-8"))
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


class Networks(ExampleCase):
    def setUp(self):
        super().setUp()
        self.networks = self.folder / "networks"
        shutil.copytree(EXAMPLES / "networks", self.networks, copy_function=shutil.copyfile,
                        ignore=shutil.ignore_patterns("*.so", "runs"))
        self.networks.chmod(0o755)
        subprocess.run(["make", "-s", "CFLAGS=-Wall -Wextra -Werror", f"SSPFW_CFLAGS=-I{SOURCE}/include"], cwd=self.networks,
                       check=True, timeout=600, env={"PATH": os.environ["PATH"]})

    def test_each_passes_check(self):
        write_images(self)
        data = {"gpt": f"dataset.train={TEXT}", "lstm": f"dataset.train={TEXT}", "vit": "dataset.dir=images"}
        self.assertEqual({path.stem for path in self.networks.glob("*.yaml")}, set(data))
        for name, assignment in data.items():
            with self.subTest(name):
                self.assertNotIn("warning", self.sspfw("check", self.networks / f"{name}.yaml", "--set", assignment).stderr)

    @slow
    def test_the_models_of_text_beat_any_that_ignores_the_context(self):
        text = TEXT.read_text(encoding="utf-8")
        held_out = text[-len(text) // 10:]
        entropy = -sum(count * math.log(count / len(held_out)) for count in Counter(held_out).values()) / len(held_out)
        for name, smaller in ("gpt", ["model.layers=1", "model.width=32", "optimizer.lr=5e-3"]), ("lstm", ["model.hidden=32"]):
            with self.subTest(name):
                run = self.run_example(self.networks / f"{name}.yaml", f"dataset.train={TEXT}", "dataset.context=16",
                                       "train.steps=1000", "eval.every=end", *smaller)
                self.assertLess(run.summary["test"]["loss"], entropy - 0.2)

    @slow
    @needs_fashion
    def test_the_vision_transformer_learns(self):
        run = self.run_example(self.networks / "vit.yaml", "train.steps=120", "train.batch_size=16", "schedule.warmup=10",
                               "eval.every=end")
        self.assertGreater(run.summary["test"]["accuracy"], 0.4)  # guessing scores 10%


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


class Clicks(ExampleCase):
    def test_it_goes_from_a_log_to_a_ranking(self):
        for name in "make.py", "clicks.yaml":
            shutil.copyfile(EXAMPLES / "clicks" / name, self.folder / name)
        subprocess.run([sys.executable, self.folder / "make.py"], check=True)
        self.assertNotIn("warning", self.sspfw("check", "clicks.yaml").stderr)
        run = self.run_example(self.folder / "clicks.yaml")
        self.assertGreater(run.summary["test"]["auc"], 0.8)

        output = self.sspfw("predict", run.folder, "data/candidates.csv", "--keep", "item", "--probabilities").stdout
        probabilities = {int(row["item"]): float(row["probability_1"]) for row in csv.DictReader(io.StringIO(output))}
        self.assertEqual(list(probabilities), list(range(500, 700)))
        # By make.py's formula, this user clicks every fourth item with a probability of 0.55, and the others with 0.06.
        best = sorted(probabilities, key=probabilities.get)[-20:]
        self.assertEqual({item % 4 for item in best}, {0})
        self.assertAlmostEqual(sum(probabilities.values()) / 200, (0.55 + 3 * 0.06) / 4, delta=0.06)
