"""sspfw launch on one host: what it tries again, what it does not, and what it leaves."""
import signal

from cluster import Cluster, descendants, is_alive, on_shards, signal_rank, slow
from harness import Run
from problems import FOREVER, wait_until
from roles import act, role, server


class Launch(Cluster):
    def test_ctrl_c_saves_and_the_same_command_goes_on(self):
        config = self.delayed(executor=on_shards(2))
        job = self.until_checkpoint(self.start_launch(4, config))
        processes = descendants(job.pid)
        job.send_signal(signal.SIGINT)
        run = self.finish(job, 130)
        self.assertEqual(run.summary["status"], "interrupted")
        self.assertEqual((len(processes), list(filter(is_alive, processes))), (5, []))
        self.finish(self.start_launch(4, config, "--set", "train.delay.mean=1e-6", run=run))
        self.assertIn("resuming at version", run.stderr)
        self.assertSameFile(run, self.undisturbed(config))

    @slow
    def test_no_rank_outlives_a_killed_launch(self):
        job = self.until_checkpoint(self.start_launch(2, self.delayed(train={"epochs": None, **FOREVER, "seconds": 200})))
        processes = descendants(job.pid)
        job.kill()
        wait_until(lambda: not any(map(is_alive, processes)))

    @slow
    def test_a_bad_config_and_a_divergence_are_not_tried_again(self):
        for optimizer, status, fragment in ({"plugin": "sgd", "rl": 1}, 2, "`rl`"), ({"plugin": "sgd", "lr": 50}, 1, "diverged"):
            run = self.finish(self.start_launch(2, self.regression(optimizer=optimizer, train={"epochs": 9999})), status)
            self.assertIn(fragment, run.stderr)
            self.assertNotIn("restart", run.stderr)

    @slow
    def test_restarts_are_counted(self):
        config = self.regression(policy={"plugin": "faulty_policy", "act": "fail"})
        run = self.finish(self.start_launch(2, config, "--restarts", 1), 1)
        self.assertEqual(run.stderr.count("the policy gave up"), 2)
        self.assertIn("did not finish, after 1 restart\n", run.stderr)

    def with_roles(self):
        return {"servers": {"actor": server("sync_avg"), "critic": server("sync_avg")}, "checkpoint": {"every_seconds": 0.1},
                "roles": {"agent": role(2, act("learn", "actor"), act("learn", "critic"))},
                "train": {"steps_per_worker": 300, "delay": {"type": "constant", "mean": 0.005}}}

    @slow
    def test_named_servers_go_on_after_a_lost_rank(self):
        job = self.until_checkpoint(self.start_launch(3, self.with_roles()))
        signal_rank(job, 2, signal.SIGKILL)
        run, undisturbed = self.finish(job), self.undisturbed(self.with_roles())
        self.assertRegex(run.stderr, "(?s)restart 1 of 3.*resuming at version")
        for name in "actor", "critic":
            self.assertSameFile(run, undisturbed, f"{name}.safetensors")
            self.assertIn(f"Server {name}", (run.folder / "report.html").read_text(encoding="utf-8"))

    @slow
    def test_a_named_servers_weights_are_replaced_only_by_force(self):
        weights, run = self.write("old/critic.safetensors", "precious"), Run(self.folder / "old")
        self.finish(self.start_launch(3, self.with_roles(), run=run), 2)
        self.assertIn("already has critic.safetensors", run.stderr)
        self.assertEqual(weights.read_bytes(), b"precious")
        self.finish(self.start_launch(3, self.with_roles(), "--force", "--set", "train.steps_per_worker=3", run=run))
        self.assertNotEqual(weights.read_bytes(), b"precious")

    @slow
    def test_a_launcher_that_is_missing_or_does_nothing(self):
        for launcher, status, fragment in ("./absent", 2, "set SSPFW_MPIRUN"), ("true", 1, "did not finish"):
            job = self.start_launch(2, self.regression(), "--restarts", 0, SSPFW_MPIRUN=launcher)
            self.assertIn(fragment, self.finish(job, status).stderr)

    @slow
    def test_a_child_that_it_did_not_start_is_spared(self):
        """Such a child is, for example, the `tee` of `2> >(tee log)` in bash."""
        script = "mkfifo pipe; (cat pipe; echo spared) >copy & exec \"$@\" 3>pipe"
        self.finish(self.start_launch(2, self.regression(), through=["sh", "-c", script, "sh"]))
        wait_until(lambda: (self.folder / "copy").read_text() == "spared\n")

    @slow
    def test_force_removes_nothing_until_the_run_is_accepted(self):
        run = self.train(self.regression())
        before = {path.name: path.read_bytes() for path in run.folder.rglob("*") if path.is_file()}
        for change, fragment in (f"train.init={run.folder}/model.safetensors", "would replace"), ("optimizer.rl=1", "`rl`"):
            self.finish(self.start_launch(2, self.regression(), "--force", "--set", change, run=run), 2)
            self.assertIn(fragment, run.stderr)
            self.assertEqual({path.name: path.read_bytes() for path in run.folder.rglob("*") if path.is_file()}, before)

    @slow
    def test_an_attempt_that_died_before_its_first_checkpoint_starts_again(self):
        run = self.train(self.regression())
        for name in "summary.json", "checkpoint.safetensors", "model.safetensors", "report.html":
            (run.folder / name).unlink()
        self.assertIn("starts from the beginning", self.finish(self.start_launch(2, self.regression(), run=run)).stderr)
        self.assertEqual(run.summary["status"], "completed")

    def fake_launcher(self, script):
        launcher = self.write("launcher", f"#!/bin/bash\n{script}\n")
        launcher.chmod(0o755)
        return str(launcher)

    @slow
    def test_force_lasts_until_an_attempt_has_taken_the_folder(self):
        run = self.train(self.regression(seed=1))
        launcher = self.fake_launcher('[ -e failed ] || { touch failed; exit 1; }; shift 2; exec "$@"')
        self.finish(self.start_launch(2, self.regression(seed=2), "--force", run=run, mpirun=[], SSPFW_MPIRUN=launcher))
        self.assertEqual(run.summary["seed"], 2)

    @slow
    def test_a_signal_that_the_launcher_drops_is_sent_again(self):
        launcher = self.fake_launcher('trap "dropped=1" USR1; touch ready; until [ "$dropped" ]; do sleep 0.01; done; exec sleep 200')
        job = self.start_launch(2, self.regression(), mpirun=[], SSPFW_MPIRUN=launcher)
        self.until(job, (self.folder / "ready").exists).terminate()
        job.wait(60)
        self.finish(job, 128 + signal.SIGTERM)

    @slow
    def test_a_launcher_whose_ranks_are_gone_is_not_waited_for(self):
        launcher = self.fake_launcher('shift 2; timeout -s KILL 0.5 "$@"; exec sleep 200')
        job = self.start_launch(2, self.delayed(train={"epochs": None, **FOREVER}), "--restarts", 0, mpirun=[], SSPFW_MPIRUN=launcher)
        self.assertIn("did not finish", self.finish(job, 1).stderr)
