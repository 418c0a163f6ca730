"""What was built against a release, or stored by one, still works. tests/compat has a folder for each."""
import csv
import io
import json
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import SOURCE, Case, Run, read_csv, read_tensors
from served import ServedRun, needs_zeromq

RELEASES = sorted(path.parent for path in SOURCE.glob("tests/compat/*/include"))


def compile_c(headers, source, output, *flags):
    subprocess.run(["cc", "-std=c11", "-O1", "-Wall", "-Werror", f"-I{headers}", *flags, source, "-o", output, "-lm"], check=True)


def declared_in(headers):
    """Yields a C expression for the place and size of each field, and for each constant."""
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in sorted(headers.glob("sspfw/*.h"))), flags=re.S)
    for name, body in re.findall(r"^(?:typedef )?struct (\w+) \{(.*?)^\}", text, re.M | re.S):
        for line in body.split(";")[:-1]:
            for field in re.findall(r"\(\*(\w+)\)", line)[:1] or re.findall(r"(\w+)(?:\[\w+\])?\s*(?:,|$)", line):
                yield from (f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})")
    for body in re.findall(r"^enum \{(.*?)\}", text, re.M | re.S):
        yield from re.findall(r"SSPFW_\w+", body)


def paths_in(value, prefix=""):
    if isinstance(value, list):
        return paths_in(value[0], prefix) if value else set()
    if not isinstance(value, dict):
        return set()
    return {path for key, inner in value.items() for path in {f"{prefix}.{key}", *paths_in(inner, f"{prefix}.{key}")}}


