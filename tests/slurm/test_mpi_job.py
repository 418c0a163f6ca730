"""The documented script for MPI, run by Slurm."""
import os
import re
import signal

from cluster import descendants, proc_file
from harness import Run
from slurm import NODES, Slurm, documented_script

# Open MPI leaves out loopback unless it is told to use it.
ON_LOOPBACK = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo",
               "OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_if_retain_loopback": "1"}


class MpiJob(Slurm):
    def start(self, seconds, *flags, **changes):
        """Submits a run whose steps take at least so many seconds in all."""
        self.steps = 20 * seconds
        train = {"epochs": None, "steps_per_worker": self.steps, "delay": {"type": "constant", "mean": 0.05}}
        self.config = self.delayed(train=train, **changes)
        self.write("config.yaml", self.config)
        job = self.submit(documented_script("sspfw launch"), f"--nodes={len(NODES)}", *flags, **ON_LOOPBACK)
        self.out = self.folder / f"runs/job-{job}"
        return job

    def start_until_checkpoint(self):
        job = self.start(10, checkpoint={"every_seconds": 1})
        self.while_running(job, (self.out / "checkpoint.safetensors").exists)
        return job

    def completed(self, job):
        description = self.ended(job, "COMPLETED")
        run = Run(self.out, self.output(job))
        self.assertEqual((run.summary["status"], run.summary["steps"]), ("completed", 2 * self.steps))
        self.assertRegex(run.stderr, "resuming at version [1-9]")
        self.assertSameFile(run, self.undisturbed(self.config))
        return int(description["Restarts"])

    def test_it_saves_and_queues_itself_again_before_each_time_limit(self):
        # The limit is two minutes, so the warning comes whenever Slurm next looks. No timed checkpoint is due.
        job = self.start(70, "--time=2", checkpoint={"every_seconds": 3600})
        self.assertGreaterEqual(self.completed(job), 2)
        self.assertNotRegex(self.output(job), r"error: (?!\*\*\*)|restart 1")

    def test_it_goes_on_after_slurm_has_requeued_it(self):
        job = self.start_until_checkpoint()
        self.slurm("scontrol", "requeue", job)
        self.assertEqual(self.completed(job), 1)

    def test_a_killed_rank_costs_a_restart_within_the_allocation(self):
        job = self.start_until_checkpoint()
        environments = {process: proc_file(process, "environ").decode() for process in descendants(1)}
        ranks = {int(rank): process for process, text in environments.items()
                 for rank in re.findall(r"OMPI_COMM_WORLD_RANK=(\d+)", text)}
        self.assertEqual([re.search(r"SLURMD_NODENAME=(\w+)", environments[ranks[rank]])[1] for rank in range(3)], NODES)
        os.kill(ranks[2], signal.SIGKILL)
        self.assertEqual(self.completed(job), 0)

    def test_a_run_that_ends_just_as_the_warning_comes_is_not_queued_again(self):
        self.write("bin/sspfw", "#!/bin/bash\ntrap 'exit $STATUS' USR1\necho training\nwhile sleep 0.1; do :; done\n").chmod(0o755)
        for status, state in ("0", "COMPLETED"), ("1", "FAILED"):
            job = self.submit(documented_script("sspfw launch"), "--nodes=1", STATUS=status,
                              PATH=f"{self.folder}/bin:{os.environ['PATH']}")
            self.while_running(job, lambda: "training" in self.output(job))
            self.slurm("scancel", "--batch", "--signal=USR1", job)
            self.wait_for(lambda: self.has_ended(job) or self.describe(job)["Restarts"] != "0")
            self.assertEqual(self.describe(job)["Restarts"], "0")
            self.ended(job, state)

    def test_a_refused_config_fails_the_job(self):
        job = self.start(1, policy="no_such_policy")
        self.assertEqual(self.ended(job, "FAILED")["ExitCode"], "2:0")
        self.assertIn("no_such_policy", self.output(job))
