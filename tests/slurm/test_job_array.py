"""The documented job array for `sspfw serve`, run by Slurm."""
from harness import Run
from slurm import NODES, Slurm, documented_script

SERVER, FIRST, LAST = range(3)


class JobArray(Slurm):
    def start(self, seconds, *flags, **changes):
        """Submits a server and two processes, whose steps take at least so many seconds. No timed checkpoint is due."""
        self.steps = 20 * seconds
        train = {"epochs": None, "steps_per_worker": self.steps, "delay": {"type": "constant", "mean": 0.05}}
        self.config = self.delayed(train=train, checkpoint={"every_seconds": 3600}, **changes)
        self.write("config.yaml", self.config)
        self.array = self.submit(documented_script("sspfw serve"), "--array=0-2", "--cpus-per-task=1", *flags)
        self.out = self.folder / f"runs/job-{self.array}"

    def task(self, number):
        return f"{self.array}_{number}"

    def start_until_joined(self, seconds):
        self.start(seconds)
        self.while_running(self.array, lambda: "process 2 has joined" in self.output(self.task(SERVER)))

    def completed(self):
        """Requires the weights of an undisturbed run. Returns how often each task was restarted."""
        self.wait_for(lambda: self.has_ended(self.array))
        self.ended(self.task(SERVER), "COMPLETED")
        self.result = Run(self.out, self.output(self.task(SERVER)))
        self.assertEqual((self.result.summary["status"], self.result.summary["steps"]), ("completed", 2 * self.steps))
        self.assertSameFile(self.result, self.undisturbed(self.config))
        return [int(self.describe(self.task(number))["Restarts"]) for number in (SERVER, FIRST, LAST)]

    def test_requeued_processes_hand_back_their_workers_and_join_again(self):
        self.start_until_joined(30)
        self.slurm("scontrol", "requeue", self.task(FIRST))
        # The last task has the array's own job ID, under which the script would requeue all tasks.
        self.slurm("scancel", "--batch", "--signal=USR1", self.task(LAST))
        self.assertEqual(self.completed(), [0, 1, 1])
        self.assertEqual(self.result.summary["processes"], {"joined": 4, "left": 2, "lost": 0, "steps_repeated": 0})
        for number in FIRST, LAST:
            self.ended(self.task(number), "COMPLETED")

    def test_a_requeued_server_saves_and_its_processes_follow_it_to_another_node(self):
        self.start_until_joined(20)
        node = self.describe(self.task(SERVER))["NodeList"]
        self.assertIn(f" {node}:", (self.out / "join.key").read_text())
        self.while_running(self.array, (self.out / "summary.unfinished.json").exists)
        self.slurm("scontrol", "update", f"NodeName={node}", "State=DRAIN", "Reason=test")
        self.slurm("scontrol", "requeue", self.task(SERVER))
        self.assertEqual(self.completed(), [1, 0, 0])
        self.assertRegex(self.result.stderr, "resuming at version [1-9]")
        self.assertRegex((self.out / "join.key").read_text(), f" ({'|'.join(set(NODES) - {node})}):")
        self.assertEqual(self.result.summary["processes"]["joined"], 4)

    def test_every_task_queues_itself_again_before_its_time_limit(self):
        # The limit is two minutes, so the warning comes whenever Slurm next looks.
        self.start(40, "--time=2")
        self.assertGreaterEqual(min(self.completed()), 1)
        self.assertRegex(self.result.stderr, "resuming at version [1-9]")

    def test_tasks_that_start_too_late_are_cancelled_when_the_run_ends(self):
        self.start(1, "--array=0-4%2")
        self.assertEqual(self.completed(), [0, 0, 0])
        self.ended(self.task(FIRST), "COMPLETED")
        self.ended(self.task(LAST), "CANCELLED")

    def test_a_refused_config_ends_the_array(self):
        self.start(1, policy="no_such_policy")
        self.wait_for(lambda: self.has_ended(self.array))
        self.assertEqual(self.ended(self.task(SERVER), "FAILED")["ExitCode"], "2:0")
        self.assertIn("no_such_policy", self.output(self.task(SERVER)))
