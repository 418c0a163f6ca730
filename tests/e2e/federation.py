"""Six clients with uneven shares of a small regression, for the tests of policies that choose who computes."""
import itertools

from federated_rules import Federation
from harness import Run
from problems import Training, linear_rows, merged

SIZES = [3, 9, 4, 6, 2, 12]
SIM = {"type": "sim", "step_time": 0.01, "latency": 0.004, "slowdown": [1, 1.7, 3.1]}
THREADS = {"type": "threads", "threads": 3}
INSTANT_LINK = {"type": "sim", "step_time": 1, "latency": 0, "bandwidth": 1e300}
WHOLE_SHARES = {"batch_size": max(SIZES)}  # so that a turn's result does not depend on the turns that were lost


class Federated(Training):
    def federation(self, policy, rows=None, model="linear", **changes):
        rows = rows or linear_rows(sum(SIZES))
        self.shares = [rows[end - size:end] for size, end in zip(SIZES, itertools.accumulate(SIZES))]
        self.write("owners.txt", "".join(f"{client}\n" * size for client, size in enumerate(SIZES)))
        return merged(self.regression(rows, workers=len(SIZES), model=model, policy=policy, executor=SIM, seed=3,
                                      optimizer={"plugin": "sgd", "lr": 0.02, "momentum": 0.5},
                                      train={"epochs": None, "rounds": 8, "partition": {"type": "file", "path": "owners.txt"}}),
                      changes)

    def conditions(self, header, *rows, **executor):
        """Returns a simulator in which a step takes a second, and only the file's links take time."""
        self.table("conditions.csv", rows, f"time,worker,{header}")
        return {**INSTANT_LINK, "conditions": "conditions.csv", **executor}

    def assertFollowsItsRule(self, config, run, **options):
        reference = Federation(config, self.shares, **options)
        self.assertClose(run.weights[:4], reference.follow(run.trace), 2e-5)
        self.assertEqual((run.summary["status"], run.summary["version"]), ("completed", len(reference.versions) - 1))
        return reference

    def assertReplays(self, run):
        replayed = Run(self.folder / "replayed")
        self.assertIn("weights are identical", self.sspfw("replay", run.folder, "--out", replayed.folder, "--force").stderr)
        self.assertSameFile(run, replayed)
