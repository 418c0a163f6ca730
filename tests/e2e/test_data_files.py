"""Users' own files through the real program: training, then `predict` and `eval` with the training data gone."""
import csv
import gzip
import io
import json
import os
import random
import shutil
import struct
import subprocess
import unittest

from harness import SANITIZED, SOURCE, SSPFW, Case, write_tensors

SAMPLES = SOURCE / "tests/data"
RENTS = {"Zürich": 900, "São Paulo": 200, "Oslo, centre": 600}


def config(dataset, model="linear", lr=0.2, epochs=60):
    return {"workers": 1, "dataset": dataset, "model": model, "optimizer": {"plugin": "sgd", "lr": lr},
            "train": {"epochs": epochs, "batch_size": 16}}


def flats(count, seed):
    """Rows of area, city and rent, where the rent is 12 times the area plus the city's share."""
    pick = random.Random(seed)
    rows = [(round(pick.uniform(20, 120), 1), pick.choice(list(RENTS))) for _ in range(count)]
    return [(area, city, round(12 * area + RENTS[city], 1)) for area, city in rows]


def table(header, rows, delimiter=",", decimal=".", **dialect):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, **dialect)
    writer.writerow(header)
    writer.writerows([str(cell).replace(".", decimal) for cell in row] for row in rows)
    return text.getvalue()


def sparse_rows(count, seed):
    """The label is +1 where the even indices outweigh the odd ones."""
    pick = random.Random(seed)
    lines = []
    for _ in range(count):
        entries = {index: pick.choice([1, 1, 1.25]) for index in pick.sample(range(1, 13), 3)}
        score = sum(value * (-1) ** index for index, value in entries.items())
        lines.append(" ".join(["+1" if score > 0 else "-1", *(f"{index}:{value}" for index, value in entries.items())]))
    return lines


