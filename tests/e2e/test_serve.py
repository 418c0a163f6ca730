"""`sspfw serve` and `sspfw work`: workers move between processes, and the result is that of a calm run."""
import random
import re
import shlex
import shutil
import signal
import sys
import time
import unittest
from collections import Counter

from harness import SANITIZED, SOURCE, TEST_PLUGINS, torch_python
from problems import FOREVER, POLICIES, TRIGGER, linear_rows, merged, wait_until
from roles import Roles
from served import Serving, needs_zeromq

sys.path.insert(0, str(SOURCE / "tests/soak"))
from processes import soak


# For a process that a test must have time to act on. A process's delay need not be the server's.
SLOWLY = "--set", "train.delay={type: constant, mean: 0.01}"


def wait_for_evaluation(run):
    rows = len(run.metrics)
    wait_until(lambda: len(run.metrics) > rows + 1 or run.server.poll() is not None)


@needs_zeromq
class Moves(Serving):
    def long_network(self, **changes):
        return self.network(train={"epochs": None, "steps": 1200}, eval={"every": 40}, **changes)

    def disturbed(self, config, signum):
        """Returns a run whose only process got the signal, and which a second one finished."""
        run = self.served(config)
        run.serve()
        first = run.join(*SLOWLY)
        wait_for_evaluation(run)
        first.send_signal(signum)
        first.end(128 + signum if signum == signal.SIGTERM else -signum)
        run.wait_for("no process is left, so the run waits")
        run.work(threads=2).end()
        return run.finish()

    def test_sigterm_hands_back_all_local_state(self):
        adam = {"plugin": "adam", "lr": 0.01}
        for changes in ({"policy": POLICIES["diloco"], "optimizer": adam, "compression": {"type": "topk", "fraction": 0.3}},
                        {"policy": {"plugin": "scaffold", "clients": 3, "local_steps": 4}}):
            with self.subTest(changes):
                config = self.long_network(**changes)
                run = self.disturbed(config, signal.SIGTERM)
                self.assertSameFile(run, self.train(config))
                self.assertEqual(run.summary["processes"], {"joined": 2, "left": 1, "lost": 0, "steps_repeated": 0})

    def test_a_kill_repeats_open_pushes_and_replays(self):
        config = self.long_network(policy=POLICIES["sync_avg"], compression="bf16")
        run = self.disturbed(config, signal.SIGKILL)
        self.assertSameFile(run, self.train(config))
        processes = run.summary["processes"]
        self.assertIn(processes.pop("steps_repeated"), [3, 6, 9, 12])
        self.assertEqual(processes, {"joined": 2, "left": 0, "lost": 1})
        self.assertEqual([(row["event"], row["process"]) for row in run.process_log],
                         [("joined", "1"), *[("hosts", "1")] * 4, ("lost", "1"), ("joined", "2"), *[("hosts", "2")] * 4])
        self.assertReplays(run)

    def test_sparse_pushes(self):
        rng = random.Random(1)
        self.write("rows.svm", "".join(f"{rng.choice('+-')}1 " + " ".join(
            f"{index}:{rng.random():.3f}" for index in sorted(rng.sample(range(1, 3000), 5))) + "\n" for _ in range(90)))
        config = {"workers": 3, "dataset": {"plugin": "libsvm", "train": str(self.folder / "rows.svm")},
                  "model": {"plugin": "fm", "factors": 4}, "policy": {"plugin": "sync_avg", "local_steps": 2},
                  "optimizer": "adagrad", "train": {"batch_size": 4, "steps": 600}, "eval": {"every": 20}}
        calm = self.train(config)
        for signum in signal.SIGTERM, signal.SIGKILL:
            self.assertSameFile(self.disturbed(config, signum), calm)

    def test_shares_follow_threads_and_few_workers_move(self):
        run = self.served(self.network(workers=6, train={"epochs": None, **FOREVER}))
        run.serve()
        run.join(*SLOWLY, threads=1)
        wait_until(lambda: len(run.hosts) == 6)
        run.join(*SLOWLY, threads=2)
        wait_until(lambda: Counter(run.hosts.values()) == {1: 2, 2: 4})
        run.join(*SLOWLY, threads=3)
        wait_until(lambda: Counter(run.hosts.values()) == {1: 1, 2: 2, 3: 3})
        self.assertEqual(sum(row["event"] == "hosts" for row in run.process_log), 6 + 4 + 3)

    def test_the_clock_stands_still_without_processes(self):
        run = self.served(self.network(train={"epochs": None, "seconds": 0.3}), wait_for=2)
        run.serve()
        first = run.join()
        time.sleep(0.5)
        self.assertEqual((run.hosts, run.server.poll()), ({}, None))
        for process in first, run.work():
            process.end()
        self.assertEqual(run.finish().summary["status"], "completed")
        self.assertEqual({row["time"] for row in run.process_log}, {"0.000000"})
        self.assertGreaterEqual(run.summary["train_seconds"], 0.3)
        self.assertReplays(run)

    def test_processes_find_a_resumed_server(self):
        config = merged(self.long_network(policy=POLICIES["diloco"]), {"train": {"steps": 800}})
        run = self.served({**config, "checkpoint": {"every_seconds": 0.03}})
        run.serve()
        processes = [run.join(*SLOWLY), run.join(*SLOWLY)]
        for signum, status in (signal.SIGTERM, 128 + signal.SIGTERM), (signal.SIGKILL, -signal.SIGKILL):
            wait_for_evaluation(run)
            run.server.send_signal(signum)
            run.server.end(status)
            self.assertIn("resuming at version", run.serve("--resume").messages)
            run.wait_for("has joined")
        self.assertSameFile(run.finish(), self.train(config))
        self.assertTrue(all("lost the server" in process.messages for process in processes))
        self.assertReplays(run)

    def test_a_waiting_process_follows_a_change_of_budget(self):
        config = self.long_network(policy="sync_avg")
        run = self.served(config)
        run.serve()
        process = run.join(*SLOWLY)
        wait_for_evaluation(run)
        run.server.terminate()
        run.server.end(128 + signal.SIGTERM)
        budget = "--set", f"train.steps={run.summary['steps'] // 4 * 4 + 40}"
        run.serve("--resume", *budget)
        process.end()
        self.assertSameFile(run.finish(), self.train(config, *budget))

    def test_the_command_that_the_server_shows_can_be_pasted(self):
        run = self.served(self.regression())
        flags = ["--set", "name=it's $(mine)", "--set", "optimizer={plugin: sgd, lr: 0.01}"]
        run.serve(*flags)
        run.wait_for("sspfw work")
        words = shlex.split(re.search("sspfw work .*", run.server.messages)[0])
        self.assertEqual(words, ["sspfw", "work", str(run.config), "--join", str(run.key), *flags])
        run.start(*words[1:]).end()
        run.finish()

    def test_a_run_goes_on_under_another_executor_with_other_workers(self):
        config = self.network(policy="sync_avg", train={"epochs": None, "steps": 44})
        stages = [("--set", "workers=3", "--set", "train.steps=101"), ("--set", "workers=3", "--set", "train.steps=150")]
        calm, run = self.train(config), self.served(config)
        shutil.copytree(calm.folder, run.folder)
        run.serve("--resume", *stages[0])
        run.work(*stages[0]).end()
        run.finish()
        for folder, remaining in (run.folder, stages[1:]), (calm.folder, stages):
            for stage in remaining:
                self.sspfw("run", run.config, "--out", folder, "--resume", *stage)
        self.assertSameFile(run, calm)
        self.assertEqual(run.summary["processes"]["joined"], 1)

    def test_a_few_ends_at_random_moments(self):
        self.assertGreaterEqual(soak(6, seed=18, ends_per_run=3)["runs"], 2)

    @unittest.skipIf(SANITIZED, "too slow under a sanitizer")
    def test_a_pytorch_module(self):
        self.write("net.py", "import torch\ndef make():\n    return torch.nn.Linear(3, 1)\n")
        model = {"plugin": "torch", "module": "net.py:make", "python": torch_python()}
        config = self.regression(model=model, policy="sync_avg", train={"epochs": 40}, eval={"every": 20})
        self.assertSameFile(self.disturbed(config, signal.SIGKILL), self.train(config))


