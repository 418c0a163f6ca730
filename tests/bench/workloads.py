"""What is trained. sspfw and its peers build their models from the same layer lists."""
import array
import itertools
import math
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Config = dict[str, Any]
Shape = tuple[int, int, int]  # channels, height, width

WORKERS = 2
FASHION = Path("/usr/share/datasets/fashion-mnist")
LINEAR_ROWS, LINEAR_FEATURES = 100, 110
CIFAR_ROWS = 2050
TOKEN_ROWS, CONTEXT, VOCABULARY = 2052, 64, 65
SPARSE_FIELDS, SPARSE_VALUES, SPARSE_TEST_ROWS = 32, 1 << 15, 20_000


@dataclass(frozen=True)
class Workload:
    name: str
    data: str  # regression, fashion, cifar or tokens
    shape: Shape
    batch: int
    rate: float
    layers: list[Config]


def layer(kind: str, **options: Any) -> Config:
    return {"type": kind, **options}


RELU, FLATTEN = layer("relu"), layer("flatten")

WORKLOADS = {workload.name: workload for workload in [
    Workload("linear", "regression", (LINEAR_FEATURES, 1, 1), 10, 1e-4, [layer("linear", out=1)]),
    Workload("mlp", "fashion", (1, 28, 28), 64, 0.02, [
        FLATTEN, layer("linear", out=256), RELU, layer("linear", out=128), RELU, layer("linear", out=10)]),
    Workload("cnn", "fashion", (1, 28, 28), 32, 0.01, [
        layer("conv2d", out=32, kernel=3), RELU, layer("conv2d", out=64, kernel=3), RELU,
        layer("max_pool", kernel=2), layer("dropout2d", p=0.25), FLATTEN,
        layer("linear", out=128), RELU, layer("dropout", p=0.5), layer("linear", out=10)]),
    Workload("resnet", "cifar", (3, 32, 32), 32, 0.01, [
        layer("conv2d", out=16, kernel=3, padding=1, bias=False), layer("batch_norm"), RELU,
        *(layer("residual", out=out, stride=stride, shortcut_kernel=3)
          for out, stride in [(16, 1), (16, 1), (32, 2), (32, 1), (64, 2), (64, 1)]),
        layer("global_avg_pool"), FLATTEN, layer("linear", out=10)]),
    Workload("gpt", "tokens", (CONTEXT, 1, 1), 12, 0.01, [layer("gpt", layers=4, heads=4, width=128, bias=False)]),
]}