class Releases(Case):
    @classmethod
    def setUpClass(cls):
        assert RELEASES, "tests/compat has no release"
        scratch = tempfile.TemporaryDirectory(prefix="sspfw-test-")
        cls.addClassCleanup(scratch.cleanup)
        cls.built = {}
        for release in RELEASES:
            for kind, headers in ("binary", release / "include"), ("source", SOURCE / "include"):
                folder = Path(scratch.name, release.name, kind)
                folder.mkdir(parents=True)
                for source in release.glob("plugins/*.c"):
                    compile_c(headers, source, folder / f"{source.stem}.so", "-shared", "-fPIC")
                cls.built[release, kind] = {"SSPFW_PLUGIN_PATH": str(folder)}

    def stored_runs(self):
        """Yields (stored run, copy) for each stored run. The copy is in the scratch folder, with its inputs."""
        for release in RELEASES:
            stored_folders = sorted(release.glob("stored/*"))
            self.assertTrue(stored_folders)
            for stored in stored_folders:
                shutil.rmtree(self.folder)
                (self.folder / "run").mkdir(parents=True)
                for path in release.glob("inputs/*"):
                    shutil.copyfile(path, self.folder / path.name)
                for path in stored.iterdir():
                    shutil.copyfile(path, self.folder / "run" / path.name)
                self.env, self.expected = self.built[release, "binary"], release / "expected" / stored.name
                yield Run(stored), Run(self.folder / "run")

    def weight_files(self, folder):
        paths = [path for path in folder.glob("*.safetensors") if not path.name.startswith("checkpoint")]
        self.assertTrue(paths, f"{folder} has no weights")
        return paths

    def assertCloseWeights(self, folder, expected_folder):
        for path in self.weight_files(expected_folder):
            actual, expected = read_tensors(folder / path.name)[0], read_tensors(path)[0]
            self.assertEqual(actual.keys(), expected.keys())
            for name, (shape, values) in expected.items():
                self.assertEqual(actual[name][0], shape)
                self.assertClose(actual[name][1], values, 1e-3)

    def test_no_field_has_moved_and_no_constant_changed(self):
        for release in RELEASES:
            expressions = list(declared_in(release / "include"))
            self.assertIn("offsetof(sspfw_host, parallel)", expressions)
            lines = [f"#include <sspfw/{path.name}>" for path in release.glob("include/sspfw/*.h")]
            lines += ["#include <stdio.h>", "int main(void) {", *(f'printf("{expression} %ld\\n", (long)({expression}));' for expression in expressions), "}"]
            printed = []
            for headers in release / "include", SOURCE / "include":
                compile_c(headers, self.write("layout.c", "\n".join(lines)), self.folder / "layout")
                printed.append(subprocess.check_output(self.folder / "layout", text=True).splitlines())
            self.assertEqual(*printed)

    def test_old_plugins_of_every_kind_learn_as_built_and_rebuilt(self):
        one_of_each_kind = {"dataset": "old_dataset", "model": "old_model", "policy": "old_policy", "optimizer": "old_optimizer",
                "workers": 3, "train": {"steps": 9000}}
        sine = {"model": {"plugin": "mlp", "inputs": 1, "outputs": 1, "activation": "tanh", "hidden": 16},
                "optimizer": {"plugin": "adam", "lr": 0.01}, "roles": {"learner": {"count": 2, "worker": "old_worker"}},
                "train": {"steps": 3000}}
        for key, env in self.built.items():
            for config in one_of_each_kind, sine:
                with self.subTest(key):
                    metrics = self.train({**config, "executor": "sim", "eval": {"every": 30}}, env=env).metrics
                    self.assertLess(float(metrics[-1]["train_loss"]), float(metrics[0]["train_loss"]) / 2)

    def test_stored_weights_predict_as_they_did(self):
        for stored, run in self.stored_runs():
            if not (self.expected / "predictions.csv").exists():
                continue
            rows = "train.svm" if stored.folder.name == "sparse" else "train.csv"
            output = self.sspfw("predict", run.folder, rows, "--probabilities", env=self.env).stdout
            actual, expected = list(csv.DictReader(io.StringIO(output))), read_csv(self.expected / "predictions.csv")
            self.assertEqual([row.pop("prediction") for row in actual], [row.pop("prediction") for row in expected])
            self.assertClose([float(a[key]) for a, b in zip(actual, expected) for key in b],
                             [float(value) for row in expected for value in row.values()], 1e-4)

    def test_a_stored_checkpoint_serves_as_weights_or_says_what_it_needs(self):
        for stored, run in self.stored_runs():
            if stored.folder != RELEASES[0] / "stored/bundled":
                continue
            predict = "predict", run.folder / "checkpoint.safetensors", "train.csv"
            self.sspfw(*predict)
            (run.folder / "model.safetensors").unlink()
            self.assertIn("resume that run", self.sspfw(*predict, status=2).stderr)
            self.assertIn("by position", self.sspfw("check", "bundled.yaml", "--set", f"train.init={predict[1]}").stderr)
            self.sspfw("run", "bundled.yaml", "--out", run.folder, "--resume", "--set", f"train.steps={stored.summary['steps'] + 1}")
            (run.folder / "model.safetensors").unlink()
            self.sspfw(*predict)

    def test_stored_checkpoints_resume_and_no_output_field_is_lost(self):
        for stored, run in self.stored_runs():
            with self.subTest(stored.folder.name):
                steps = stored.summary["steps"] + 100
                result = self.sspfw("run", f"{stored.folder.name}.yaml", "--out", run.folder, "--resume",
                                  "--set", f"train.steps={steps}", env=self.env)
                self.assertIn(f"after {steps - 100} steps", result.stderr)
                self.assertEqual(run.summary["status"], "completed")
                self.assertCloseWeights(run.folder, self.expected)
                self.assertEqual(run.trace, stored.trace)
                self.assertEqual(run.metrics[0], stored.metrics[0])
                self.assertEqual({line.count(",") for line in (run.folder / "metrics.csv").read_text().splitlines()}, {len(stored.metrics[0]) - 1})
                self.assertLessEqual(paths_in(stored.summary), paths_in(run.summary))

    @needs_zeromq
    def test_a_stored_server_keeps_its_keys(self):
        for stored, run in self.stored_runs():
            if not (stored.folder / "join.key").exists():
                continue
            with socket.create_server(("127.0.0.1", 0)) as free:
                address = f"127.0.0.1:{free.getsockname()[1]}"
            old_key = self.write("old.key", re.sub(r"127.0.0.1:\d+", address, (stored.folder / "join.key").read_text()))
            budget = "--set", f"train.steps={stored.summary['steps'] + 100}"
            with ServedRun(run.folder, json.loads((self.folder / "served.yaml").read_text())) as served:
                served.key = old_key
                served.serve("--resume", "--listen", address, *budget)
                served.work(*budget).end()
                self.assertEqual(served.finish().summary["processes"]["joined"], 3)
            self.assertCloseWeights(run.folder, self.expected)

    def test_stored_folders_make_reports(self):
        for stored, run in self.stored_runs():
            with self.subTest(stored.folder.name):
                self.sspfw("report", run.folder)
                self.assertIn("<svg", (run.folder / "report.html").read_text())

    def test_stored_logs_and_configs_replay_to_the_same_weights(self):
        """The reference kernels round differently, as those of another CPU may."""
        for kernels in "auto", "reference":
            for stored, run in self.stored_runs():
                with self.subTest(stored.folder.name, kernels=kernels):
                    config = run.folder / "config.yaml"
                    text = config.read_text().replace("kernels: auto", f"kernels: {kernels}")
                    config.write_text(re.sub(r"/[\w/-]+/(?=train\.)", f"{self.folder}/", text))
                    self.assertReplaysClosely(run, stored)

    def assertReplaysClosely(self, run, stored):
        replayed = Run(self.folder / "replayed")
        result = self.sspfw("replay", run.folder, "--out", replayed.folder, env=self.env, status=None)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        self.assertCloseWeights(replayed.folder, stored.folder)
        identical = all(read_tensors(replayed.folder / path.name)[0] == read_tensors(path)[0]
                        for path in self.weight_files(stored.folder))
        self.assertEqual(result.returncode, 0 if identical else 1, result.stderr)
        self.assertIn("weights are identical" if identical else "replayed weights differ", result.stderr)
        self.assertEqual(replayed.summary["steps"], stored.summary["steps"])
        for table, old in (replayed.trace, stored.trace), (replayed.metrics, stored.metrics):
            self.assertEqual(list(table[0])[:len(old[0])], list(old[0]))
            self.assertEqual([row["version"] for row in table], [row["version"] for row in old])