class DataFiles(Case):
    def predict(self, run, path, **options):
        output = self.sspfw("predict", run.folder, path, **options).stdout
        return [row["prediction"] for row in csv.DictReader(io.StringIO(output))]

    def evaluate(self, run, *path):
        return json.loads(self.sspfw("eval", run.folder, *path).stdout)

    def test_a_table_gives_the_same_weights_however_it_was_saved(self):
        header, rows = ["area", "city", "rent"], flats(40, 1)
        files = [table(header, rows).encode(),
                 table(header, rows, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
                 ("Flats;;\r\n;;\r\n" + table(header, rows, ";", ",")).encode("cp1252"),
                 table(header, rows, "\t", ",").encode("utf-16"),
                 gzip.compress(table(header, rows, lineterminator="\r").split("\r", 1)[1].encode())]
        weights = [self.train(config({"plugin": "csv", "train": self.write("flats.csv", content)}, epochs=2)).weights
                   for content in files]
        self.assertEqual(weights, [weights[0]] * len(files))

    def test_a_table_leads_to_predictions_in_its_own_units(self):
        train = self.write("flats.csv", table(["id", "Area", "city", "rent"],
                                              [(f"f{number}", *row) for number, row in enumerate(flats(80, 2))]))
        run = self.train(config({"plugin": "csv", "train": train, "ignore": "id", "test_fraction": 0.25}))
        self.assertIn("60 training rows, 20 test rows, 4 features; regression", run.stderr)
        self.assertLess(self.evaluate(run)["rmse"], 0.01)
        train.unlink()
        run.folder = run.folder.rename(self.folder / "moved")

        new = flats(700, 3)
        piped = table(["CITY", "area"], [(city, area) for area, city, _ in new], ";", ",")
        self.assertClose([float(rent) for rent in self.predict(run, "/dev/stdin", input=piped)],
                         [rent for _, _, rent in new], 1e-4)
        scores = self.evaluate(run, self.write("new.csv", table(["area", "city", "rent"], [*new, (50, "Zürich", "")])))
        self.assertLess(scores["rmse"], 0.01)
        self.assertEqual(scores["skipped"], 1)

    def test_labels_come_back_as_they_were_written(self):
        labels = ["größer, \"sehr\"", "日本", "two\nlines"]
        rows = [(f"kind {number % 3}", labels[number % 3]) for number in range(30)]
        train = self.write("train.csv", table(["kind", "label"], rows))
        self.assertEqual(self.predict(self.train(config({"plugin": "csv", "train": train})), train), labels * 10)

    def test_bad_data_stops_the_run_before_training(self):
        train = self.write("train.csv", "age,y\n30,a\n4O,b\n50,a\n")
        self.refused(config({"plugin": "csv", "train": train}), "train.csv:3: column `age`: `4O` is not a number")
        self.refused(config({"plugin": "csv", "train": train, "target": "why"}), "config2.yaml:", "no column `why`")
        self.refused(config({"plugin": "libsvm", "train": "absent.svm"}), "absent.svm: cannot read it")
        self.refused(config({"plugin": "npz", "train": "."}), "config1.yaml: this is not an .npz archive")

    def test_sparse_rows_train_as_dense_ones_do(self):
        train = self.write("train.svm", "\n".join(sparse_rows(200, 4)))
        lines = sparse_rows(50, 5)
        test = self.write("test.svm.gz", gzip.compress("".join(f"{line} 0:9 4000:9\n" for line in lines).encode()))
        write_tensors(self.folder / "zeros", {"weight": ([2, 13], [0] * 26), "bias": ([2], [0, 0])})
        sparse, dense = (self.train(config({"plugin": "libsvm", "train": train, "test": test, "dense": choice}, lr=1),
                                    "--set", "train.init=zeros") for choice in (False, True))
        self.assertClose(sparse.weights, dense.weights, 1e-4)
        self.assertIn("ignored 100 values of features unseen in training", sparse.stderr)
        train.unlink()
        for run in sparse, dense:
            self.assertEqual(self.predict(run, test), [line.split()[0] for line in lines])
            self.assertEqual(self.evaluate(run)["accuracy"], 1)

    def test_training_data_may_be_a_pipe(self):
        text = "\n".join(sparse_rows(50, 6))
        from_file = self.train(config({"plugin": "libsvm", "train": self.write("train.svm", text)}, epochs=2))
        from_pipe = self.train(config({"plugin": "libsvm", "train": "/dev/stdin"}, epochs=2), input=text)
        self.assertEqual(from_pipe.weights, from_file.weights)

    def test_an_archive_is_predicted_from_a_pipe(self):
        run = self.train(config({"plugin": "npz", "train": SAMPLES / "npz/bool.npz"},
                                {"plugin": "mlp", "hidden": [4]}, epochs=2))
        from_file = self.sspfw("predict", run.folder, SAMPLES / "npz/f4.npz", "--probabilities").stdout
        with subprocess.Popen(["cat", SAMPLES / "npz/f8-deflated.npz"], stdout=subprocess.PIPE) as cat:
            from_pipe = self.sspfw("predict", run.folder, "/dev/stdin", "--probabilities", stdin=cat.stdout).stdout
        self.assertEqual(from_pipe, from_file)
        self.assertEqual(from_file.splitlines()[0], "prediction,probability_False,probability_True")
        self.assertEqual(len(from_file.splitlines()), 5)

    def test_images_are_predicted_and_scored(self):
        labels = [0, 1, 2, 1, 0, 2]
        pixels = bytes(255 * (place == label) for label in labels for place in range(4))
        for split in "train", "t10k":
            self.write(f"idx/{split}-images-idx3-ubyte.gz", gzip.compress(struct.pack(">4I", 0x803, 6, 2, 2) + pixels))
            self.write(f"idx/{split}-labels-idx1-ubyte", struct.pack(">2I", 0x801, 6) + bytes(labels))
        run = self.train(config({"plugin": "idx", "dir": "idx", "mean": 0.25, "std": 0.5}))
        self.assertEqual(self.evaluate(run)["accuracy"], 1)
        images = shutil.move(self.folder / "idx/t10k-images-idx3-ubyte.gz", self.folder / "new.gz")
        shutil.rmtree(self.folder / "idx")
        self.assertEqual(self.predict(run, images), [str(label) for label in labels])

    def peak_kilobytes(self, run, path):
        with subprocess.Popen([SSPFW, "predict", run.folder, path], stdout=subprocess.PIPE) as child:
            lines = sum(1 for _ in child.stdout)
            _, status, usage = os.wait4(child.pid, 0)
        self.assertEqual(status, 0)
        return lines - 1, usage.ru_maxrss

    @unittest.skipIf(SANITIZED, "sanitizers hold on to freed memory")
    def test_prediction_takes_constant_memory(self):
        padding = "#" * 200
        for plugin, header, rows in ("csv", "x,note,y\n", f"1,{padding},a\n2,{padding},b\n"), \
                                    ("libsvm", "", f"1 1:1 {padding}\n0 2:1 {padding}\n"):
            small = self.write("small", header + rows)
            with open(self.folder / "large", "w") as large:
                large.write(header)
                large.writelines(rows for _ in range(150_000))
            run = self.train(config({"plugin": plugin, "train": small}, epochs=1))
            (_, base), (count, peak) = self.peak_kilobytes(run, small), self.peak_kilobytes(run, large.name)
            self.assertEqual(count, 300_000)
            self.assertLess(peak, base + 4000)
