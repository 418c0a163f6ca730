"""The model deepfm, against PyTorch."""
import csv
import json
import math

from harness import SOURCE, write_tensors
from problems import Training, merged

FIXTURE = json.loads((SOURCE / "tests/fixtures/models/deepfm.json").read_text())


def with_rows_for_numbers(tensors):
    """The table has a row for every feature, though the two numbers use none."""
    (rows, width), values = tensors["table.weight"]
    return {**tensors, "table.weight": [[rows + 2, width], values + [0] * 2 * width]}


class DeepFm(Training):
    def setUp(self):
        super().setUp()
        self.write("log.csv", "user,item,site,price,place,click\n" + "".join(
            f"u{user},i{item},s{site},{price},{place},{int(click)}\n"
            for (user, item, site), (price, place), click in zip(FIXTURE["ids"], FIXTURE["numbers"], FIXTURE["labels"])))
        write_tensors(self.folder / "start.safetensors", with_rows_for_numbers(FIXTURE["start"]))
        self.config = {"dataset": {"plugin": "csv", "train": "log.csv", "encode": "sparse", "standardize": False}, "workers": 1,
                       "model": {"plugin": "deepfm", "factors": 3, "hidden": [6, 5]}, "policy": "asgd",
                       "optimizer": {"plugin": "sgd", "lr": FIXTURE["rate"]},
                       "train": {"init": "start.safetensors", "batch_size": 7, "epochs": 1}}

    def chances(self, run, name):
        return [float(row[-1]) for row in list(csv.reader(self.sspfw("predict", run.folder, name, "--probabilities").stdout.splitlines()))[1:]]

    def test_a_step_is_pytorchs_with_sparse_and_dense_pushes(self):
        expected = with_rows_for_numbers(FIXTURE["end"])
        for policy in "asgd", "dc_asgd":
            tensors = self.train({**self.config, "policy": policy}).tensors
            self.assertEqual(sorted(tensors), sorted(expected))
            for name, (shape, values) in expected.items():
                self.assertEqual(tensors[name][0], shape)
                self.assertClose(tensors[name][1], values)

    def test_predictions_are_pytorchs(self):
        run = self.train({**self.config, "optimizer": {"plugin": "sgd", "lr": 1e-30}})
        self.assertClose(self.chances(run, "log.csv"), [1 / (1 + math.exp(-logit)) for logit in FIXTURE["logits"]])

    def test_an_unknown_category_counts_as_a_row_of_zeros(self):
        start = with_rows_for_numbers(FIXTURE["start"])
        start["table.weight"][1][4:8] = [0] * 4  # user u1
        write_tensors(self.folder / "start.safetensors", start)
        run = self.train({**self.config, "optimizer": {"plugin": "sgd", "lr": 1e-30}})
        self.write("new.csv", "user,item,site,price,place\n" + "".join(f"{user},i1,s0,1,2\n" for user in ("u1", "u9", "u0")))
        zeros, unknown, other = self.chances(run, "new.csv")
        self.assertAlmostEqual(zeros, unknown, 6)
        self.assertNotAlmostEqual(other, unknown, 3)

    def test_other_tasks_and_tables_pass_plugin_check(self):
        config = merged(self.config, {"train": {"init": None}})
        for changes in {}, {"target": "item"}, {"target": "price", "ignore": ["place", "click"]}:
            report = self.sspfw("plugin", "check", self.write("check.yaml", {**config, "dataset": {**config["dataset"], **changes}}))
            self.assertRegex(report.stdout, "ok +model `deepfm`: gradients")

    def test_dense_rows_are_refused(self):
        self.refused(merged(self.config, {"dataset": {"plugin": "csv", "train": "log.csv"}}), "`encode: sparse`")
