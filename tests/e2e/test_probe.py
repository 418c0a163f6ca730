"""`sspfw plugin check` finds each mistake of the plugins in tests/plugins/flawed, and none in correct ones."""
import itertools
import os
import re
import shutil
import signal
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import SANITIZED, SOURCE, SSPFW, TEST_PLUGINS
from images import write_images
from problems import FEDERATED, POLICIES, linear_rows
from roles import Roles, server

DATA = SOURCE / "tests/data"


def flawed(kind, flaw, **options):
    return {"plugin": str(TEST_PLUGINS / f"flawed/{kind}.so"), "flaw": flaw, **options}


def some(cases):
    """All of them, or under a sanitizer every fourth."""
    return list(cases)[::4 if SANITIZED else 1]


class Probe(Roles):
    def small(self, **changes):
        return {"workers": 2, "dataset": {"plugin": "synthetic", "rows": 200, "features": 3}, "model": "linear",
                "policy": "dasgd", "train": {"batch_size": 24, "epochs": 1}, **changes}

    def transformer(self, flaw, **options):
        return self.small(model=flawed("transformer", flaw, **options), dataset={"plugin": "synthetic", "features": 4})

    def with_worker(self, section):
        return {"servers": {"model": server()}, "train": {"steps": 300},
                "roles": {"pusher": {"count": 2, "worker": section}}}

    def check(self, config, *arguments, status=0):
        path = self.write("config.yaml", config) if isinstance(config, dict) else config
        before = set(self.folder.rglob("*"))
        done = self.sspfw("plugin", "check", path, *arguments, status=status)
        self.assertEqual(set(self.folder.rglob("*")), before)
        return done

    def assertPasses(self, config, *arguments):
        done = self.check(config, *arguments)
        self.assertEqual({line.split()[0] for line in done.stdout.splitlines()}, {"ok"}, done.stdout)
        self.assertNotIn("67 weights", done.stderr)
        return done.stdout

    def fault(self, config):
        """The one line with a fault."""
        done = self.check(config, status=1)
        faults = [line for line in done.stdout.splitlines() if line.startswith("FAULT")]
        self.assertEqual(len(faults), 1, done.stdout)
        self.assertRegex(done.stderr, r"error: 1 of \d+ checks found a fault")
        return faults[0]

    def assertFinds(self, kind, patterns, config=None, **options):
        config = config or (lambda section: self.small(**{kind: section}))
        self.assertPasses(config(flawed(kind, "none", **options)))
        for flaw, pattern in some(patterns.items()):
            with self.subTest(flaw):
                self.assertRegex(self.fault(config(flawed(kind, flaw, **options))), f"{kind} `{kind}.so`.*{pattern}")


