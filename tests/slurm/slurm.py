"""A Slurm cluster of three nodes on loopback, for the batch scripts in docs/cluster.md.

Each test gets its own munge and Slurm daemons, whose config and state are in its temporary folder. `make slurm` runs
the tests in namespaces of their own.
"""
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time

from cluster import Cluster, kill_job
from harness import SOURCE, SSPFW

NODES = ["node1", "node2", "node3"]
PATIENCE = 240  # seconds; Slurm looks at time limits only twice a minute

CONFIG = """
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
# A requeued job waits for its old credential to expire.
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName=node[1-3] NodeAddr=127.0.0.1 Port=[7001-7003] CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


def documented_script(words):
    """The one batch script in docs/cluster.md that has these words."""
    text = (SOURCE / "docs/cluster.md").read_text(encoding="utf-8")
    script, = [block for block in re.findall(r"^```sh\n(#!.*?)^```", text, re.M | re.S) if words in block]
    return script


class Slurm(Cluster):
    @classmethod
    def setUpClass(cls):
        missing = [name for name in ("munged", "slurmctld", "slurmd", "sbatch", "ip") if not shutil.which(name)]
        assert not missing, f"{missing} not found; install slurm-wlm and iproute2"
        assert os.getpid() == 1, "these tests need namespaces of their own; run `make slurm`"
        socket.sethostname("head")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        # Slurm resolves no address on a host whose only one is 127.0.0.1.
        subprocess.run(["ip", "address", "replace", "127.0.0.2/8", "dev", "lo"], check=True)
        # A server writes its node's name in join.key. The mount is seen only in this mount namespace.
        with tempfile.NamedTemporaryFile("w") as hosts:
            print("127.0.0.1 localhost head", *NODES, file=hosts, flush=True)
            subprocess.run(["mount", "--no-mtab", "--bind", hosts.name, "/etc/hosts"], check=True)
            cls.addClassCleanup(subprocess.run, ["umount", "--no-mtab", "--lazy", "/etc/hosts"], check=True)

    def environment(self):
        return {**super().environment(), "SLURM_CONF": str(self.folder / "slurm/slurm.conf"),
                "PATH": f"{SSPFW.parent}:{os.environ['PATH']}"}

    def setUp(self):
        super().setUp()
        folder = self.folder / "slurm"
        self.write("slurm/slurm.conf", CONFIG.format(folder=folder))
        self.write("slurm/munge.key", secrets.token_bytes(128)).chmod(0o600)
        self.start_daemon("munged", "munged", "--foreground", "--force",
                          *[f"--{option}={folder}/munge.{suffix}" for option, suffix in
                            [("socket", "socket"), ("key-file", "key"), ("pid-file", "pid"), ("seed-file", "seed")]])
        self.wait_for((folder / "munge.socket").exists)
        self.start_daemon("slurmctld", "slurmctld", "-D")
        for node in NODES:
            self.start_daemon(node, "unshare", "--uts", "sh", "-c", 'hostname "$0" && exec slurmd -D -N "$0"', node)
        self.wait_for(lambda: self.slurm("sinfo", "--noheader", "--format=%D %t") == f"{len(NODES)} idle")

    def start_daemon(self, name, *command):
        with open(self.folder / f"slurm/{name}.log", "wb") as log:
            self.addCleanup(kill_job, subprocess.Popen(command, env=self.environment(), stdin=subprocess.DEVNULL,
                                                       stdout=log, stderr=log))

    def logs(self):
        paths = [*sorted(self.folder.glob("slurm/*.log")), *sorted(self.folder.glob("slurm-*.out"))]
        return "".join(f"\n== {path.name}\n{path.read_text(errors='replace')[-3000:]}" for path in paths)

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                self.fail(f"waited for {PATIENCE} s{self.logs()}")
            time.sleep(0.2)

    def slurm(self, *command, **env):
        result = subprocess.run(command, cwd=self.folder, env={**self.environment(), **env}, capture_output=True,
                                text=True, timeout=PATIENCE)
        self.assertEqual(result.returncode, 0, result.stderr + self.logs())
        return result.stdout.strip()

    def submit(self, script, *flags, **env):
        """Returns the job's ID. The flags override the script's #SBATCH lines."""
        return self.slurm("sbatch", "--parsable", *flags, self.write("job.sh", script), **env)

    def describe(self, job):
        return dict(re.findall(r"(\w+)=(\S*)", self.slurm("scontrol", "show", "job", job)))

    def output(self, job):
        path = self.folder / f"slurm-{job}.out"
        return path.read_text(errors="replace") if path.exists() else ""

    def has_ended(self, job):
        return self.slurm("squeue", "--noheader", "--jobs", job) == ""

    def while_running(self, job, condition):
        self.wait_for(lambda: condition() or self.has_ended(job))
        self.assertTrue(condition(), self.logs())

    def ended(self, job, state):
        self.wait_for(lambda: self.has_ended(job))
        description = self.describe(job)
        self.assertEqual(description["JobState"], state, self.logs())
        return description
