"""The recommenders' workloads: a click log and a table of ratings, and the configs that train on them."""
import math
import operator
import random
from pathlib import Path

from workloads import WORKERS, Config

FIELDS = {"user": 200_000, "item": 50_000, "site": 5000, "region": 200, "device": 4}  # the values that each can have
NUMBERS = ["price", "position"]
FACTORS, HIDDEN, BATCH, RATE = 16, [128, 64], 256, 0.02
TRAINING_ROWS_PER_TEST_ROW = 10

Vector = list[float]


def draw_field(generator: random.Random, values: int, rows: int) -> list[tuple[int, float, Vector]]:
    """Returns each row's value, with the value's bias and hidden vector. Value k is drawn in proportion to 1 / (k + 10)."""
    population = [(value, generator.gauss(0, 0.5), [generator.gauss(0, 0.6) for _ in range(3)]) for value in range(values)]
    return generator.choices(population, [1 / (value + 10) for value in range(values)], k=rows)


def dot(left: Vector, right: Vector) -> float:
    return sum(map(operator.mul, left, right))


def write_splits(folder: Path, suffix: str, header: str, lines: list[str], rows: int) -> None:
    for split, part in ("train", lines[:rows]), ("test", lines[rows:]):
        (folder / f"{split}{suffix}").write_text(header + "".join(part), encoding="ascii")


def write_log(folder: Path, rows: int) -> None:
    """Writes train.csv and test.csv. A click depends on each column, and on the pairs user-item and site-device."""
    generator, lines = random.Random(0), []
    fields = [draw_field(generator, values, rows + rows // TRAINING_ROWS_PER_TEST_ROW) for values in FIELDS.values()]
    for impression, cells in enumerate(zip(*fields)):
        (user, item, site, region, device), biases, vectors = zip(*cells)
        price, position = round(generator.uniform(1, 100), 2), generator.randint(1, 10)
        logit = (sum(biases) + dot(vectors[0], vectors[1]) + dot(vectors[2], vectors[4])
                 + math.cos(price / 20) / 2 - position / 10 - 2)
        click = generator.random() * (1 + math.exp(-logit)) < 1
        lines.append(f"{impression},{900_000_000 + 37 * user},{item},s{site:x}.example,r{region},d{device},"
                     f"{price},{position},{click:d}\n")
    write_splits(folder, ".csv", ",".join(["impression", *FIELDS, *NUMBERS, "click"]) + "\n", lines, rows)


def write_scaled_logs(folder: Path, rows: int) -> None:
    """Writes a log, and each training row ten times: in tall.csv as it is, and in wide.csv with other ids in each copy."""
    write_log(folder, rows)
    with open(folder / "train.csv") as log, open(folder / "tall.csv", "w") as tall, open(folder / "wide.csv", "w") as wide:
        header = next(log)
        tall.write(header)
        wide.write(header)
        for line in log:
            tall.write(10 * line)
            impression, *ids, rest = line.split(",", 1 + len(FIELDS))
            marked = f"{impression},{'#,'.join(ids)}#,{rest}"
            wide.writelines(marked.replace("#", digit) for digit in "0123456789")


def write_ratings(folder: Path, rows: int) -> None:
    """Writes the same scores from 1 to 5 as train.csv and test.csv, and as train.svm and test.svm."""
    generator, table, libsvm = random.Random(0), [], []
    fields = [draw_field(generator, FIELDS[name], rows + rows // TRAINING_ROWS_PER_TEST_ROW) for name in ("user", "item")]
    features: dict[tuple[str, int], int] = {}  # numbered with no gaps, so that neither model is the larger
    for cells in zip(*fields):
        (user, item), biases, vectors = zip(*cells)
        score = min(5, max(1, round(generator.gauss(3 + sum(biases) + dot(*vectors), 0.5))))
        table.append(f"{user},{item},{score}\n")
        first, second = sorted(features.setdefault(key, len(features)) for key in [("user", user), ("item", item)])
        libsvm.append(f"{score} {first}:1 {second}:1\n")
    write_splits(folder, ".csv", "user,item,score\n", table, rows)
    write_splits(folder, ".svm", "", libsvm, rows)


def one_pass(dataset: Config, model: Config, rate: float) -> Config:
    return {"workers": WORKERS, "policy": "asgd", "optimizer": {"plugin": "adagrad", "lr": rate}, "dataset": dataset,
            "model": model, "train": {"batch_size": BATCH, "epochs": 1}, "eval": {"every": "end"}}


def log_config(**files: Path) -> Config:
    """`files` are the dataset's `train` and, if there is one, its `test`."""
    return one_pass({"plugin": "csv", **{split: str(path) for split, path in files.items()}, "target": "click",
                     "ignore": ["impression"], "categorical": list(FIELDS), "encode": "sparse"},
                    {"plugin": "deepfm", "factors": FACTORS, "hidden": HIDDEN}, RATE)


def ratings_configs(folder: Path) -> dict[str, Config]:
    """The table's target is left unscaled, as LIBSVM's is, so that both runs solve one problem."""
    datasets = {"csv": {"plugin": "csv", "categorical": ["user", "item"], "encode": "sparse", "standardize": False},
                "svm": {"plugin": "libsvm"}}
    return {suffix: one_pass({**dataset, "train": str(folder / f"train.{suffix}"), "test": str(folder / f"test.{suffix}"),
                              "task": "regression"}, {"plugin": "fm", "factors": FACTORS}, 0.2)
            for suffix, dataset in datasets.items()}