def pass_through(spec: Config, shape: Shape) -> tuple[Shape, int]:
    """Returns a layer's output shape, and the multiply-adds of its forward pass on one sample."""
    channels, height, width = shape
    kind, out = spec["type"], spec.get("out", channels)
    if kind == "linear":
        return (out, 1, 1), math.prod(shape) * out
    if kind == "conv2d":
        shrink = spec["kernel"] - 1 - 2 * spec.get("padding", 0)
        result = out, height - shrink, width - shrink
        return result, math.prod(result) * channels * spec["kernel"] ** 2
    if kind == "residual":
        result = out, height // spec["stride"], width // spec["stride"]
        shortcut = 0 if result == shape else channels * spec["shortcut_kernel"] ** 2
        return result, math.prod(result) * (9 * channels + 9 * out + shortcut)
    if kind == "gpt":  # attention counts in full, as if it were not causal
        block = 12 * spec["width"] ** 2 + 2 * CONTEXT * spec["width"]
        return (CONTEXT, VOCABULARY, 1), CONTEXT * (spec["layers"] * block + spec["width"] * VOCABULARY)
    if kind == "max_pool":
        return (channels, height // spec["kernel"], width // spec["kernel"]), 0
    return (channels, 1, 1) if kind == "global_avg_pool" else shape, 0


def flops_per_sample(workload: Workload) -> int:
    """Counts by the textbook method: three products a layer, but two in one that reads the data, which needs no gradient."""
    shape, products = workload.shape, []
    for spec in workload.layers:
        shape, count = pass_through(spec, shape)
        products += [count] if count else []
    return 2 * (3 * sum(products) - (0 if workload.data == "tokens" else products[0]))


def write_cifar(folder: Path) -> Path:
    """Writes random images and labels, in CIFAR-10's binary files."""
    if not folder.exists():
        folder.mkdir()
        generator = random.Random(0)
        for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
            (folder / f"{name}.bin").write_bytes(b"".join(
                bytes([row % 10]) + generator.randbytes(3 * 32 * 32) for row in range(CIFAR_ROWS // 5)))
    return folder


def write_tokens(path: Path) -> Path:
    path.write_bytes(array.array("H", random.Random(0).choices(range(VOCABULARY), k=TOKEN_ROWS * CONTEXT + 1)))
    return path


def dense_config(workload: Workload, scratch: Path, **train: Any) -> Config:
    config: Config = {"workers": WORKERS, "policy": "asgd", "optimizer": {"plugin": "sgd", "lr": workload.rate},
                      "train": {"batch_size": workload.batch, **train}, "eval": {"every": "end"},
                      "dataset": {"plugin": "idx", "dir": str(FASHION)},
                      "model": {"plugin": "net", "layers": workload.layers}}
    if workload.data == "regression":
        config["dataset"] = {"plugin": "synthetic", "rows": LINEAR_ROWS, "features": LINEAR_FEATURES, "noise": 0,
                             "test_fraction": 0}
        config["model"] = "linear"
        config["train"]["partition"] = "full"
    if workload.data == "cifar":
        config["dataset"] = {"plugin": "cifar", "dir": str(write_cifar(scratch / "cifar"))}
    if workload.data == "tokens":
        config["dataset"] = {"plugin": "tokens", "train": str(write_tokens(scratch / "tokens.bin")),
                             "vocabulary": VOCABULARY, "context": CONTEXT, "test_fraction": 0}
        config["model"] = {"plugin" if key == "type" else key: value for key, value in workload.layers[0].items()}
    if workload.name == "mlp":
        config["model"] = {"plugin": "mlp", "hidden": [spec["out"] for spec in workload.layers[:-1] if "out" in spec]}
    return config


def write_clicks(folder: Path, rows: int, values: int) -> None:
    """Writes train.svm and test.svm: each row has one of `values` features from each field, and a noisy label.

    A field's values follow Zipf's law with exponent 1.2, wrapped round at `values`.
    """
    generator = random.Random(0)
    wrapped_tail = [(rank + values / 2) ** -0.2 / (0.2 * values) for rank in range(1, values + 1)]
    cumulative = list(itertools.accumulate(rank ** -1.2 + tail for rank, tail in enumerate(wrapped_tail, 1)))
    weights: dict[int, float] = {}
    for name, count in ("train", rows), ("test", SPARSE_TEST_ROWS):
        with open(folder / f"{name}.svm", "w", encoding="ascii") as file:
            for _ in range(count):
                draws = generator.choices(range(1, values + 1), cum_weights=cumulative, k=SPARSE_FIELDS)
                features = [field * values + draw for field, draw in enumerate(draws)]
                weights.update((feature, generator.gauss(0, 0.5)) for feature in features if feature not in weights)
                positive = generator.random() * (1 + math.exp(-sum(map(weights.__getitem__, features)))) < 1
                print(1 if positive else -1, " ".join(f"{feature}:1" for feature in features), file=file)


def sparse_config(folder: Path, train: str = "train.svm") -> Config:
    return {"workers": WORKERS, "policy": "asgd", "optimizer": {"plugin": "adagrad", "lr": 0.1},
            "dataset": {"plugin": "libsvm", "train": str(folder / train), "test": str(folder / "test.svm")},
            "model": {"plugin": "linear", "loss": "logistic"},
            "train": {"batch_size": 64, "epochs": 1}, "eval": {"every": "end"}}
