"""What end-to-end tests share: a scratch folder, the real program, and readers for what it writes.

To run one file: SSPFW_BUILD=build python3 -m unittest discover -s tests/e2e -p test_config.py
"""
import csv
import functools
import json
import os
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SSPFW_BUILD", SOURCE / "build")).resolve()
SSPFW = BUILD / "sspfw"
TEST_PLUGINS = BUILD / "tests/plugins"
FASHION = Path("/usr/share/datasets/fashion-mnist")

# CI sets SSPFW_SANITIZED to `address` or `thread` for a build with that sanitizer. Such a build is slow, and cannot
# run under a memory limit.
SANITIZER = os.environ.get("SSPFW_SANITIZED")
SANITIZED = bool(SANITIZER)

simulated_only = unittest.skipIf(SANITIZER == "thread", "the simulator trains on one thread")


@functools.cache
def torch_python():
    """Returns a Python that has PyTorch: the one that SSPFW_TORCH_PYTHON names, or else Debian's. Skips if there is none."""
    python = shutil.which(os.path.expanduser(os.environ.get("SSPFW_TORCH_PYTHON", "/usr/bin/python3")))
    probe = "import importlib.util as u; raise SystemExit(not u.find_spec('torch'))"
    if not python or subprocess.run([python, "-I", "-c", probe]).returncode != 0:
        raise unittest.SkipTest("needs Debian's python3-torch, or a Python with PyTorch in SSPFW_TORCH_PYTHON")
    return python


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_tensors(path):
    """Returns ({name: (shape, values)}, metadata) from a float32 safetensors file."""
    raw = Path(path).read_bytes()
    size, = struct.unpack_from("<Q", raw)
    header = json.loads(raw[8:8 + size])
    metadata = header.pop("__metadata__", {})
    tensors = {}
    for name, entry in header.items():
        start, end = entry["data_offsets"]
        tensors[name] = entry["shape"], list(struct.unpack_from(f"<{(end - start) // 4}f", raw, 8 + size + start))
    return tensors, metadata


def write_tensors(path, tensors):
    """Writes {name: (shape, values)} as float32 safetensors."""
    header, body = {}, b""
    for name, (shape, values) in tensors.items():
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [len(body), len(body) + 4 * len(values)]}
        body += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + body)


class Run:
    """A finished run's folder."""

    def __init__(self, folder, stderr=""):
        self.folder, self.stderr = folder, stderr

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def metrics(self):
        return read_csv(self.folder / "metrics.csv")

    @property
    def metrics_from_step_0(self):
        return read_csv(self.folder / "metrics.initial.csv") + self.metrics

    @property
    def trace(self):
        return read_csv(self.folder / "trace.csv")

    @property
    def tensors(self):
        return read_tensors(self.folder / "model.safetensors")[0]

    @property
    def weights(self):
        return [value for _, values in self.tensors.values() for value in values]


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="sspfw-test-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()
        self.runs = 0

    def write(self, name, content):
        """Writes text, bytes, or a dict as JSON (which is YAML) to the scratch folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            content = json.dumps(content, indent=1, ensure_ascii=False, default=str)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def sspfw(self, *arguments, status=0, env=None, **options):
        """Runs the program in the scratch folder, and requires that exit status unless it is None."""
        result = subprocess.run([SSPFW, *map(str, arguments)], cwd=self.folder, capture_output=True,
                              encoding="utf-8", errors="replace", timeout=600,
                              env={**os.environ, "SSPFW_PLUGIN_PATH": str(TEST_PLUGINS), **(env or {})}, **options)
        self.assertNoSanitizerReport(result.stderr)
        if status is not None:
            self.assertEqual(result.returncode, status, result.stderr)
        return result

    def train(self, config, *arguments, **options):
        self.runs += 1
        out = self.folder / f"run{self.runs}"
        result = self.sspfw("run", self.write(f"config{self.runs}.yaml", config), "--out", out, *arguments, **options)
        return Run(out, result.stderr)

    def refused(self, config, *fragments):
        """Requires exit status 2 before any training, with each fragment in the message."""
        run = self.train(config, status=2)
        for fragment in fragments:
            self.assertIn(fragment, run.stderr)
        self.assertFalse(run.folder.exists())
        return run.stderr

    def assertNoSanitizerReport(self, messages):
        if "Sanitizer" in messages or "runtime error:" in messages:
            self.fail(f"a sanitizer reports:\n{messages}")

    def assertClose(self, actual, expected, tolerance=1e-5):
        self.assertEqual(len(actual), len(expected))
        self.assertTrue(expected, "there are no values to compare")
        for index, (value, target) in enumerate(zip(actual, expected)):
            self.assertLessEqual(abs(value - target), tolerance * max(1, abs(target)), f"at {index}: {value} is not {target}")
