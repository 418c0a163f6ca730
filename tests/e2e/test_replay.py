"""A replay gives the run's weights bit for bit, or says why it cannot."""
import json
import signal

from harness import BUILD, Run
from problems import FOREVER, POLICIES, Training, column, linear_rows

THREADS = {"type": "threads", "threads": 3}
JITTER = {"delay": {"type": "exponential", "mean": 1e-4}}


class Replay(Training):
    def replay(self, run, *arguments, **options):
        out = self.folder / "replayed"
        return Run(out, self.sspfw("replay", run.folder, "--out", out, "--force", *arguments, **options).stderr)

    def assertReplays(self, run, **options):
        replayed = self.replay(run, **options)
        self.assertSameFile(run, replayed)
        self.assertIn("the weights are identical", replayed.stderr)
        for key in "status", "steps", "pushes":
            self.assertEqual(replayed.summary[key], run.summary[key])
        return replayed

    def test_every_policy(self):
        for policy in POLICIES.values():
            for executor, train in (THREADS, {}), (THREADS, {"epochs": None, "steps": 101, **JITTER}), ("sim", JITTER):
                with self.subTest(policy=policy, executor=executor, train=train):
                    run = self.train(self.network(policy=policy, executor=executor, train=train, schedule="cosine"))
                    self.assertEqual(column(self.assertReplays(run).trace, "loss"), column(run.trace, "loss"))

    def test_runs_that_the_clock_or_a_signal_ended(self):
        for name in "asgd", "ssp", "sync_avg", "losp", "easgd":
            with self.subTest(policy=name):
                config = self.network(policy=POLICIES[name], train={"epochs": None, **FOREVER, **JITTER},
                                      eval={"every": 20})
                self.assertReplays(self.train(config, "--set", "train.seconds=0.01"))
                self.assertReplays(self.interrupted(config, signal.SIGINT))

    def test_runs_that_an_evaluation_ended(self):
        for changes in ({"train": {"epochs": 900, "early_stopping": {"patience": 2}}},
                        {"train": {"epochs": 900}, "eval": {"every": 7, "target": {"loss": 1}}}):
            for name in "asgd", "losp":
                run = self.train(self.regression(test=linear_rows(5, 1), policy=POLICIES[name], **changes))
                self.assertEqual(run.summary["status"], "converged")
                self.assertReplays(run)

    def test_sparse_rows(self):
        self.write("rows.svm", "".join(f"{i % 2} {i % 7 + 1}:1 {i % 11 + 9}:0.5\n" for i in range(90)))
        for name in "asgd", "sync_avg", "grad_server", "diloco":
            self.assertReplays(self.train(self.network(dataset={"plugin": "libsvm", "train": "rows.svm"}, model="fm",
                                                       policy=POLICIES[name], optimizer="adagrad", train=JITTER)))

    def test_a_divergence(self):
        run = self.train(self.regression(optimizer={"plugin": "sgd", "lr": 50}, train={"epochs": 999}), status=1)
        self.assertReplays(run, status=1)

    def test_until(self):
        run = self.train(self.regression(eval={"every": "update"}))
        partial = self.replay(run, "--until", 9)
        self.assertEqual(partial.summary["version"], 9)
        self.assertClose([partial.summary["weight_norm"]], [float(run.metrics[8]["weight_norm"])], 1e-8)
        self.assertEqual(self.replay(run, "--until", 0).summary["steps"], 0)
        self.assertIn("ended at version 28", self.replay(run, "--until", 29, status=2).stderr)

    def test_changed_data_or_first_weights(self):
        run = self.train(self.regression())
        self.regression(linear_rows(24) + [[1, 1, 1, 1]])
        self.assertIn("the data has changed", self.replay(run, status=2).stderr)
        self.regression(start=[1, 1, 1, 1])
        self.assertIn("the first weights have changed", self.replay(run, status=2).stderr)

    def test_a_changed_plugin(self):
        plugin = self.write("mine.so", (BUILD / "plugins/asgd.so").read_bytes())
        run = self.train(self.regression(policy="./mine.so", executor="sim"))
        self.assertNotIn("warning", self.assertReplays(run).stderr)
        plugin.write_bytes(plugin.read_bytes() + b"\0")
        self.assertIn("the plugin `mine` has changed", self.assertReplays(run).stderr)
        plugin.write_bytes((BUILD / "plugins/dasgd.so").read_bytes())
        self.assertIn("the replayed weights differ", self.replay(run, status=1).stderr)

    def test_a_changed_config(self):
        run = self.train(self.regression(executor={"type": "sim", "slowdown": [1, 5]}))
        config = run.folder / "config.yaml"
        text = config.read_text()
        config.write_text(text.replace("lr: 0.02", "lr: 0.03"))
        self.assertRegex(self.replay(run, status=1).stderr, "(?s)config.yaml has changed.*weights differ")
        config.write_text(text.replace("asgd", "sync_avg"))
        self.assertIn("cannot happen in this run", self.replay(run, status=2).stderr)

    def test_a_log_that_is_cut_damaged_or_absent(self):
        run = self.train(self.regression(executor="sim"))
        log = run.folder / "events.bin"
        complete = log.read_bytes()
        events = json.JSONDecoder().raw_decode(complete.decode("latin-1"), complete.index(b'{"'))[1]
        for content, problem in [(b"", "cut short"), (complete[:events - 5], "cut short"), (complete[:-1], "cut short"),
                                 (complete[:events + 10], "cut short: it ends at version 10"),
                                 (complete[:events] + b"\x78" + complete[events + 1:], "event 1 of the log cannot happen"),
                                 (complete[:events] + b"\x07" + complete[events + 1:], "event 1 of the log cannot happen")]:
            log.write_bytes(content)
            self.assertIn(problem, self.replay(run, status=2).stderr)
        log.write_bytes(complete[:events + 10])
        self.assertEqual(self.replay(run, "--until", 10).summary["version"], 10)
        log.unlink()
        self.assertIn("output.events", self.replay(run, status=2).stderr)

    def test_it_never_writes_over_the_run(self):
        run = self.train(self.regression())
        self.assertIn("another --out", self.sspfw("replay", run.folder, "--out", "run1/", "--force", status=2).stderr)
        self.assertEqual(run.summary["executor"], "threads")
