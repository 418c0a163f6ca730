"""sspfw launch on one host: what it tries again, what it does not, and what it leaves."""
import signal

from cluster import Cluster, descendants, is_alive, on_shards, slow
from problems import FOREVER, wait_until


@slow
class Launch(Cluster):
    def test_ctrl_c_saves_and_the_same_command_goes_on(self):
        config = self.paced(executor=on_shards(2))
        job = self.until_checkpoint(self.start_launch(4, config))
        processes = descendants(job.pid)
        job.send_signal(signal.SIGINT)
        run = self.finish(job, 130)
        self.assertEqual(run.summary["status"], "interrupted")
        self.assertEqual((len(processes), list(filter(is_alive, processes))), (5, []))
        self.finish(self.start_launch(4, config, "--set", "train.delay.mean=1e-6", run=run))
        self.assertIn("resuming at version", run.stderr)
        self.assertSameFile(run, self.undisturbed(config))

    def test_no_rank_outlives_a_killed_launch(self):
        job = self.until_checkpoint(self.start_launch(2, self.paced(train={"epochs": None, **FOREVER, "seconds": 200})))
        processes = descendants(job.pid)
        job.kill()
        wait_until(lambda: not any(map(is_alive, processes)))

    def test_a_bad_config_and_a_divergence_are_not_tried_again(self):
        for optimizer, status, fragment in ({"plugin": "sgd", "rl": 1}, 2, "`rl`"), ({"plugin": "sgd", "lr": 50}, 1, "diverged"):
            run = self.finish(self.start_launch(2, self.regression(optimizer=optimizer, train={"epochs": 9999})), status)
            self.assertIn(fragment, run.stderr)
            self.assertNotIn("restart", run.stderr)

    def test_restarts_are_counted(self):
        config = self.regression(policy={"plugin": "faulty_policy", "act": "fail"})
        run = self.finish(self.start_launch(2, config, "--restarts", 1), 1)
        self.assertEqual(run.stderr.count("the policy gave up"), 2)
        self.assertIn("did not finish, after 1 restart\n", run.stderr)

    def test_a_launcher_that_is_missing_or_does_nothing(self):
        for launcher, status, fragment in ("./absent", 2, "set SSPFW_MPIRUN"), ("true", 1, "did not finish"):
            job = self.start_launch(2, self.regression(), "--restarts", 0, SSPFW_MPIRUN=launcher)
            self.assertIn(fragment, self.finish(job, status).stderr)

    def test_a_child_that_it_did_not_start_is_spared(self):
        """As is the `tee` of `2> >(tee log)` in bash."""
        script = "mkfifo pipe; (cat pipe; echo spared) >copy & exec \"$@\" 3>pipe"
        self.finish(self.start_launch(2, self.regression(), through=["sh", "-c", script, "sh"]))
        wait_until(lambda: (self.folder / "copy").read_text() == "spared\n")
