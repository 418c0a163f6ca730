"""The simulator's conditions and churn: the times that arithmetic gives, and runs that end, replay and resume under them."""
import math

from federated_rules import rounds_of
from federation import INSTANT_LINK, SIM, WHOLE_SHARES, Federated
from harness import simulated_only
from problems import FEDERATED, POLICIES, column, merged
from test_compression import ANSWER_HEADER, REQUEST_HEADER
from test_resume import DELAY, Resuming

PUSH_BYTES, ANSWER_BYTES = REQUEST_HEADER + 16, ANSWER_HEADER + 16
TWO_STEPS = {"plugin": "fedavg", "local_steps": 2}
DEADLINE = {**FEDERATED["fedavg"], "deadline": 0.09}


@simulated_only
class Times(Federated):
    def push_times(self, policy, executor, workers=2, **train):
        """Returns when each worker's pushes were handled."""
        self.last = self.train(self.regression(policy=policy, workers=workers, executor=executor, train={"epochs": None, **train}))
        return [[float(push["time"]) for push in self.last.trace if int(push["worker"]) == worker] for worker in range(workers)]

    def assertTimes(self, actual, expected):
        self.assertEqual([[round(time, 6) for time in times] for times in actual], expected)

    def test_each_worker_has_its_own_link(self):
        """Worker 0 takes 3 s to push and 2 s to pull. Worker 1 has only a latency, which changes."""
        executor = self.conditions("up,down,latency", (0, 0, PUSH_BYTES / 3, ANSWER_BYTES / 2, ""), (0, 1, "", "", 0.25), (2, 1, "", "", 1))
        self.assertTimes(self.push_times("asgd", executor, steps_per_worker=3), [[4, 10, 16], [1.25, 3.5, 6.5]])

    def test_a_chosen_client_first_pulls_the_weights(self):
        executor = self.conditions("up,down,latency", (0, 0, PUSH_BYTES / 3, ANSWER_BYTES / 2, ""), (0, 1, "", "", 0.25))
        self.assertTimes(self.push_times(TWO_STEPS, executor, rounds=2), [[7, 14], [2.5, 9.5]])

    def test_the_slower_of_two_links_sets_the_time(self):
        executor = self.conditions("up", (0, 0, PUSH_BYTES / 3), bandwidth=PUSH_BYTES / 2)
        self.assertTimes(self.push_times("asgd", executor, workers=1, steps=1), [[4]])
        executor = self.conditions("up", (0, 0, PUSH_BYTES), bandwidth=PUSH_BYTES / 2)
        self.assertTimes(self.push_times("asgd", executor, workers=1, steps=1), [[3]])

    def test_a_slowdown_holds_from_the_next_step(self):
        executor = self.conditions("slowdown", (1.5, 0, 3), (6, 0, 0.5), slowdown=[1, 2])
        self.assertTimes(self.push_times("asgd", executor, steps_per_worker=5), [[1, 2, 5, 8, 8.5], [2, 4, 6, 8, 10]])

    def test_the_server_works_on_one_push_at_a_time(self):
        executor = {**INSTANT_LINK, "server_time": 0.75}
        self.assertTimes(self.push_times("asgd", executor, 3, steps_per_worker=2), [[1.75, 4], [2.5, 4.75], [3.25, 5.5]])
        self.assertClose([self.last.summary["server"]["push_seconds"]], [6 * 0.75])
        self.push_times(TWO_STEPS, {**executor, "shards": 3}, rounds=2)
        self.assertClose(column(self.last.trace, "time"), [2.25, 2.5, 4.75, 5])

    def test_a_deadline_clears_the_servers_link(self):
        """Six answers would take 12 s. The first client's push is through after 2 + 2 + 5 s, and the second's never."""
        executor = {**INSTANT_LINK, "bandwidth": ANSWER_BYTES / 2}
        for more in {}, self.conditions("online", (0, 0, 1), **executor):
            self.push_times({**TWO_STEPS, "deadline": 10}, {**executor, **more}, 6, rounds=4)
            self.assertClose(column(self.last.trace, "time"), [9, 19, 29, 39])
            self.assertClose([self.last.summary["server"]["pull_seconds"]], [40])

    def test_a_worker_that_is_not_chosen_does_its_lost_work_again(self):
        executor = self.conditions("online", (3.5, 0, 0), (10, 0, 1))
        self.assertTimes(self.push_times({"plugin": "sync_avg", "local_steps": 2}, executor, steps_per_worker=6),
                         [[2, 12, 14], [2, 4, 14]])

    def test_a_client_that_goes_offline_loses_its_turn(self):
        executor = self.conditions("online", (3.5, 0, 0), (5, 0, 1))
        self.assertTimes(self.push_times(TWO_STEPS, executor, rounds=4), [[2, 8], [2, 4, 6, 8]])
        self.assertEqual(self.last.summary["participation"]["abandoned"], 1)

    def test_a_client_that_goes_offline_while_it_sends_loses_its_turn(self):
        executor = self.conditions("up,online", (0, 0, PUSH_BYTES / 3, ""), (4, 0, "", 0))
        self.assertTimes(self.push_times(TWO_STEPS, executor, rounds=2), [[], [2, 6]])

    def test_a_client_that_has_pushed_counts_though_it_is_offline(self):
        executor = self.conditions("online", (3, 0, 0), slowdown=[1, 2])
        self.assertTimes(self.push_times(TWO_STEPS, executor, rounds=2), [[2], [4, 8]])
        self.assertEqual(self.last.summary["metrics"]["clients"]["mean"], 1.5)

    def test_a_client_that_comes_online_is_started_at_once(self):
        executor = self.conditions("online", (0, 0, 0), (0.5, 0, 1))
        self.assertTimes(self.push_times({"plugin": "fedasync", "local_steps": 2}, executor, rounds=4), [[2.5, 4.5], [2, 4]])

    def test_churn_has_the_means_of_its_spells(self):
        """A quarter of the clients are online, and one stays so for a turn of 2 s with the probability exp(-2 / 5)."""
        config = self.federation(TWO_STEPS, workers=2000, executor={**INSTANT_LINK, "churn": {"online": 5, "offline": 15}},
                                 train={"partition": "full", "rounds": 10})
        summary = self.train(config).summary
        pushed, lost = summary["pushes"]["accepted"], summary["participation"]["abandoned"]
        self.assertAlmostEqual((pushed + lost) / 20000, 0.25, delta=0.03)
        self.assertAlmostEqual(pushed / (pushed + lost), math.exp(-2 / 5), delta=0.03)

    def test_a_bad_row_is_refused_with_its_line(self):
        self.refused(self.federation(TWO_STEPS, executor=self.conditions("online", (0, 1, 0), (5, 6, 1))), "conditions.csv:3")


