"""A served run on three hosts, which are network namespaces. A link or the server fails, and the weights are a calm run's."""
from namespaces import SUBNET, connect_hosts, inside, set_link
from problems import wait_until
from served import Serving, needs_zeromq

STEPS_PER_WORKER = 400


@needs_zeromq
class Hosts(Serving):
    def started(self, **executor):
        """Returns a run with the server on the first host and a process on each of the others, once it has a checkpoint."""
        self.switch, self.hosts = connect_hosts(self, 3)
        train = {"epochs": None, "steps_per_worker": STEPS_PER_WORKER, "delay": {"type": "constant", "mean": 0.004}}
        self.config = self.network(policy="sync_avg", checkpoint={"every_seconds": 0.1}, train=train)
        run = self.served(self.config, wait_for=2, timeout=1, **executor)
        run.serve("--listen", "0.0.0.0:5555", "--advertise", f"{SUBNET}.1:0", prefix=inside(self.hosts[0]))
        self.processes = [run.work(prefix=inside(host)) for host in self.hosts[1:]]
        wait_until((run.folder / "checkpoint.safetensors").exists)
        return run

    def cut(self, run, index):
        """Cuts that host off, and returns once both ends of each of its connections have noticed."""
        set_link(self.switch, index, "down")
        for process in [self.processes[index - 1]] if index else self.processes:
            run.wait_for(f"(pid {process.pid} ")
            wait_until(lambda: "lost the server" in process.messages)

    def assertEndsCalmly(self, run):
        """One process may finish the run before the other has found the server again."""
        self.assertEqual((run.finish().summary["status"], run.summary["steps"]), ("completed", 4 * STEPS_PER_WORKER))
        wait_until(lambda: any(process.poll() == 0 for process in self.processes))
        self.assertSameFile(run, self.train({**self.config, "executor": "sim"}))
        self.assertReplays(run)

    def test_the_link_of_a_process_is_cut_and_restored(self):
        """The other process has all the workers until its own link is cut. Only the first can then end the run."""
        run = self.started()
        self.cut(run, 2)
        self.cut(run, 1)
        set_link(self.switch, 2, "up")
        run.wait_for(f"has joined: pid {self.processes[1].pid} ", 2)
        self.processes.pop(0).kill()
        self.assertEndsCalmly(run)
        self.assertEqual((run.summary["processes"]["joined"], run.summary["processes"]["lost"]), (3, 2))
        survivor, = (row["process"] for row in run.process_log[:2] if f"pid {self.processes[0].pid} " not in row["detail"])
        self.assertEqual({row["worker"] for row in run.process_log if row["event"] == "hosts" and row["process"] == survivor}, set("0123"))

    def test_the_link_of_the_server_is_cut_and_restored(self):
        run = self.started(encrypt=False)
        self.cut(run, 0)
        run.wait_for("no process is left, so the run waits")
        set_link(self.switch, 0, "up")
        self.assertEndsCalmly(run)

    def test_a_killed_server(self):
        run = self.started()
        run.server.kill()
        run.server.wait()
        wait_until(lambda: all("lost the server" in process.messages for process in self.processes))
        self.assertIn("resuming at version", run.serve("--resume", "--advertise", f"{SUBNET}.1:0", prefix=inside(self.hosts[0])).messages)
        self.assertEndsCalmly(run)
