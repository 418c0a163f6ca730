"""The encoding of tables as docs/encoding.md describes it, repeated here, and schemas of many categories."""
import csv
import ctypes
import io
import json
import random
import re
import struct

from cluster import Cluster
from harness import Case

MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N", "?"}


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype, function.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    return function(data, len(data))


class Model:
    """A trained `linear` model, read without sspfw."""

    def __init__(self, path):
        raw = path.read_bytes()
        size, = struct.unpack_from("<Q", raw)
        self.header, self.header_bytes, self.body = json.loads(raw[8:8 + size]), size, raw[8 + size:]
        description = json.loads(self.header["__metadata__"]["sspfw"])
        self.data = description["data"]
        first, *lines = (description.get("schema") or self.tensor("sspfw.schema").decode()).split("\n")
        lines = (re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], line) for line in lines)
        self.columns = [column for column in json.loads(first)["columns"] if column["role"] in ("text", "number")]
        if self.data["sparse"]:
            self.columns.sort(key=lambda column: column["role"] == "number")
        for column in self.columns:
            if self.data["sparse"] and column["role"] == "text":
                column["categories"] = [] if column["hashed"] else [next(lines) for _ in range(column["slots"])]
            column["slot_of"] = {category: slot for slot, category in enumerate(column.get("categories", []))}

    def tensor(self, name):
        start, end = self.header[name]["data_offsets"]
        return self.body[start:end]

    def slot(self, column, cell):
        if column.get("constant") or (cell in MISSING and not self.data["sparse"]):
            return column["fill"]
        category = "" if cell in MISSING else cell.lower() if cell.lower() in ("true", "false") else cell
        category = re.sub(r"\A(-?[0-9]+)[.,]0\Z", r"\1", category)
        return column["slot_of"].get(category) if column["slot_of"] else xxh3(category.encode()) % column["slots"]

    def encode(self, row):
        """Gives {feature: value}."""
        features, first = {}, 0
        for column in self.columns:
            cell = row[column["name"]].strip()
            if column["role"] == "number":
                value = column["fill"] if cell in MISSING or column.get("constant") else float(cell)
                features[first] = (value - column["mean"]) / column["scale"]
            elif self.slot(column, cell) is not None:
                features[first + self.slot(column, cell)] = 1
            first += column.get("slots", 1)
        assert first == self.data["features"]
        return features

    def predict(self, row):
        weight, bias = (memoryview(self.tensor(name)).cast("f") for name in ("weight", "bias"))
        output = bias[0] + sum(weight[feature] * value for feature, value in self.encode(row).items())
        return output * self.data["target_scale"] + self.data["target_mean"]


