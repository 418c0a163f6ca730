"""Results that would mislead without a warning, and weights in other forms than a run's own file."""
import shutil

from harness import write_tensors
from problems import Training, linear_rows, merged


class Warnings(Training):
    def unscaled(self, labels):
        rows = "".join(f"{labels(row)} 1:{row % 2 - 0.5} 2:{50000 + row * 37 % 101 * 100}\n" for row in range(200))
        return {"workers": 1, "dataset": {"plugin": "libsvm", "train": self.write("t.svm", rows)}, "model": "linear",
                "train": {"epochs": 10}}

    def test_a_loss_that_exploded_at_the_first_step(self):
        messages = self.train(self.unscaled(lambda row: row % 2)).stderr
        self.assertRegex(messages, r"warning: the training loss has exploded.* 0.6931. Feature 2 has values as large as 6e\+04")

    def test_a_regression_on_raw_targets_that_exploded_within_its_first_push(self):
        config = self.regression([[row % 5, 100 + row, 0, (-1) ** row * 3] for row in range(24)], workers=1,
                                 policy={"plugin": "losp", "local_steps": 4}, train={"steps": 4})
        self.assertRegex(self.train(config).stderr, "warning: the training loss has exploded.* guessing gives 9[.] ")

    def test_one_huge_target_is_no_explosion(self):
        rows = [[0, 0, 0, 1e4 if row == 12345 else 0.5] for row in range(50000)]
        config = self.regression(rows, workers=1, train={"epochs": 1, "batch_size": 50000})
        self.assertNotIn("exploded", self.train(config).stderr)

    def test_the_weights_of_a_diverged_run(self):
        run = self.train(self.unscaled(lambda row: row + 0.5), status=1)
        self.assertRegex(run.stderr, "error: the run diverged.* Feature 2 ")
        moved = shutil.copy(run.folder / "model.safetensors", self.folder)
        small = self.write("new.svm", "0 1:0.5\n")
        for weights in run.folder, moved:
            for command in "predict", "eval":
                self.assertRegex(self.sspfw(command, weights, small).stderr, "warning: .* diverged")
        config = {**self.unscaled(lambda row: row + 0.5), "train": {"epochs": 1, "init": str(moved)}}
        self.assertRegex(self.sspfw("check", self.write("again.yaml", config)).stderr, "warning: .* diverged")

    def test_a_loss_that_is_still_falling(self):
        config = self.regression(linear_rows(48), executor="sim", train={"epochs": 20})
        self.assertIn("still falling", self.train({**config, "optimizer": {"plugin": "sgd", "lr": 0.0005}}).stderr)
        self.assertNotIn("warning", self.train(config).stderr)

    def test_predictions_keep_the_digits_of_a_large_target(self):
        data = self.table("times.csv", [[row, 1700000000.5 + row] for row in range(40)], "n,due")
        run = self.train({"workers": 1, "dataset": {"plugin": "csv", "train": data}, "model": "linear",
                          "optimizer": {"plugin": "sgd", "lr": 0.1}, "train": {"epochs": 200}})
        for row, text in enumerate(self.sspfw("predict", run.folder, data).stdout.split()[1:]):
            self.assertAlmostEqual(float(text), 1700000000.5 + row, delta=0.001)
        self.assertEqual(row, 39)


class OtherFormsOfWeights(Training):
    def start_from(self, config, path, **options):
        """Returns a run that changes none of the trained weights in `path`."""
        return self.train(merged(config, {"optimizer": {"plugin": "sgd", "lr": 0}, "train": {"init": path, "steps": 1}}), **options)

    def test_the_prefixes_of_pytorchs_wrappers(self):
        config = self.regression(model={"plugin": "mlp", "hidden": [2]}, train={"init": None})
        tensors = self.train(config).tensors
        forms = ["module.{}".format, "_orig_mod.{}".format, "_orig_mod.module.{}".format, "module._orig_mod.{}".format,
                 lambda name: name.replace(".", "._orig_mod.", 1)]
        for form in forms:
            write_tensors(self.folder / "wrapped.safetensors", {form(name): tensor for name, tensor in tensors.items()})
            self.assertEqual(self.start_from(config, "wrapped.safetensors").tensors, tensors)
        write_tensors(self.folder / "wrapped.safetensors", {f"modules.{name}": tensor for name, tensor in tensors.items()})
        self.assertIn("has no tensor", self.start_from(config, "wrapped.safetensors", status=2).stderr)

    def test_a_checkpoint_serves_as_weights(self):
        layers = [{"type": "linear", "out": 6}, "batch_norm", "relu", "linear"]
        config = self.regression(model={"plugin": "net", "layers": layers}, train={"init": None, "batch_size": 3}, rows=linear_rows(27))
        run = self.train(config)
        checkpoint = shutil.copy(run.folder / "checkpoint.safetensors", self.folder)
        outputs = {command: self.sspfw(command, run.folder, "train.csv").stdout for command in ("predict", "eval")}
        trained = {name: tensor for name, tensor in run.tensors.items() if "running" not in name}
        self.assertLessEqual(trained.items(), self.start_from(config, checkpoint).tensors.items())
        (run.folder / "model.safetensors").unlink()
        for command, output in outputs.items():
            self.assertEqual(self.sspfw(command, checkpoint, "train.csv").stdout, output)
            self.assertEqual(self.sspfw(command, run.folder, "train.csv").stdout, output)
        self.assertIn("other tensors", self.start_from({**config, "model": "linear"}, checkpoint, status=2).stderr)
        raw = (run.folder / "checkpoint.safetensors").read_bytes()
        self.write(checkpoint, raw[:-20] + bytes([raw[-20] ^ 1]) + raw[-19:])
        self.assertIn("damaged", self.sspfw("predict", checkpoint, "train.csv", status=2).stderr)
