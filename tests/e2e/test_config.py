"""Configs through the real program: mistakes are located before any training, and ordinary YAML works."""
import resource

from harness import SANITIZED, Case

CONFIG = """\
workers: 1
dataset: {plugin: synthetic, rows: 40, features: 3}
model: linear
train: {steps: 5}
policy:
  plugin: ssp
  staleness: 3
optimizer:
  plugin: sgd
  lr: 1e-3
"""


def limit_processor_time():
    resource.setrlimit(resource.RLIMIT_CPU, (20 if SANITIZED else 3,) * 2)


class Mistakes(Case):
    def refused_edit(self, old, new, *fragments):
        self.assertIn(old, CONFIG)
        self.refused(CONFIG.replace(old, new), *fragments)

    def test_unknown_keys(self):
        self.refused_edit("staleness", "stalenes",
                          ".yaml:7:3: policy `ssp` has no option `stalenes`; did you mean `staleness`?")
        self.refused_edit("workers", "wrokers", ".yaml:1:1: ", "did you mean `workers`?")
        self.refused_edit("steps: 5", "steps: 5, batch: 4", ".yaml:4:19: ", "did you mean `batch_size`?")

    def test_unknown_names(self):
        self.refused_edit("linear", "liner", ".yaml:3:8: ", "`linear`")
        self.refused(CONFIG + "schedule: cosin\n", ".yaml:11:11: ", "did you mean `cosine`?")

    def test_duplicate_key(self):
        self.refused(CONFIG + "  lr: 0.1\n", ".yaml:11:3: duplicate key `lr`", "line 10")

    def test_wrong_types(self):
        self.refused_edit("workers: 1", "workers: 1.5", ".yaml:1:10: `workers` must be a whole number")
        self.refused_edit("1e-3", '"1e-3"', ".yaml:10:7: `optimizer.lr` must be a number", "drop the quotes")
        self.refused_edit("1e-3", "0,001", ".yaml:10:7: ", "`0.001`")

    def test_out_of_range(self):
        self.refused_edit("workers: 1", "workers: 0", ".yaml:1:10: `workers` must be", "not `0`")
        self.refused_edit("staleness: 3", "staleness: -1", ".yaml:7:14: `policy.staleness` must be")

    def test_missing_section(self):
        self.refused_edit("model: linear\n", "", ".yaml:1:1: ", "`model`")

    def test_broken_files(self):
        self.refused_edit("  lr", "\tlr", ".yaml:10:1: ", "tab")
        self.refused("", "empty")
        self.assertIn("absent.yaml", self.sspfw("check", "absent.yaml", status=2).stderr)

    def test_a_bad_assignment_is_named(self):
        run = self.train(CONFIG, "--set", "optimizer.rl=0.1", status=2)
        self.assertIn("--set optimizer.rl=0.1: optimizer `sgd` has no option `rl`; did you mean `lr`?", run.stderr)

    def test_limits_are_met_at_once(self):
        alias_bomb = ".0: &a0 ha\n" + "".join(f".{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
        for text, reason in [(CONFIG + "#" * 2 ** 20, "larger than the limit"),
                             (CONFIG + "name: " + "[" * 1_000_000, "nested deeper than the limit of 64"),
                             (alias_bomb + CONFIG, "aliases"),
                             (CONFIG + "name: &n [*n]", "its own anchor"),
                             ("".join(f"k{n}: 1\n" for n in range(100_000)), "no option `k0`")]:
            with self.subTest(reason):
                self.assertIn(reason, self.train(text, status=2, preexec_fn=limit_processor_time).stderr)


class OrdinaryYaml(Case):
    def checked(self, content):
        return self.sspfw("check", self.write("config.yaml", content)).stdout.partition("# memory of ")[0]

    def test_an_exponent_makes_a_number(self):
        self.assertEqual(float(self.train(CONFIG).metrics[-1]["lr"]), 0.001)

    def test_all_spellings_mean_the_same(self):
        plain = self.checked(CONFIG)
        self.assertIn("  lr: 0.001\n", plain)
        merged = ("x-base: &base {plugin: sgd, lr: 5}\n.one: &one 1\n" +
                  CONFIG.replace("plugin: sgd", "<<: *base").replace("workers: 1", "workers: *one"))
        windows = CONFIG.replace("\n", "\r\n")
        for content in merged, windows.encode("utf-8-sig"), windows.encode("utf-16"), f"---\n{CONFIG}...\n":
            with self.subTest(content):
                self.assertEqual(self.checked(content), plain)

    def test_the_saved_config_repeats_the_run(self):
        first = self.train(CONFIG, "--set", "optimizer.lr=0.02", "--set", "name='no: #1, é'", "--set", "seed=7")
        saved = (first.folder / "config.yaml").read_text(encoding="utf-8")
        second = self.train(saved)
        self.assertEqual(second.summary["name"], "no: #1, é")
        self.assertEqual(second.weights, first.weights)
        self.assertNotEqual(self.train(CONFIG).weights, first.weights)
        self.assertEqual((second.folder / "config.yaml").read_text(encoding="utf-8"), saved)

    def test_paths_start_from_the_config(self):
        data = self.write("project/data.csv", "x,y\n" + "".join(f"{n},{n * 0.5}\n" for n in range(20)))
        self.write("project/config.yaml", "dataset: {plugin: csv, train: data.csv}\nmodel: linear\ntrain: {steps: 1}")
        self.assertIn(str(data), self.sspfw("check", "project/config.yaml").stdout)