@simulated_only
class Endings(Federated):
    def test_federated_policies_follow_their_rules_under_churn_and_replay(self):
        for policy in *FEDERATED.values(), DEADLINE:
            with self.subTest(policy):
                config = self.federation(policy, executor={**SIM, "churn": {"online": 0.1, "offline": 0.3}},
                                         train={**WHOLE_SHARES, "rounds": 20})
                run = self.train(config)
                self.assertFollowsItsRule(config, run)
                self.assertGreater(run.summary["participation"]["abandoned"], 5)
                self.assertReplays(run)

    def test_the_other_policies_spend_their_budget_under_churn(self):
        for policy in POLICIES.values():
            with self.subTest(policy):
                config = self.regression(policy=policy, executor=SIM)
                steady, run = self.train(config), self.train(config, "--set", "executor.churn={online: 0.1, offline: 0.3}")
                self.assertEqual((run.summary["status"], run.summary["steps"]), ("completed", 28))
                self.assertGreater(run.summary["train_seconds"], 1.5 * steady.summary["train_seconds"])
                if policy["plugin"] in ("sync_avg", "diloco"):
                    self.assertSameFile(run, steady)
                self.assertReplays(run)

    def outage(self, policy, *rows, **train):
        executor = self.conditions("online", *((time, client, online) for client in range(6) for time, online in rows))
        return self.train(self.federation(policy, executor=executor, train={"rounds": None, "steps": 120, **train}))

    def test_every_policy_waits_while_everyone_is_offline(self):
        for policy in *POLICIES.values(), *FEDERATED.values(), {**TWO_STEPS, "deadline": 3}:
            with self.subTest(policy):
                run = self.outage(policy, (0, 0), (2, 1), (8.5, 0), (1000, 1))
                times = column(run.trace, "time")
                self.assertEqual((run.summary["status"], run.summary["steps"]), ("completed", 120))
                self.assertEqual([time for time in times if time < 3 or 8.5 < time < 1000], [])
                self.assertTrue(min(times) < 8.5 and 1000 < max(times) < 1100, times)

    def test_every_policy_ends_when_everyone_is_gone_for_good(self):
        for policy in *POLICIES.values(), *FEDERATED.values():
            with self.subTest(policy):
                run = self.outage(policy, (7.5, 0))
                self.assertRegex(run.stderr, "warning: .*(offline for good|ever be online again)")
                self.assertEqual(run.summary["status"], "completed")
                self.assertTrue(run.summary["version"] > 0 and run.summary["train_seconds"] <= 7.5, run.summary)
                self.assertReplays(run)

    def test_seconds_end_a_run_in_an_outage(self):
        for policy in "asgd", "sync_avg", *FEDERATED.values():
            with self.subTest(policy):
                run = self.outage(policy, (7.5, 0), (1000, 1), seconds=50)
                self.assertEqual(run.summary["status"], "completed")
                self.assertLessEqual(run.summary["train_seconds"], 50)
                self.assertReplays(run)

    def test_spells_too_short_for_any_push_fail_the_run(self):
        executor = {**INSTANT_LINK, "step_time": 1000, "churn": {"online": 1, "offline": 1}}
        self.assertIn("gets nowhere", self.train(self.federation(TWO_STEPS, executor=executor), status=1).stderr)

    def test_policies_with_one_seed_meet_the_same_outages(self):
        executor = {**INSTANT_LINK, "churn": {"online": 10, "offline": 10}}
        first, second = (self.train(self.federation({"plugin": name, "local_steps": 2}, executor=executor, train={"rounds": 20}))
                         for name in ("fedavg", "scaffold"))
        self.assertEqual(rounds_of(first.trace), rounds_of(second.trace))
        self.assertGreater(len({tuple(clients) for clients in rounds_of(first.trace)}), 5)