class Mistakes(Probe):
    def test_in_gradients(self):
        self.assertFinds("model", {
            "sign": r"gradients: for `bias\[\d\]`.* the sign is wrong",
            "factor": r"gradients: for `out\[\d\]`.* a factor of 2",
            "term": r"gradients: for `(bias|weight)\[.* look for a term",
            "one_element": r"gradients: for `weight\[2, 1\]`",
            "mean_of_max_rows": r"gradients: for `out\[\d\]`.* on a batch of 4;",
            "table_left_out": r"gradients: for `table\[\d+\]` `backward` gives 0,",
            "table_assigned": r"gradients: for `table\[\d+\]`"})

    def test_in_a_gradient_that_is_far_smaller_than_the_others(self):
        for fused, init in some(itertools.product((False, True), (0.02, 1e-4))):
            with self.subTest(fused=fused, init=init):
                name = r"`qkv(\[[0-7], \d\])?`" if fused else r"`query(\[\d, \d\])?`"
                self.assertRegex(self.fault(self.transformer("zero_query", fused=fused, init=init)),
                                 f"gradients: for {name}.* `backward` gives 0,.* leaves it out")
                self.assertRegex(self.fault(self.transformer("unscaled_query", fused=fused, init=init)),
                                 f"gradients: for {name}")
                self.assertIn("weights; the loss does not depend on `key_bias`)",
                              self.assertPasses(self.transformer("none", fused=fused, init=init)))

    def test_in_any_tensor_of_a_model_too_large_for_single_elements(self):
        for flaw, fused, pattern in (("zero_query", False, "`query`, along .* leaves it out"),
                                     ("zero_query", True, "`qkv`, along"),
                                     ("unscaled_query", False, "`query`, along its gradient's signs"),
                                     ("unscaled_query", True, "`qkv`, along")):
            with self.subTest(flaw=flaw, fused=fused):
                self.assertRegex(self.fault({**self.transformer(flaw, fused=fused, scratch=2 ** 22),
                                             "train": {"batch_size": 4, "epochs": 1}}), pattern)

    def test_a_loss_too_rough_to_measure_is_inconclusive(self):
        found = self.check(self.small(model=flawed("model", "rough"))).stdout
        self.assertRegex(found, "\ninconclusive model `model.so`: gradients: for `bias`, the loss is too rough")
        self.assertNotRegex(found, "ok .*gradients")

    def test_a_call_that_never_returns(self):
        def last_line(case):
            kind, call = case
            section = flawed(kind, f"endless_{call}")
            config = self.with_worker(section) if kind == "worker" else self.small(**{kind: section})
            done = self.sspfw("plugin", "check", self.write(f"{kind}-{call}.yaml", config), "--timeout", limit, status=1)
            self.assertIn("ran out of time", done.stderr)
            return done.stdout.splitlines()[-1]

        limit = 5 if SANITIZED else 2
        cases = some([("model", "backward"), ("model", "create"), ("dataset", "read"), ("dataset", "create"),
                      ("optimizer", "update"), ("policy", "turn"), ("worker", "step")])
        with ThreadPoolExecutor(3) as pool:
            for (kind, _), line in zip(cases, pool.map(last_line, cases)):
                self.assertRegex(line, f"FAULT   {kind} `{kind}.so`: time limit: .* after {limit} s.*, in `\\w+.*--timeout")

    def test_both_values_of_a_gradient_are_given(self):
        line = self.fault(self.small(model=flawed("model", "one_element")))
        claimed, measured = map(float, re.findall(r"gives? ([-+.e\d]+),", line))
        self.assertAlmostEqual(claimed / measured, 1.2, delta=0.02)

    def test_in_a_models_use_of_memory(self):
        self.assertFinds("model", {
            "past_output": "`forward` writes up to 4 bytes past the end of pass->output",
            "before_output": "8 bytes before the start of pass->output",
            "past_buffers": "past the end of pass->buffers",
            "past_gradient": "`backward` writes up to 4 bytes past the end of pass->gradient",
            "small_scratch": "past the end of memory from host->allocate",
            "gap": "float 3 of pass->gradient, which is in no tensor",
            "writes_weights": "`forward` changes the weights",
            "writes_batch": "`forward` changes the batch",
            "output_unwritten": r"pass->output\[0, 0\] is left unwritten",
            "output_added": r"pass->output\[0, 0\] depends on what it held before",
            "gradient_unwritten": r"`out\[2\]` is left unwritten",
            "gradient_added": r"`bias\[0\]` depends on what it held before",
            "forward_max_rows": r"short batches: it writes pass->output\[23, 0\]"})

    def test_in_what_a_models_results_depend_on(self):
        self.assertFinds("model", {
            "counts_calls": "in a second, identical call",
            "carries_over": "after another batch",
            "global": "in a second instance",
            "not_finite": r"pass->output\[1, 0\] is inf",
            "evaluation_changes": r"evaluation: the buffer `seen\[0\]` goes from 0 to 1",
            "always_drops": "evaluation: .* with another pass->random",
            "touch_misses": r"sparse rows: the gradient of `table\[\d+\]`.* not marked",
            "reads_unmarked": "sparse rows: .* in the unmarked rows"})

    def test_in_a_policy(self):
        self.assertFinds("policy", {
            "never_answers": "random orders: with 2 workers: deadlock at version 2.* when all wait",
            "ignores_idlers": "departures: .*deadlock.* after 1 left",
            "ignores_departures": "departures: .*deadlock.* after 1 left",
            "ignores_invalid": "invalid pushes: .*deadlock",
            "overruns": "server half writes up to 4 bytes past the end",
            "global": "repeatable: ",
            "unkept": "checkpoints: .*state is lost",
            "worker_unkept": "checkpoints: .*state is lost",
            "judges_values": "parts of the weights: .* another verdict",
            "needs_weights": "parts of the weights: .* a rank with 0 of",
            "norm": "parts of the weights: .* a weight ends as",
            "not_per_weight": "`momentum` differs between ranks"})
        for policy, pattern in [("shared_global", "separate halves: .* global is not here"),
                                ({"plugin": "faulty_policy", "act": "hold", "from": 40}, "deadlock.* worker 1 "),
                                ({"plugin": "faulty_policy", "act": "fail"}, "the policy gave up"),
                                ({"plugin": "faulty_policy", "act": "poison"}, "no longer finite")]:
            self.assertRegex(self.fault(self.small(policy=policy)), pattern)

    def test_in_a_policy_that_chooses(self):
        for flaw, pattern in [("counts_pushes", "churn: .*deadlock.* gone offline"),
                              ("timer_ignores_busy", "it dismissed worker .*, which was not waiting"),
                              ("starts_twice", "it started worker 0, which was not idle")]:
            with self.subTest(flaw):
                self.assertRegex(self.fault(self.small(policy=flawed("cohort", flaw), train={"steps": 100})), pattern)

    def test_in_a_dataset(self):
        self.assertFinds("dataset", {
            "targets": "training row 1: its `y` is 1, and `setup->targets` has 0",
            "unwritten": r"training row 0: x\[1\] is left unwritten",
            "infinite": r"training row 50: x\[1\] is inf",
            "class": "test row 99: its class is 3",
            "past_y": "past the end of batch->y",
            "past_memory": "`create` writes up to 4 bytes past the end",
            "own_random": "two identical reads in training give different rows",
            "by_position": "differs when read alone",
            "scratch": "several threads: `read` changes its instance's memory"})
        self.assertFinds("dataset", {"column": "training row 41: it has column 2", "no_length": "left unwritten"},
                         sparse=True)

    def test_in_an_optimizer(self):
        self.assertFinds("optimizer", {
            "past_slot": r"past the end of update->slots\[0\]",
            "writes_gradient": "changes the gradient",
            "divides_by_zero": "whose gradient is 0 becomes -?nan",
            "global": "repeatable: ",
            "norm": "parts of the weights: "})

    def test_in_a_worker(self):
        self.assertFinds("worker", {"global": "repeatable: ", "unkept": "checkpoints: ", "overruns": "past the end"},
                         self.with_worker)

    def test_each_servers_plugins_and_a_policys_own_optimizer_are_checked(self):
        config = self.everything()
        config["servers"]["late"]["policy"] = flawed("policy", "unkept")
        self.assertIn("at servers.late: checkpoints", self.fault(config))
        outer = {"plugin": "diloco", "outer": flawed("optimizer", "norm")}
        self.assertIn("at policy.outer: parts of the weights", self.fault(self.small(policy=outer)))

    def test_a_bad_config_is_refused(self):
        done = self.check(self.small(), "--set", "train.epoch=1", status=2)
        self.assertIn("did you mean `epochs`", done.stderr)
        self.assertEqual(done.stdout, "")
        self.assertIn("usage", self.sspfw("plugin", "check", status=2).stderr)
        self.assertIn("--timeout goes only", self.sspfw("plugin", "list", "--timeout", "1", status=2).stderr)
        self.assertIn("--set goes only", self.sspfw("plugin", "list", "--set", "seed=1", status=2).stderr)