@needs_zeromq
class WorkerPlugins(Serving, Roles):
    def test_every_kind_of_request_survives_moves_and_a_kill(self):
        config = self.everything(train={"steps": 3000}, checkpoint={"every_seconds": 0.05})
        run = self.served(config)
        run.serve()
        first, second = run.join(*SLOWLY), run.join(*SLOWLY)
        for process, signum in (first, signal.SIGTERM), (second, signal.SIGKILL):
            wait_for_evaluation(run)
            process.send_signal(signum)
            process.wait()
        run.work().end()
        self.assertEqual(run.finish().summary["steps"], 3000)
        self.assertEqual([run.summary["processes"][key] for key in ("left", "lost")], [1, 1])
        self.assertReplaysAll(run)


@needs_zeromq
class Refusals(Serving):
    def test_another_job_is_refused_and_the_run_goes_on(self):
        config = self.regression(policy="sync_avg", model="faulty_model")
        run = self.served(config)
        run.serve()
        rebuilt = self.write("mine/faulty_model.so", (TEST_PLUGINS / "faulty_model.so").read_bytes() + b"\0")
        for assignment, reason in [("optimizer.lr=0.5", "`optimizer.lr` is 0.5 in the process's config, and 0.02 in"),
                                   ("train.epochs=5", "`train.epochs` is 5"), ("workers=2", "`workers` is 2"),
                                   (f"dataset.train={self.table('other.csv', linear_rows(25, 1))}", "other data"),
                                   (f"model={rebuilt}", "another build of the plugin `faulty_model`"),
                                   ("train.init=null", "other first weights")]:
            with self.subTest(assignment):
                self.assertIn(reason, run.work("--set", assignment).end(2))
                run.wait_for(reason)
        copy = shutil.copy(self.folder / "train.csv", self.folder / "copy.csv")
        run.work("--set", f"dataset.train={copy}", "--set", "workers=null").end()
        self.assertSameFile(run.finish(), self.train(config))
        self.assertEqual(run.summary["processes"]["joined"], 1)

    def test_other_executors_and_shards(self):
        for executor, reason in [({"type": "mpi", "shards": 2}, "no `shards`"), ({"type": "serve", "shards": 2}, "`shards`"),
                                 ("sim", "not `sim`")]:
            run = self.served(self.regression(executor=executor))
            self.assertIn(reason, run.serve().end(2))
            self.assertFalse(run.folder.exists())
        self.refused(self.regression(executor="serve"), "`sspfw serve`")
        self.assertIn("needs --join", self.sspfw("work", run.config, status=2).stderr)
        self.assertIn("`polcy`", run.work("--set", "polcy=asgd").end(2))

    def test_a_plugin_that_fails_in_every_process_fails_the_run(self):
        rows = [*linear_rows(24), [TRIGGER, 0, 0, 0]]
        run = self.served(self.regression(rows, model={"plugin": "faulty_model", "fault": "fail"}), wait_for=2)
        run.serve()
        for process in [run.work(), run.work()]:
            self.assertIn("this batch has the trigger", process.end(1))
        self.assertRegex(run.finish(1).summary["message"], "no process is left.*this batch has the trigger")

    @unittest.skipIf(SANITIZED, "a sanitizer reports crashes itself")
    def test_a_worker_that_kills_its_hosts_fails_the_run(self):
        config = self.regression(model=str(TEST_PLUGINS / "flawed/crashing.so"), workers=1, train={"init": None})
        for processes, crashes in (3, 3), (7, 6):
            run = self.served(config, wait_for=processes)
            run.serve()
            started = [run.work(env={"CRASH": "write"}) for _ in range(processes)]
            self.assertIn(f"{crashes} processes in a row have ended while they hosted worker 0", run.finish(1).stderr)
            self.assertEqual(Counter(process.wait() for process in started)[-signal.SIGSEGV], crashes)
        run.serve("--resume", "--set", "executor.wait_for=1")
        run.work().end()
        self.assertEqual(run.finish().summary["status"], "completed")
        self.assertReplays(run)