@simulated_only
class Resumes(Resuming):
    def uneven(self, policy, **changes):
        self.table("conditions.csv", [(0, 0, 2e4, 3e4, 0.01), (0.2, 1, 1e4, "", 0.02)], "time,worker,up,down,latency")
        executor = {**SIM, "bandwidth": 1e5, "server_time": 0.002, "conditions": "conditions.csv",
                    "churn": {"online": 0.3, "offline": 0.2}}
        return merged(self.network(policy=policy, workers=8, executor=executor, eval={"every": "update"},
                                   train={"epochs": None, "rounds": 16, "delay": DELAY}), changes)

    def test_stops_change_nothing(self):
        for policy, changes in [*((policy, {}) for policy in [*FEDERATED.values(), DEADLINE, POLICIES["losp"], POLICIES["sync_avg"]]),
                                ({"plugin": "periodic", "period": 0.03}, {}), (FEDERATED["fedbuff"], {"executor": SIM}),
                                (FEDERATED["scaffold"], {"compression": {"type": "topk", "fraction": 0.2}})]:
            with self.subTest(policy=policy, changes=changes):
                self.assertReplays(self.assertStopsChangeNothing(self.uneven(policy, **changes), stops=(3, 8, 11, 5)))

    def test_more_rounds_are_as_if_they_had_been_planned(self):
        for policy in *FEDERATED.values(), DEADLINE:
            with self.subTest(policy):
                config = self.uneven(policy)
                run = self.segment(config, run=self.segment(merged(config, {"train": {"rounds": 7}})))
                self.assertIn("resuming at version 7", run.stderr)
                planned = self.segment(config)
                for name in "model.safetensors", "trace.csv", "summary.json":
                    self.assertSameFile(run, planned, name)
                expected = planned.metrics
                # The shorter run's last row came before the weights were sent out for round 8.
                self.assertLess(int(run.metrics[6]["bytes_sent"]), int(expected[6]["bytes_sent"]))
                expected[6]["bytes_sent"] = run.metrics[6]["bytes_sent"]
                self.assertEqual(run.metrics, expected)
                self.assertReplays(run)

    def test_more_rounds_under_a_policy_that_does_not_choose(self):
        for policy in "asgd", "sync_avg", {"plugin": "periodic", "period": 0.03}:
            with self.subTest(policy):
                run = self.segment(self.uneven(policy), run=self.segment(self.uneven(policy, train={"rounds": 7})))
                self.assertEqual(column(run.metrics, "version"), list(range(1, 17)))
                self.assertReplays(run)

    def test_more_steps_or_seconds(self):
        for key, first, second in ("steps", 31, 70), ("seconds", 0.4, 1):
            for policy in DEADLINE, FEDERATED["fedbuff"]:
                with self.subTest(key, policy=policy):
                    run = self.segment(self.uneven(policy, train={"rounds": None, key: first}))
                    self.segment(self.uneven(policy, train={"rounds": None, key: second}), run=run)
                    self.assertEqual(run.summary["steps" if key == "steps" else "train_seconds"], second)
                    self.assertReplays(run)

    def test_another_executor_goes_on_with_the_work_under_way(self):
        for policy in DEADLINE, FEDERATED["scaffold"], FEDERATED["fedbuff"]:
            with self.subTest(policy):
                run = self.segment(self.uneven(policy), stop=20)
                self.segment(self.uneven(policy, executor={"type": "threads", "threads": 2}), stop=20, run=run)
                self.assertEqual(self.segment(self.uneven(policy), run=run).summary["version"], 16)
                self.assertReplays(run)

    def test_another_population_is_refused(self):
        run = self.segment(self.uneven(DEADLINE), stop=5)
        self.assertIn("cannot resume with other `workers` than 8", self.segment(self.uneven(DEADLINE, workers=9), run=run, status=2).stderr)
