"""Reading first weights from a safetensors file, valid or damaged."""
import json
import math
import struct

from harness import read_tensors
from problems import START, Training


def entry(shape, first, end, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [first, end]}


def file_of(body=struct.pack("<4f", *START), **changes):
    header = {"weight": entry([1, 3], 0, 12), "bias": entry([1], 12, 16), **changes}
    text = json.dumps({name: value for name, value in header.items() if value is not None}).encode()
    return struct.pack("<Q", len(text)) + text + body


class Weights(Training):
    def config(self, content):
        return self.regression(optimizer={"plugin": "sgd", "lr": 0}, train={"init": self.write("first.bin", content)})

    def test_every_floating_point_type(self):
        values = [-1.5, 3 * 2**-24, 49152, 0.15625]  # the second is subnormal in F16
        for dtype, body in [("F32", struct.pack("<4f", *values)), ("F64", struct.pack("<4d", *values)),
                            ("F16", struct.pack("<4e", *values)),
                            ("BF16", b"".join(struct.pack("<f", value)[2:] for value in values))]:
            width = len(body) // 4
            content = file_of(body, weight=entry([1, 3], 0, 3 * width, dtype),
                              bias=entry([1], 3 * width, 4 * width, dtype))
            self.assertEqual(self.train(self.config(content)).weights, values, dtype)

    def test_a_run_goes_on_from_the_weights_of_another(self):
        half = self.train(self.regression(workers=1, train={"epochs": 2}))
        rest = self.train(self.regression(workers=1, train={"epochs": 2, "init": half.folder / "model.safetensors"}))
        self.assertEqual(rest.weights, self.train(self.regression(workers=1)).weights)
        self.assertEqual(read_tensors(rest.folder / "model.safetensors")[1]["version"], "14")

    def test_the_weights_of_another_model(self):
        for content, problem in [
            (file_of(weight=entry([3, 1], 0, 12)), "`weight` has shape [3, 1], and the model needs [1, 3]"),
            (file_of(bias=None), "has no tensor `bias`"),
            (file_of(extra=entry([1], 12, 16)), "has a tensor `extra`, which the model lacks"),
            (file_of(bias=entry([1], 12, 16, "I32")), "has type I32"),
            (file_of(struct.pack("<4f", 1, math.nan, 1, 1)), "`weight` holds a NaN"),
            (file_of(bytes(12) + struct.pack("<d", 1e300), bias=entry([1], 12, 20, "F64")),
             "`bias` holds a NaN or an infinity"),
        ]:
            self.refused(self.config(content), "first.bin", problem)

    def test_damaged_files(self):
        valid = file_of()
        for content, problem in [
            (b"", "not a safetensors file"),
            (valid[:5], "not a safetensors file"),
            (valid[:30], "cut short"),
            (valid[:-1], "cut short"),
            (b"PK\3\4" + b"\1" * 60, "safetensors.torch.save_file"),
            (struct.pack("<Q", 2**63) + valid[8:], "not a safetensors file"),
            (struct.pack("<Q", 99_000_000) + valid[8:], "cut short"),
            (valid.replace(b"{", b"[", 1), "header is damaged"),
            (file_of(bias=entry([1], 16, 12)), "`bias` is damaged"),
            (file_of(bias=entry([1], -4, 0)), "`bias` is damaged"),
            (file_of(bias=entry([1] * 9, 12, 16)), "`bias` is damaged"),
            (file_of(bias=entry([1], 12, 2**62)), "cut short"),
            (file_of(bias=entry([2], 12, 16)), "does not match its size"),
            (file_of(bias=entry([2**62 + 1], 12, 16)), "does not match its size"),
            (file_of(bias=entry([2**32, 2**32], 12, 12)), "does not match its size"),
        ]:
            with self.subTest(content=content):
                self.refused(self.config(content), "first.bin", problem)

    def test_what_is_no_file(self):
        self.refused(self.regression(train={"init": "absent.safetensors"}), "absent.safetensors", "No such file")
        self.refused(self.regression(train={"init": "."}), "not a plain file")
        earlier = self.train(self.regression()).folder
        self.refused(self.regression(train={"init": str(earlier)}), f"name its weights, {earlier}/model.safetensors")