def table(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def config(train, **options):
    return {"workers": 1, "executor": "sim", "dataset": {"plugin": "csv", "train": train, **options}, "model": "linear",
            "optimizer": {"plugin": "sgd", "lr": 0.2}, "train": {"epochs": 1, "batch_size": 16}}


class Repeating(Case):
    def assertRepeats(self, weights, rows):
        output = self.sspfw("predict", weights, self.write("new.csv", table(rows))).stdout
        predictions = [float(row["prediction"]) for row in csv.DictReader(io.StringIO(output))]
        model = Model(weights)
        self.assertClose(predictions, [model.predict(row) for row in rows], 1e-4)
        self.assertGreater(len(set(predictions)), len(rows) / 2)
        return model


class Encoding(Repeating):
    def rows(self, seed, users):
        draw = random.Random(seed)
        return [{"price": draw.choice(["", "NA", *(f"{draw.uniform(1, 99):.2f}" for _ in range(8))]),
                 "user": f"{draw.randrange(users)}{draw.choice(['', '.0'])}",
                 "w": draw.choice("123"),
                 "note": draw.choice(["", "null", "two\nlines", "back\\n", " café ", "a category of many bytes", "a,b"]),
                 "year": str(2000 + seed),
                 "shop": f"shop {seed}",
                 "member": draw.choice(["TRUE", "true", "False"]),
                 "rating": f"{draw.gauss(3, 1):.1f}"} for _ in range(300)]

    def test_python_repeats_each_encoding(self):
        train = self.write("train.csv", table(self.rows(1, 150)))
        for options in ({}, {"max_categories": 20}, {"encode": "sparse"}, {"encode": "sparse", "min_count": 3},
                        {"encode": "sparse", "max_categories": 20}):
            with self.subTest(**options):
                run = self.train(config(train, categorical="user", weight="w", **options))
                self.assertRepeats(run.folder / "model.safetensors", self.rows(2, 200))

    def test_scales_and_sparse_categories_are_those_of_the_training_rows(self):
        rows = self.rows(1, 150)
        run = self.train(config(self.write("train.csv", table(rows)), categorical="user", encode="sparse", min_count=3))
        columns = {column["name"]: column for column in Model(run.folder / "model.safetensors").columns}
        users = [row["user"].removesuffix(".0") for row in rows]
        self.assertEqual(columns["user"]["categories"], [user for user in dict.fromkeys(users) if users.count(user) >= 3])
        prices = [float(row["price"]) for row in rows if row["price"] not in MISSING]
        mean = sum(prices) / len(prices)
        self.assertClose([columns["price"][key] for key in ("mean", "fill", "scale")],
                         [mean, mean, (sum((price - mean) ** 2 for price in prices) / len(prices)) ** 0.5], 1e-9)


class FromLongSchema(Repeating):
    """Trains first weights whose categories take more than 1 MiB, and has a config that starts from them."""

    def setUp(self):
        super().setUp()
        self.rows = [{"user": f"{user:0400d}x", "rating": str(user % 97 / 10)} for user in range(3000)]
        self.first = self.train(config(self.write("first.csv", table(self.rows)), encode="sparse"))
        later = self.write("later.csv", table([*self.rows[1000:], {"user": "new", "rating": "1"}]))
        self.later = config(later, test_fraction=0.1)
        self.later["train"].update(init=self.first.folder / "model.safetensors", epochs=2)

    def half_way(self):
        run = self.train(self.later, "--set", "train.epochs=1")
        self.later["train"].pop("init").unlink()
        return run


class LongSchema(FromLongSchema):
    def test_it_is_a_tensor_of_the_weights_and_of_the_checkpoint(self):
        model = self.assertRepeats(self.first.folder / "model.safetensors", self.rows[::100])
        self.assertLess(model.header_bytes, 5000)
        self.assertEqual(*(self.sspfw("predict", self.first.folder / name, "new.csv").stdout
                           for name in ("model.safetensors", "checkpoint.safetensors")))

    def test_a_later_run_keeps_it_and_replays_resumes_and_scores(self):
        whole = self.train(self.later)
        self.assertIn("ignored 1 value unseen in training, the first `new`", whole.stderr)
        self.assertIn("identical", self.sspfw("replay", whole.folder, "--out", self.folder / "replay").stderr)
        half = self.half_way()
        self.assertLess(Model(half.folder / "checkpoint.safetensors").header_bytes, 20000)
        self.sspfw("run", self.write("rest.yaml", self.later), "--out", half.folder, "--resume")
        models = [Model(run.folder / "model.safetensors") for run in (whole, half)]
        self.assertEqual(models[0].body, models[1].body)
        self.assertEqual(models[1].columns[0]["categories"], [row["user"] for row in self.rows])
        self.assertClose([json.loads(self.sspfw("eval", half.folder).stdout)["loss"]], [whole.summary["test"]["loss"]])


class LongSchemaOnRanks(FromLongSchema, Cluster):
    def test_ranks_resume_by_it(self):
        half = self.half_way()
        self.on_ranks(2, {**self.later, "executor": "mpi"}, resume=half)
        self.assertEqual(len(Model(half.folder / "model.safetensors").columns[0]["categories"]), len(self.rows))