class Correct(Probe):
    def bundled(self, kind):
        listed = self.sspfw("plugin", "list", env={"SSPFW_PLUGIN_PATH": ""}).stdout.splitlines()
        return {line.split()[1] for line in listed if line.startswith(kind)}

    def test_every_policy(self):
        for name in some(sorted(self.bundled("policy"))):
            with self.subTest(name):
                config = self.small(policy={**POLICIES, **FEDERATED}[name], workers=4 if name in FEDERATED else 2,
                                    train={"steps": 100})
                self.assertIn(f"`{name}`: parts of the weights", self.assertPasses(config))

    def test_policies_with_timers(self):
        for policy in {**FEDERATED["fedavg"], "deadline": 1}, "periodic":
            with self.subTest(policy):
                self.assertIn("parts of the weights", self.assertPasses(self.small(policy=policy, workers=4, train={"steps": 100})))

    def test_every_optimizer(self):
        for name in some(sorted(self.bundled("optimizer"))):
            with self.subTest(name):
                self.assertIn(f"`{name}`: repeatable", self.assertPasses(self.small(optimizer=name, policy="asgd")))

    def test_every_dataset(self):
        write_images(self)
        options = {"cifar": {"dir": "images", "crop": 4, "flip": True}, "idx": {"dir": "images", "flip": True},
                   "csv": {"train": self.table("rows.csv", linear_rows(40))}, "synthetic": {"test_fraction": 0.1},
                   "libsvm": {"train": DATA / "libsvm/rows.svm"}, "npz": {"train": DATA / "npz/f4.npz"},
                   "text": {"train": DATA / "text/verse.txt", "context": 3},
                   "tokens": {"train": DATA / "tokens/uint16.bin", "context": 2, "vocabulary": 300}}
        for name in sorted(set(self.bundled("dataset")) - {"parquet"}):  # it is optional, so test_parquet.py checks it
            with self.subTest(name):
                model = {"model": "two_tokens"} if "context" in options[name] else {}
                found = self.assertPasses(self.small(dataset={"plugin": name, **options[name]}, **model))
                self.assertIn(f"`{name}`: reads from several threads", found)

    def test_every_model(self):
        layers = self.network()["model"]["layers"]
        options = {"linear": {}, "fm": {}, "mlp": {"hidden": [9, 5]}, "net": {"layers": layers},
                   "gpt": {"layers": 1, "heads": 2, "width": 8, "dropout": 0.1}}
        text = {"dataset": {"plugin": "text", "train": DATA / "text/verse.txt", "context": 5}}
        for name in sorted(set(self.bundled("model")) - {"torch", "deepfm"}):  # their own test files check those
            with self.subTest(name):
                found = self.assertPasses(self.small(model={"plugin": name, **options[name]}, **(text if name == "gpt" else {})))
                self.assertIn(f"`{name}`: gradients", found)
        for name in "linear", "fm":
            found = self.assertPasses(self.small(model=name, dataset=flawed("dataset", "none", sparse=True)))
            self.assertIn(f"`{name}`: sparse rows", found)

    @unittest.skipIf(SANITIZED, "too slow under a sanitizer")
    def test_the_plan_does_not_depend_on_speed(self):
        config = self.write("config.yaml", self.small(model={"plugin": "mlp", "hidden": [300, 300]},
                                                      dataset={"plugin": "synthetic", "rows": 100000, "features": 3}))
        with subprocess.Popen([SSPFW, "plugin", "check", config], stdout=subprocess.PIPE, text=True) as slowed:
            while slowed.poll() is None:
                for number, seconds in (signal.SIGSTOP, 0.03), (signal.SIGCONT, 0.01):
                    slowed.send_signal(number)
                    time.sleep(seconds)
            self.assertEqual(slowed.stdout.read(), self.assertPasses(config))

    def test_named_servers_roles_and_queues(self):
        found = self.assertPasses(self.everything())
        for fragment in "`net` at servers.shared: gradients", "`puppet` at roles.learner: checkpoints":
            self.assertIn(fragment, found)

    def test_every_worker(self):
        for name in some(sorted(self.bundled("worker"))):
            with self.subTest(name):
                found = self.assertPasses(SOURCE / f"examples/rl/{name}.yaml")
                self.assertRegex(found, f"worker `{name}` .*: checkpoints")

    @unittest.skipIf(SANITIZED, "too slow under a sanitizer")
    def test_the_convolutional_examples(self):
        write_images(self)
        for name in "cnn-losp", "resnet-sync_avg", "alexnet-sync_avg":
            with self.subTest(name):
                self.assertPasses(SOURCE / f"examples/{name}.yaml", "--set", "dataset.dir=images")

    @unittest.skipIf(SANITIZED, "they are built without it")
    def test_the_templates_and_the_custom_examples(self):
        shutil.copytree(SOURCE / "examples/custom", self.folder / "examples/custom", copy_function=shutil.copyfile,
                        ignore=shutil.ignore_patterns("*.so", "*.csv", "runs"))
        (self.folder / "examples/custom").chmod(0o755)
        (self.folder / "include").symlink_to(SOURCE / "include")
        kinds = "model", "dataset", "policy", "optimizer", "worker"
        for kind in kinds:
            self.sspfw("plugin", "new", kind, f"my_{kind}")
        for folder in self.folder / "examples/custom", *(self.folder / f"my_{kind}" for kind in kinds):
            subprocess.run(["make", "CFLAGS=-O0"], cwd=folder, check=True, capture_output=True, timeout=600,
                           env={"PATH": os.environ["PATH"], "PKG_CONFIG_LIBDIR": "/absent"})
            configs = sorted(folder.glob("*.yaml"))
            self.assertTrue(configs)
            for config in configs:
                with self.subTest(config):
                    self.assertPasses(config)
