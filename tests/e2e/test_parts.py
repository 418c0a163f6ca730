"""`libsvm`, `npz`, `text` and `tokens` from many files, and row weights in LIBSVM lines."""
import gzip
import io
import json
import os
import random
import struct
import zipfile

from harness import Case


def npz(**arrays):
    """An archive of float64 arrays, each given as a list of numbers or of rows."""
    raw = io.BytesIO()
    with zipfile.ZipFile(raw, "w") as archive:
        for name, rows in arrays.items():
            flat = not isinstance(rows[0], list)
            shape, values = ((len(rows),), rows) if flat else ((len(rows), len(rows[0])), sum(rows, []))
            header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}, }}\n".encode()
            archive.writestr(f"{name}.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header
                             + struct.pack(f"<{len(values)}d", *values))
    return raw.getvalue()


def config(dataset, model="linear", lr=0.1, **train):
    return {"workers": 1, "dataset": dataset, "model": model, "optimizer": {"plugin": "sgd", "lr": lr},
            "train": {"epochs": 2, "batch_size": 4, **train}}


class Parts(Case):
    def assertPartsTrainAsOneFile(self, dataset, items, encode, model="linear", **split):
        """Cuts the items into parts of 1, 19 and the rest, of which the second is compressed."""
        self.write("whole", encode(items))
        self.write("parts/_SUCCESS", "done")
        self.write("parts/part-0", encode(items[:1]))
        self.write("parts/part-1.gz", gzip.compress(encode(items[1:20])))
        self.write("parts/part-2", encode(items[20:]))
        expected = self.train(config({**dataset, "train": "whole", "test": "whole"}, model))
        actual = self.train(config({**dataset, "train": "parts", "test": ["parts/part-0", "parts/part-[12]*"]}, model))
        self.assertIn("part-0 is in both `train` and `test`", actual.stderr)
        self.assertNotIn("is in both", expected.stderr)
        self.assertEqual((actual.weights, actual.summary["test"]), (expected.weights, expected.summary["test"]))
        self.assertEqual(json.loads(self.sspfw("eval", actual.folder).stdout), {**expected.summary["test"], "skipped": 0})
        held_out = {**dataset, "test_fraction": 0.3, **split}
        self.assertEqual(self.train(config({**held_out, "train": "parts/*"}, model)).weights,
                         self.train(config({**held_out, "train": "whole"}, model)).weights)

    def refused_part(self, dataset, content, *fragments, model="linear"):
        self.write("parts/part-3", content)
        self.refused(config({**dataset, "train": "parts"}, model), *fragments)

    def test_libsvm(self):
        """Classes and features first occur in later parts, and no part ends with a line feed."""
        rng = random.Random(1)
        lines = [f"{rng.randrange(1 + row // 15)}:{rng.random():.2f} {row // 2}:1 {row + 1}:0.5" for row in range(45)]
        dataset = {"plugin": "libsvm"}
        self.assertPartsTrainAsOneFile(dataset, lines, lambda part: "\n".join(part).encode(), stratify=True)
        self.refused_part(dataset, "1:1 2:1\n1:1 x\n", "part-3:2: `x` is not `index:value`")
        self.refused_part(dataset, "\n1 2:1\n", "part-3:2: `1` has no weight")

    def test_npz(self):
        rng = random.Random(2)
        rows = [([rng.random(), rng.random()], rng.randrange(1 + row // 15)) for row in range(45)]
        dataset = {"plugin": "npz"}
        self.assertPartsTrainAsOneFile(dataset, rows, lambda part: npz(x=[x for x, _ in part], y=[y for _, y in part]),
                                       stratify=True)
        self.refused_part(dataset, npz(x=[[1, 2, 3]], y=[0]), "part-3: a row of `x` has 3 values, but in ", "part-0 it had 2")
        self.refused_part(dataset, npz(x=[[1, 2]], y=[[0, 1]]), "part-3: a row of `y` has 2 values")
        os.mkfifo(self.folder / "pipe")
        self.refused(config({**dataset, "train": ["whole", "pipe"]}), "pipe: one of several archives cannot be a pipe")

    GPT = {"plugin": "gpt", "layers": 1, "width": 8, "heads": 1}

    def test_text(self):
        dataset, text = {"plugin": "text", "context": 6}, "Zürich lies on a lake,\nand Genève on another.\n" * 2
        self.assertPartsTrainAsOneFile(dataset, text, lambda part: part.replace("\n", "\r\n").encode("utf-8-sig"), self.GPT)
        self.refused_part(dataset, b"fine\nZ\xfcrich", "part-3:2: this line is not UTF-8", model=self.GPT)
        self.refused_part(dataset, "fine".encode("utf-16"), "part-3: this is UTF-16", model=self.GPT)

    def test_tokens(self):
        rng = random.Random(3)
        dataset, tokens = {"plugin": "tokens", "context": 6, "stride": 1, "vocabulary": 9}, [rng.randrange(9) for _ in range(50)]
        self.assertPartsTrainAsOneFile(dataset, tokens, lambda part: struct.pack(f"<{len(part)}H", *part), self.GPT)
        self.refused_part(dataset, b"\1\0\1", "part-3: its 3 bytes are no whole number", model=self.GPT)
        self.write("parts/part-3", b"\1\0\x09\0")
        self.assertIn("part-3: the token at byte 2 is 9",
                      self.train(config({**dataset, "train": "parts"}, self.GPT), status=None).stderr)


class RowWeights(Case):
    def test_a_weighted_mean_is_learnt_scored_and_predicted(self):
        """Feature 1 has the targets 0.5 and 4.5 with weights 3 and 1, and feature 2 has 2.5, and 9.5 with weight 0."""
        train = self.write("train.svm", "0.5:3 1:1\n4.5:1 1:1\n2.5:4 2:1\n9.5:0 2:1\n")
        run = self.train(config({"plugin": "libsvm", "train": train}, {"plugin": "linear", "bias": False}, 0.3, epochs=40))
        self.assertIn("read as `label:weight`", run.stderr)
        self.assertClose(run.weights, [0, 1.5, 2.5])
        self.assertClose([json.loads(self.sspfw("eval", run.folder, train).stdout)["loss"]], [(3 * 1 + 1 * 9) / 8])
        result = self.sspfw("predict", run.folder, self.write("new.svm", "0 1:1\n1:7 2:1\n2:-1 2:2\n"))
        self.assertClose([float(line) for line in result.stdout.split()[1:]], [1.5, 2.5, 5])
        self.assertIn("new.svm:2: the first word is read as `label:weight`", result.stderr)
        self.assertIn("new.svm:2: `1:7` starts the line", self.sspfw("eval", run.folder, "new.svm", status=2).stderr)
