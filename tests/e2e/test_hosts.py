"""Three hosts, which are network namespaces on a bridge, talking TCP. A rank or a link fails, and the run completes."""
import signal
import subprocess

from cluster import FAST_EXIT, Cluster, descendants, is_alive, on_shards, signal_rank, slow
from namespaces import SUBNET, connect_hosts, inside, set_link

# This script replaces ssh. It sets the host name, by which Open MPI tells hosts apart.
AGENT = """#!/bin/sh
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "echo $host >/proc/sys/kernel/hostname; $*"
"""


@slow
class Hosts(Cluster):
    def setUp(self):
        super().setUp()
        self.switch, self.hosts = connect_hosts(self, 3)
        self.agent = self.write("agent", AGENT)
        self.agent.chmod(0o755)
        try:
            named = subprocess.run([self.agent, self.hosts[0], "uname -n"], check=True, capture_output=True, text=True)
        except subprocess.CalledProcessError as error:
            self.skipTest(f"cannot make network namespaces: {error.stderr.strip()}")
        if named.stdout.strip() != self.hosts[0]:
            self.skipTest(f"cannot name a host: {named.stderr.strip()}")

    def launched(self, **changes):
        """Starts a job with the server on the first host and a worker on each of the others, and waits for a checkpoint."""
        self.config = self.delayed(executor=on_shards(1, timeout=1.5), **changes)
        settings = {"plm_rsh_agent": self.agent, "plm_rsh_no_tree_spawn": 1, "btl": "self,tcp", "if_base_do_not_resolve": 1,
                    "oob_tcp_if_include": f"{SUBNET}.0/24", "btl_tcp_if_include": f"{SUBNET}.0/24"}
        flags = [word for setting in settings.items() for word in ("--mca", *setting)]
        job = self.until_checkpoint(self.start_launch(3, self.config, through=inside(self.switch),
                                                      mpirun=[*FAST_EXIT, *flags, "-H", ",".join(self.hosts)]))
        self.processes = descendants(job.pid)
        return job

    def completed(self, job):
        run = self.finish(job)
        self.assertRegex(run.stderr, "(?s)restart 1 of 3.*resuming at version")
        self.assertEqual((run.summary["status"], run.summary["steps"]), ("completed", 600))
        self.assertEqual(list(filter(is_alive, self.processes)), [])
        self.assertReplays(run)
        return run

    def survives_killing(self, rank):
        job = self.launched()
        signal_rank(job, rank, signal.SIGKILL)
        self.assertSameFile(self.completed(job), self.undisturbed(self.config))

    def test_a_killed_worker(self):
        self.survives_killing(2)

    def test_a_killed_server(self):
        self.survives_killing(0)

    def test_a_stopped_rank(self):
        job = self.launched(policy="asgd")
        signal_rank(job, 1, signal.SIGSTOP)
        self.assertIn(f"rank 1 (worker 0, on {self.hosts[1]}) has been silent", self.completed(job).stderr)

    def test_a_link_that_is_cut_for_a_while(self):
        job = self.launched()
        set_link(self.switch, 2, "down")
        self.until(job, lambda: "restart 1" in job.messages())
        set_link(self.switch, 2, "up")
        self.assertIn(f"rank 2 (worker 1, on {self.hosts[2]}) has been silent", self.completed(job).stderr)
