"""Paths that are not UTF-8, as in a folder that was named under Latin-1, work with every command."""
import json
import os
import shutil

from harness import BUILD, TEST_PLUGINS, Run
from problems import Training, linear_rows, mean_squared_error

CAFE = os.fsdecode(b"caf\xe9")


class Latin1Paths(Training):
    def setUp(self):
        super().setUp()
        self.folder /= CAFE
        self.test_rows = linear_rows(5, seed=1)
        self.config = self.write("config.yaml", json.dumps({
            "workers": 2, "executor": "sim", "model": "./mine.so", "train": {"steps": 8},
            "checkpoint": {"every_seconds": 1000},
            "dataset": {"plugin": "csv", "train": "train.csv", "test": "test.csv", "task": "regression"}}))
        self.table("train.csv", linear_rows(25))
        self.table("test.csv", self.test_rows)
        shutil.copy(BUILD / "plugins/linear.so", self.folder / "mine.so")

    def test_a_run_resumes_from_its_own_config_and_replays(self):
        self.sspfw("run", self.config, "--out", "first")
        self.sspfw("run", "first/config.yaml", "--out", "first", "--resume", "--set", "train.steps=16")
        self.sspfw("replay", "first", "--out", "again")
        self.assertEqual(Run(self.folder / "again").weights, Run(self.folder / "first").weights)
        self.assertEqual(Run(self.folder / "again").summary["steps"], 16)

    def test_the_weights_alone_predict_and_score(self):
        self.sspfw("run", self.config, "--out", "first", "--set", "dataset.standardize=false")
        weights = Run(self.folder / "first").weights
        (self.folder / "first/model.safetensors").rename(self.folder / "alone.safetensors")
        scores = json.loads(self.sspfw("eval", "alone.safetensors").stdout)
        self.assertClose([scores["loss"]], [mean_squared_error(weights, self.test_rows)])
        self.assertEqual(len(self.sspfw("predict", "alone.safetensors", "test.csv").stdout.split()), 6)

    def test_a_path_in_set_reaches_each_run_of_a_sweep(self):
        (self.folder / "train.csv").rename(self.folder / f"{CAFE}.csv")
        self.sspfw("sweep", self.config, "--out", "sweep", "--set", f"dataset.train={CAFE}.csv", "--set", "sweep.seeds=2")
        runs = sorted(self.folder.glob("sweep/runs/*/seed-?"))
        self.assertEqual([Run(run).summary["status"] for run in runs], ["completed"] * 2)
        self.sspfw("replay", runs[0], "--out", "again")

    def test_the_summary_keeps_names_and_messages(self):
        shutil.copy(TEST_PLUGINS / "faulty_policy.so", self.folder / f"{CAFE}.so")
        self.sspfw("run", self.config, "--out", "failed", "--set", f"name={CAFE}", "--set", f"policy=./{CAFE}.so",
                   "--set", "policy.act=fail", status=1)
        summary = Run(self.folder / "failed").summary
        self.assertEqual(summary["name"], "caf\ufffd")
        self.assertIn("caf\ufffd", summary["policy"])
        self.assertIn("caf\ufffd.so` failed: the policy gave up", summary["message"])
