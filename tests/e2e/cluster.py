"""Running jobs under Open MPI, and finding the processes that they start."""
import contextlib
import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, SANITIZED, SSPFW, TEST_PLUGINS, Run
from problems import TIMEOUT, Training, wait_until

# Without odls_base_sigkill_timeout, mpirun lingers for seconds after any exit status but 0.
FAST_EXIT = "--mca pml ob1 --mca odls_base_sigkill_timeout 0".split()
LOOPBACK = [*FAST_EXIT, *"--mca btl self,vader --mca oob_tcp_if_include lo".split()]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *LOOPBACK]


def mpi_missing():
    if not (BUILD / "plugins/modules/mpi.so").exists():
        return "this build has no MPI module"
    if not shutil.which("mpirun") or not shutil.which("ompi_info"):
        return "Open MPI's mpirun is not installed"
    return None


# MPI tests are slow under a sanitizer. Those without this mark cover a rank's threads: its workers and its heartbeat.
slow = unittest.skipIf(SANITIZED, "only a few MPI tests run under a sanitizer")


def on_shards(shards, **options):
    return {"type": "mpi", "shards": shards, **options}


def proc_file(process, name):
    try:
        return Path(f"/proc/{process}/{name}").read_bytes()
    except OSError:
        return b""


def descendants(ancestor):
    children = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        fields = proc_file(name, "stat").rpartition(b")")[2].split()
        if fields:
            children.setdefault(int(fields[1]), []).append(int(name))
    processes = [ancestor]
    for process in processes:
        processes += children.get(process, [])
    return processes[1:]


def is_alive(process):
    return bool(proc_file(process, "cmdline"))


def signal_rank(job, rank, signum):
    rank_variable = f"OMPI_COMM_WORLD_RANK={rank}".encode()
    process, = [child for child in descendants(job.pid) if rank_variable in proc_file(child, "environ").split(b"\0")]
    os.kill(process, signum)


def kill_job(job):
    if job.poll() is None:
        for process in [job.pid, *descendants(job.pid)]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
    job.wait()


@unittest.skipIf(mpi_missing(), mpi_missing())
class Cluster(Training):
    def environment(self):
        # Open MPI frees little at exit, and after a kill it leaves its files behind.
        return {**os.environ, "SSPFW_PLUGIN_PATH": str(TEST_PLUGINS), "ASAN_OPTIONS": "detect_leaks=0",
                "TMPDIR": str(self.folder), "OMPI_MCA_btl_vader_backing_directory": str(self.folder)}

    def spawn(self, command, run, **env):
        """Starts a job that writes or resumes `run`."""
        log = self.folder / "job.log"
        with open(log, "wb") as messages:
            job = subprocess.Popen(list(map(str, command)), cwd=self.folder, env={**self.environment(), **env},
                                   stdin=subprocess.DEVNULL, stdout=messages, stderr=messages)
        self.addCleanup(kill_job, job)
        job.run, job.messages = run, lambda: log.read_text(errors="replace")
        return job

    def finish(self, job, status=0):
        try:
            job.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            self.fail(f"the job hangs:\n{job.messages()}")
        job.run.stderr = job.messages()
        self.assertNoSanitizerReport(job.run.stderr)
        self.assertEqual(job.returncode, status, job.run.stderr)
        return job.run

    def operands(self, config, run=None):
        self.runs += 1
        run = run or Run(self.folder / f"run{self.runs}")
        return [self.write(f"config{self.runs}.yaml", config), "--out", run.folder], run

    def start_ranks(self, ranks, config, resume=None):
        operands, run = self.operands(config, resume)
        return self.spawn([*MPIRUN, "-n", ranks, SSPFW, "run", *operands, *["--resume"] * bool(resume)], run)

    def on_ranks(self, ranks, config, status=0, resume=None):
        return self.finish(self.start_ranks(ranks, config, resume), status)

    def start_launch(self, ranks, config, *flags, run=None, through=(), mpirun=LOOPBACK, **env):
        operands, run = self.operands(config, run)
        return self.spawn([*through, SSPFW, "launch", *operands, "-n", ranks, *flags, "--", *mpirun], run, **env)

    def until(self, job, condition):
        wait_until(lambda: job.poll() is not None or condition())
        self.assertIsNone(job.poll(), job.messages())
        return job

    def until_checkpoint(self, job):
        return self.until(job, (job.run.folder / "checkpoint.safetensors").exists)

    def assertReplays(self, run, status=0):
        out = self.folder / "replayed"
        replayed = Run(out, self.sspfw("replay", run.folder, "--out", out, "--force", status=status).stderr)
        self.assertSameFile(run, replayed)
        self.assertIn("the weights are identical", replayed.stderr)

    def delayed(self, **changes):
        """Returns a config of 600 steps on two workers, whose delays give a test well over a second to interrupt it."""
        train = {"epochs": None, "steps_per_worker": 300, "delay": {"type": "constant", "mean": 0.005}}
        return self.network(**{"workers": 2, "policy": "sync_avg", "checkpoint": {"every_seconds": 0.1},
                               "train": train, **changes})

    def undisturbed(self, config):
        return self.train({**config, "executor": "sim"})
