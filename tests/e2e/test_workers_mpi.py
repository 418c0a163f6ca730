"""Named servers, roles and queues, on MPI ranks."""
import signal

from cluster import Cluster, on_shards, signal_rank, slow
from roles import Roles, act, role, server, weights_of


def placed(config, **ranks):
    return {**config, "servers": {name: {**section, "rank": ranks.get(name)} for name, section in config["servers"].items()}}


class Placement(Cluster, Roles):
    def test_servers_on_their_own_ranks_replay_in_one_process(self):
        run = self.on_ranks(5, placed(self.everything(), shared=1, chain=2, late=0))
        self.assertEqual(run.summary["steps"], 200)
        self.assertReplaysAll(run)

    @slow
    def test_shards_and_a_chosen_rank_together(self):
        config = self.everything(executor=on_shards(2), train={"seconds": 0.3})
        self.assertReplaysAll(self.on_ranks(4, placed(config, late=2)))

    @slow
    def test_rounds_give_the_same_wherever_the_server_is(self):
        config = {"servers": {"a": server("sync_avg"), "b": server("diloco")}, "train": {"steps_per_worker": 60},
                  "roles": {"reader": role(2, act("pull", "a")), "learner": role(3, act("learn", "a"), act("learn", "b"))}}
        self.assertSameWeights(self.train(config), self.on_ranks(4, placed(config, a=1)))

    @slow
    def test_the_built_in_worker_trains_a_server_on_another_rank(self):
        config = self.network(policy="sync_avg")
        config["servers"] = {"model": {key: config.pop(key) for key in ("model", "policy", "optimizer")}}
        self.assertSameWeights(self.train(config), self.on_ranks(3, placed(config, model=1)))

    @slow
    def test_a_saved_choice_crosses_ranks(self):
        config = {"servers": {"a": self.from_zeros(lr=1)}, "train": {"steps": 10**9},
                  "roles": {"learner": role(1, act("constant", "a"), act("save", start=20), act("stop", start=30))}}
        self.assertEqual(weights_of(self.on_ranks(3, placed(config, a=1)), "a"), [-20] * 4)

    @slow
    def test_too_few_ranks(self):
        self.assertIn("need at least 4 ranks", self.on_ranks(3, placed(self.everything(), late=2), status=2).stderr)


class Resuming(Cluster, Roles):
    def long(self, **changes):
        train = {"steps": 3000, "delay": {"type": "exponential", "mean": 0.003}}
        return self.everything(train=train, checkpoint={"every_seconds": 0.05}, **changes)

    @slow
    def test_a_killed_job_goes_on_with_its_servers_elsewhere(self):
        job = self.until_checkpoint(self.start_ranks(4, placed(self.long(), shared=1, late=1)))
        signal_rank(job, 1, signal.SIGKILL)
        job.wait()
        run = self.on_ranks(5, placed(self.long(executor=on_shards(2)), chain=2), resume=job.run)
        self.assertIn("resuming at version", run.stderr)
        self.assertEqual(run.summary["steps"], 3000)
        self.assertReplaysAll(run)

    @slow
    def test_a_job_that_lost_a_worker_rank_goes_on(self):
        config = self.long(executor=on_shards(1, timeout=0.5))
        job = self.until_checkpoint(self.start_ranks(3, config))
        signal_rank(job, 2, signal.SIGSTOP)
        self.assertIn("saved a checkpoint of the server", self.finish(job, 1).stderr)
        run = self.on_ranks(3, self.long(), resume=job.run)
        self.assertEqual(run.summary["steps"], 3000)
        self.assertReplaysAll(run)
