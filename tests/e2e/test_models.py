"""The bundled models in the real program. Expected values are PyTorch's, from tests/fixtures/models."""
import json
import math
import resource
import struct
import unittest

from harness import SANITIZED, SOURCE, Case, write_tensors

NORMALIZED = {"plugin": "net", "layers": [
    {"type": "conv2d", "out": 3, "kernel": 3}, "batch_norm", "relu", "flatten", {"type": "linear", "out": 4},
    "batch_norm", "dropout", "linear"]}


def fixture(name):
    return json.loads((SOURCE / f"tests/fixtures/models/{name}.json").read_text())


def cross_entropy(logits, labels):
    width = len(logits) // len(labels)
    rows = [logits[start:start + width] for start in range(0, len(logits), width)]
    return sum(math.log(sum(map(math.exp, row))) - row[label] for row, label in zip(rows, labels)) / len(labels)


class Models(Case):
    def config(self, case, **changes):
        """Trains and tests on the fixture's batch, written as images."""
        *_, height, width = [1, *case["shape"]]
        rows = len(case["labels"])
        for split in ("train", "t10k"):
            self.write(f"{split}-images-idx3-ubyte",
                       struct.pack(">4I", 0x803, rows, height, width) + bytes(case["pixels"]))
            self.write(f"{split}-labels-idx1-ubyte", struct.pack(">2I", 0x801, rows) + bytes(case["labels"]))
        return {"workers": 1, "dataset": {"plugin": "idx", "dir": "."}, "model": case["model"],
                "train": {"epochs": 1}, **changes}

    def from_pytorch(self, case, **changes):
        write_tensors(self.folder / "start.safetensors",
                      {name: (tensor["shape"], tensor["start"]) for name, tensor in case["tensors"].items()})
        return self.config(case, train={"steps_per_worker": 1, "partition": "full", "init": "start.safetensors"},
                           **changes)

    def test_one_step_gives_the_weights_of_pytorch(self):
        for name in ("linear", "softmax", "fm", "mlp", "cnn", "resnet"):
            with self.subTest(name):
                case = fixture(name)
                actual = self.train(self.from_pytorch(case, optimizer={"plugin": "sgd", "lr": 0.5})).tensors
                self.assertEqual(actual.keys(), case["tensors"].keys())
                for key, tensor in case["tensors"].items():
                    expected = tensor.get("updated") or [w - 0.5 * g for w, g in zip(tensor["start"], tensor["gradient"])]
                    self.assertEqual(actual[key][0], tensor["shape"])
                    self.assertClose(actual[key][1], expected, 1e-4)

    def test_evaluation_uses_the_running_statistics(self):
        case = fixture("resnet")
        run = self.train(self.from_pytorch(case, optimizer={"plugin": "sgd", "lr": 1e-12}))
        self.assertClose([run.summary["test"]["loss"]], [cross_entropy(case["evaluated"], case["labels"])], 1e-4)

    def test_no_optimizer_touches_the_buffers(self):
        case = fixture("cnn")
        for policy in ("sync_avg", "grad_server", "model_server", "asgd", "ssp"):
            with self.subTest(policy):
                config = self.from_pytorch(case, workers=3 if policy == "sync_avg" else 1, policy=policy,
                                           optimizer={"plugin": "adam", "lr": 0.5, "weight_decay": 0.5})
                actual = self.train(config).tensors
                for key in ("6.running_mean", "6.running_var"):
                    self.assertClose(actual[key][1], case["tensors"][key]["updated"])

    def test_every_policy_exchanges_the_buffers(self):
        """A batch norm on the pixels themselves, in batches of all rows, must learn their mean and variance."""
        case = fixture("cnn")
        pixels = [value / 255 for value in case["pixels"]]
        mean = sum(pixels) / len(pixels)
        variance = sum((value - mean) ** 2 for value in pixels) / (len(pixels) - 1)
        for policy in ("sync_avg", "grad_server", "model_server", "asgd", "ssp", "ssp_reject", "sa_asgd", "asap", "dasgd",
                       "dc_asgd", "losp", "easgd", "diloco"):
            with self.subTest(policy):
                actual = self.train(self.config(
                    case, workers=2, policy=policy, model={"plugin": "net", "layers": ["batch_norm", "flatten", "linear"]},
                    optimizer={"plugin": "adam", "weight_decay": 0.5},
                    train={"steps_per_worker": 400, "partition": "full"})).tensors
                self.assertClose(actual["0.running_mean"][1] + actual["0.running_var"][1], [mean, variance], 1e-3)

    def test_a_last_batch_of_one_row_does_no_harm(self):
        config = self.config(fixture("cnn"), model=NORMALIZED, train={"batch_size": 4, "epochs": 1, "shuffle": False})
        with_last_row = self.train(config)
        config["train"]["drop_last"] = True
        without = self.train(config)
        self.assertEqual(with_last_row.summary["pushes"], {"accepted": 2, "rejected": 0, "invalid": 0})
        self.assertTrue(all(map(math.isfinite, with_last_row.weights)))
        self.assertEqual(with_last_row.tensors["5.running_var"], without.tensors["5.running_var"])

    def test_only_pairs_of_sparse_features_tell_the_class(self):
        """Rows name a user and an item, and the class is whether their numbers have the same parity."""
        self.write("pairs.txt", "".join(f"{(user + item) % 2} {user}:1 {1000 + item}:1\n"
                                        for user in range(1, 9) for item in range(1, 9)))
        config = {"workers": 2, "policy": "sync_avg", "optimizer": {"plugin": "adagrad", "lr": 0.2},
                  "dataset": {"plugin": "libsvm", "train": "pairs.txt", "test": "pairs.txt"},
                  "train": {"epochs": 40, "batch_size": 8}}
        self.assertLess(self.train({**config, "model": {"plugin": "fm", "loss": "logistic"}}).summary["test"]["loss"], 0.05)
        linear = self.train({**config, "model": {"plugin": "linear", "loss": "logistic"}})
        self.assertGreater(linear.summary["test"]["loss"], math.log(2) - 1e-4)

    def test_check_lists_the_layers(self):
        path = self.write("config.yaml", self.config(fixture("cnn"), model=NORMALIZED))
        result = self.sspfw("check", path)
        for line in (r"conv2d\W+3, 7, 6\W+30\b", r"flatten\W+126\b", r"linear\W+4\W+508\b", r"linear\W+3\W+15\b"):
            self.assertRegex(result.stdout + result.stderr, line)

    def test_a_layer_that_does_not_fit_is_named(self):
        self.config(fixture("cnn"))
        self.refused("dataset: {plugin: idx, dir: .}\ntrain: {epochs: 1}\nworkers: 1\nmodel:\n  plugin: net\n  layers:\n"
                     "    - {type: max_pool, kernel: 4}\n    - {type: conv2d, out: 2, kernel: 3}\n",
                     "yaml:8:7: ", "layer 1 (conv2d)", "only 2 x 2")

    def test_the_convolutional_examples_fit_their_images(self):
        self.config({"shape": [28, 28], "pixels": [0] * 28 * 28 * 10, "labels": range(10), "model": None})
        for name in ("test_batch", *(f"data_batch_{number}" for number in range(1, 6))):
            self.write(f"{name}.bin", b"".join(bytes([label]) + bytes(3072) for label in range(10)))
        examples = [path for stem in ("cnn", "alexnet", "resnet") for path in SOURCE.glob(f"examples/{stem}-*.yaml")]
        self.assertEqual(len(examples), 7)
        for path in examples:
            with self.subTest(path.name):
                self.sspfw("check", path, "--set", f"dataset.dir={self.folder}")

    def test_openblas_serves_many_workers(self):
        case = fixture("mlp")
        config = self.from_pytorch(case, workers=200, executor={"type": "threads", "threads": 200})
        tuned = self.train(config)
        self.assertClose(self.train(config, "--set", "model.kernels=openblas").weights, tuned.weights)

    @unittest.skipIf(SANITIZED, "sanitizers need unlimited address space")
    def test_openblas_is_refused_where_it_would_hang(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))

        run = self.train(self.config(fixture("mlp")), "--set", "model.kernels=openblas", preexec_fn=limit, status=2)
        self.assertIn("ulimit -v", run.stderr)
