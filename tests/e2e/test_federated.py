"""Policies that choose who computes: their rules, deadlines, budgets, and what a run says of them."""
import math
import statistics
from collections import Counter

import federated_rules
from cluster import Cluster, on_shards, slow
from federated_rules import Federation, rounds_of
from federation import INSTANT_LINK, SIM, SIZES, THREADS, WHOLE_SHARES, Federated
from harness import read_csv, simulated_only
from problems import FEDERATED, START, TRIGGER, column, linear_rows, merged
from test_compression import ANSWER_HEADER, REQUEST_HEADER, TopK, bf16
from test_report import read_page

VARIANTS = [
    {"plugin": "fedavg"},
    {"plugin": "fedavg", "clients": 4, "local_epochs": 2, "weights": "equal", "outer": {"plugin": "sgd", "lr": 0.7, "momentum": 0.5}},
    {"plugin": "scaffold", "local_epochs": 2, "outer": {"plugin": "sgd", "lr": 0.8}},
    {"plugin": "fedbuff", "buffer": 3, "mu": 1, "outer": {"plugin": "sgd", "lr": 0.5}},
    {"plugin": "fedasync", "alpha": 0.3, "exponent": 1, "mu": 1},
]


class Rules(Federated):
    def test_every_policy_follows_its_rule_and_replays(self):
        for executor in SIM, THREADS:
            for policy in [*FEDERATED.values(), *VARIANTS]:
                with self.subTest(policy=policy, executor=executor):
                    config = self.federation(policy, executor=executor, schedule="linear", train={"clip_norm": 4})
                    run = self.train(config)
                    reference = self.assertFollowsItsRule(config, run, schedule=lambda version: 1 - version / 8)
                    self.assertEqual(run.summary["version"], 8)
                    self.assertClose([run.summary["metrics"]["drift"]["mean"]], [statistics.mean(reference.drifts)])
                    self.assertEqual(column(run.trace, "steps", int),
                                     [reference.clients[worker].steps for worker in column(run.trace, "worker", int)])
                    self.assertReplays(run)

    @simulated_only
    def test_halves_that_share_no_memory_give_the_same(self):
        for policy in FEDERATED.values():
            config = self.federation(policy)
            self.assertSameFile(self.train(config), self.train({**config, "executor": {**SIM, "serialize": True}}))

    @simulated_only
    def test_clients_are_drawn_uniformly_by_the_seed(self):
        config = self.federation({"plugin": "fedavg", "clients": 2, "local_steps": 1}, train={"rounds": 1500})
        rounds = rounds_of(self.train(config).trace)
        pairs = Counter(frozenset(clients) for clients in rounds)
        self.assertEqual(({len(pair) for pair in pairs}, len(pairs)), ({2}, 15))
        self.assertLess(sum((count - 100) ** 2 / 100 for count in pairs.values()), 36.1)  # chi-squared at p = 0.001
        self.assertNotEqual(rounds_of(self.train(merged(config, {"seed": 4, "train": {"rounds": 9}})).trace), rounds[:9])

    @simulated_only
    def test_as_many_compute_at_once_as_the_policy_says(self):
        trace = self.train(self.federation(FEDERATED["fedbuff"], executor={**SIM, **INSTANT_LINK}, train={"rounds": 30})).trace
        turns = list(zip(column(trace, "started"), column(trace, "finished")))
        self.assertEqual({sum(start <= time + 1e-6 < end for start, end in turns) for time, _ in turns[:40]}, {3})

    @simulated_only
    def test_steps_that_are_not_finite_are_left_out(self):
        rows = linear_rows(sum(SIZES))
        rows[0][0] = rows[4][0] = TRIGGER  # the only batch of client 0, and the first of three of client 1
        for name in FEDERATED:
            with self.subTest(name):
                config = self.federation({"plugin": name}, rows, model="faulty_model")
                run = self.train(config)
                self.assertFollowsItsRule(config, run)
                self.assertEqual({push["worker"] for push in run.trace if push["verdict"] == "invalid"}, {"0"})

    @simulated_only
    def test_scaffold_stands_still_at_a_rate_that_has_decayed_to_almost_nothing(self):
        run = self.train(self.federation({"plugin": "scaffold"}, optimizer={"plugin": "sgd", "lr": 1e-42}))
        self.assertClose(run.weights, START)

    @simulated_only
    def test_buffers_have_the_weights_of_their_clients(self):
        run = self.train(self.federation({"plugin": "fedavg", "local_steps": 1}, model="faulty_model", train={"rounds": 1}))
        self.assertClose(run.tensors["latest"][1], [sum(len(rows) * rows[0][3] for rows in self.shares) / sum(SIZES)])

    @simulated_only
    def test_compression_keeps_each_clients_own_feedback(self):
        for compression, make in [("bf16", lambda: lambda change: list(map(bf16, change))),
                                  ({"type": "topk", "fraction": 0.5}, lambda: TopK(4, 2))]:
            for name in "fedavg", "fedbuff":
                with self.subTest(name, compression=compression):
                    config = self.federation(FEDERATED[name], compression=compression)
                    run, reference = self.train(config), Federation(config, self.shares)
                    for client in reference.clients:
                        client.compress = make()
                    self.assertClose(run.weights, reference.follow(run.trace), 2e-5)
                    self.assertReplays(run)

    @simulated_only
    def test_extra_vectors_count_as_bytes_and_own_vectors_do_not(self):
        for name, vectors in ("fedavg", 1), ("scaffold", 2):
            summary = self.train(self.federation(FEDERATED[name])).summary
            self.assertEqual(summary["bytes"], {"pushed": 24 * (REQUEST_HEADER + 16 * vectors),
                                                "pulled": 24 * (ANSWER_HEADER + 16 * vectors)})


class Deadlines(Federated):
    def with_deadline(self, seconds, **changes):
        return self.federation({"plugin": "fedavg", "local_steps": 2, "deadline": seconds}, **changes)

    @simulated_only
    def test_a_round_goes_on_without_those_that_are_late(self):
        config = self.with_deadline(5, executor={**INSTANT_LINK, "slowdown": [1, 2, 3]}, eval={"every": "update"})
        run = self.train(config)
        self.assertFollowsItsRule(config, run)
        self.assertEqual([sorted(clients) for clients in rounds_of(run.trace)], 8 * [[0, 1, 3, 4]])
        self.assertClose(column(run.metrics, "time"), range(5, 45, 5), 1e-9)
        self.assertEqual(column(run.metrics, "clients"), 8 * [4])
        self.assertEqual((run.summary["steps"], run.summary["participation"]["abandoned"]), (8 * 4 * 2, 8 * 2))
        self.assertReplays(run)

    @simulated_only
    def test_a_round_does_not_wait_for_its_deadline(self):
        self.assertClose([self.train(self.with_deadline(5, executor=INSTANT_LINK)).summary["train_seconds"]], [16], 1e-9)

    @simulated_only
    def test_abandoned_batches_are_not_repeated_and_an_empty_round_makes_no_version(self):
        executor = self.conditions("slowdown", *((time, client, factor) for client in range(6) for time, factor in [(0, 9), (5, 1)]))
        config = self.with_deadline(5, executor=executor)
        run, reference = self.train(config), Federation(config, self.shares)
        for client in reference.clients:
            client.position = 2
        self.assertClose(run.weights, reference.follow(run.trace))
        self.assertClose([run.summary["train_seconds"], run.summary["version"]], [5 + 8 * 2, 8], 1e-9)

    @simulated_only
    def test_a_deadline_that_nobody_meets_ends_the_run(self):
        config = self.with_deadline(1, executor=INSTANT_LINK)
        self.assertIn("Allow more time", self.train(config, status=1).stderr)
        summary = self.train(merged(config, {"train": {"seconds": 50}})).summary
        self.assertEqual((summary["version"], summary["train_seconds"]), (0, 50))


class InRealTime:
    """Timers, extras and metrics where the order of events is not known beforehand. `execute` runs a config."""

    def test_a_deadline(self):
        delay = {"type": "constant", "mean": 0.001, "slowdown": [1, 1, 1, 1, 1, 60000]}
        config = self.federation({"plugin": "fedavg", "local_steps": 2, "deadline": 0.1},
                                 train={**WHOLE_SHARES, "rounds": 3, "delay": delay})
        run = self.execute(config)
        self.assertFollowsItsRule(config, run)
        self.assertNotIn(5, column(run.trace, "worker", int))
        self.assertTrue(0.3 <= run.summary["train_seconds"] < 60, run.summary["train_seconds"])
        self.assertReplays(run)

    def test_a_timer_with_extras_and_metrics(self):
        delay = {"type": "exponential", "mean": 0.004}
        run = self.execute(self.federation({"plugin": "periodic", "period": 0.005}, optimizer={"plugin": "sgd", "lr": 0.02},
                                           train={**WHOLE_SHARES, "rounds": 12, "delay": delay}))
        self.assertClose(run.weights, federated_rules.periodic(run.trace, self.shares, 0.02))
        metrics = run.summary["metrics"]
        self.assertEqual((metrics["pushes"]["count"], metrics["rows"]["count"]), (12, len(run.trace)))
        self.assertClose([metrics["pushes"]["mean"], metrics["rows"]["mean"]],
                         [len(run.trace) / 12, statistics.mean(SIZES[worker] for worker in column(run.trace, "worker", int))])
        self.assertGreaterEqual(metrics["lateness"]["mean"], 0)
        self.assertGreaterEqual(run.summary["train_seconds"], 12 * 0.005)
        self.assertReplays(run)


class OnThreads(InRealTime, Federated):
    def execute(self, config):
        return self.train({**config, "executor": THREADS})


@slow
class OnShards(InRealTime, Federated, Cluster):
    def execute(self, config, shards=2, **options):
        return self.on_ranks(shards + 2, {**config, "executor": on_shards(shards)}, **options)

    def test_own_vectors_resume_on_another_number_of_shards(self):
        config = self.federation(FEDERATED["scaffold"])
        run = self.execute(config, shards=3, resume=self.execute(merged(config, {"train": {"rounds": 4}})))
        self.assertIn("resuming at version 4", run.stderr)
        self.assertFollowsItsRule(config, run)
        self.assertSameFile(run, self.train(config))
        self.assertReplays(run)


@simulated_only
class Budgets(Federated):
    def test_rounds_end_a_policy_that_does_not_choose(self):
        for policy, pushes in ("asgd", 8), ("sync_avg", 48):
            run = self.train(self.federation(policy))
            self.assertEqual((run.summary["status"], run.summary["version"], len(run.trace)), ("completed", 8, pushes))
            self.assertReplays(run)

    def test_steps_are_exact_and_what_is_buffered_is_applied(self):
        for policy in FEDERATED.values():
            with self.subTest(policy):
                run = self.train(self.federation(policy, train={"rounds": None, "steps": 20}))
                self.assertEqual(sorted(column(run.trace, "steps", int)), [2] + 6 * [3])
                self.assertEqual(run.summary["version"], {"fedbuff": 4, "fedasync": 7}.get(policy["plugin"], 3))

    def test_seconds_drop_the_work_under_way(self):
        summary = self.train(self.federation(FEDERATED["fedavg"], executor=INSTANT_LINK, train={"seconds": 10})).summary
        self.assertEqual([summary[key] for key in ("version", "steps", "train_seconds")], [3, 27, 10])

    def test_a_schedule_counts_rounds_or_steps(self):
        for schedule, factor in [("cosine", lambda version: (1 + math.cos(math.pi * version / 8)) / 2),
                                 ({"type": "step", "every": 3, "factor": 0.5, "unit": "rounds"}, lambda version: 0.5 ** (version // 3)),
                                 ({"type": "linear", "steps": 90}, lambda version: 1 - 9 * version / 90)]:
            run = self.train(self.federation(FEDERATED["fedavg"], schedule=schedule))
            self.assertClose(column(run.metrics, "lr"), [0.02 * factor(version) for version in range(1, 9)], 1e-8)


class Messages(Federated):
    def test_refusals(self):
        for changes, fragment in [
                ({"train": {"epochs": 2}}, "`train.epochs` is for workers that all compute"),
                ({"train": {"steps_per_worker": 2}}, "use `train.rounds`"),
                ({"train": {"tolerance": 0.1}}, "`train.tolerance` is for"),
                ({"train": {"rounds": None}}, "needs a budget"),
                ({"workers": 10_000_001}, "10000000"),
                ({"workers": None, "roles": {"learner": {"count": 6}}}, "cannot be used with `roles`"),
                ({"policy": {"plugin": "fedavg", "deadline": 0}}, "above 0"),
                ({"policy": {"plugin": "scaffold", "mu": 1}}, "no option `mu`"),
                ({"policy": "fedasync", "compression": "bf16"}, "cannot be compressed"),
                ({"executor": {"type": "threads", "churn": {"online": 1, "offline": 1}}}, "churn")]:
            with self.subTest(changes):
                self.refused(merged(self.federation("fedavg"), changes), fragment)

    @simulated_only
    def test_more_clients_than_workers_are_all_of_them(self):
        run = self.train(self.federation({"plugin": "fedavg", "clients": 7}))
        self.assertEqual(run.stderr.count("`policy.clients` is 7, and there are only 6 workers"), 1)
        self.assertEqual({len(clients) for clients in rounds_of(run.trace)}, {6})

    def test_the_progress_line_counts_rounds(self):
        """The first line comes after two seconds. By then one run is in its first round, and the other in a later one."""
        started = [self.start(self.federation({"plugin": "fedavg", "local_steps": 1}, executor=THREADS, train={
            "rounds": 1000, "delay": {"type": "constant", "mean": 0.01, "slowdown": [1, slowdown]}})) for slowdown in (1e5, 1)]
        first, later = (next(line for line in process.stderr if "%" in line) for process, _ in started)
        self.assertRegex(first, r"^  0% .* round 0/1000 ")
        self.assertNotIn("left", first)
        percent, rounds = int(later.split("%")[0]), int(later.split("round ")[1].split("/")[0])
        self.assertAlmostEqual(percent, rounds / 10, delta=1)
        self.assertRegex(later, r"drift \S+  clients 6  .* left$")


@simulated_only
class Results(Federated):
    def population(self, workers):
        return self.train(self.federation({"plugin": "fedavg", "clients": 50, "local_steps": 2}, workers=workers,
                                          executor={**INSTANT_LINK, "slowdown": [1, 1, 1, 5]},
                                          train={"partition": "full", "rounds": 4}))

    def test_a_small_population_is_listed_whole(self):
        run = self.population(1000)
        pushes = Counter(column(run.trace, "worker", int))
        self.assertEqual([worker["accepted"] for worker in run.summary["staleness"]["per_worker"]],
                         [pushes[worker] for worker in range(1000)])
        self.assertEqual(run.summary["participation"], {"max_active": 50, "chosen": len(pushes), "abandoned": 0})

    def test_a_large_population_has_quantiles_and_small_files(self):
        for workers in 100_001, 10_000_000:
            run = self.population(workers)
            seconds = Counter()
            for worker in column(run.trace, "worker", int):
                seconds[worker] += 10 if worker % 4 == 3 else 2
            ordered, staleness = sorted(seconds.values()), run.summary["staleness"]
            self.assertNotIn("per_worker", staleness)
            self.assertClose(staleness["per_worker_quantiles"]["compute_seconds"],
                             [ordered[int((len(ordered) - 1) * percent / 100 + 0.5)] for percent in range(101)])
            self.assertGreater(max(seconds), 0.9 * workers)
            self.assertLess(max(path.stat().st_size for path in run.folder.iterdir()), 200_000)

    def test_a_policys_metrics_reach_the_report_and_a_sweep(self):
        cases = [{"name": "plain"}, {"name": "proximal", "policy.mu": 5}]
        config = self.federation({"plugin": "fedavg", "clients": 3}, sweep={"cases": cases, "seeds": 2, "baseline": "plain"})
        self.sspfw("sweep", self.write("sweep.yaml", config), "--out", "sweep")
        drifts = {}
        for case, mu in ("plain", 0), ("proximal", 5):
            changed = {**config, "policy": {**config["policy"], "mu": mu}}
            runs = [self.train({**changed, "seed": seed}) for seed in (3, 4)]
            drifts[case] = statistics.mean(statistics.mean(self.assertFollowsItsRule(changed, run).drifts) for run in runs)
        results = {row["case"]: row for row in read_csv(self.folder / "sweep/results.csv")}
        self.assertClose([float(results["proximal"][name]) for name in ("mean_drift", "mean_drift_diff", "last_clients", "rounds")],
                         [drifts["proximal"], drifts["proximal"] - drifts["plain"], 3, 8])
        for folder in runs[0].folder, self.folder / "sweep":
            self.assertIn("drift", read_page(folder / "report.html").text)
            self.assertTrue((folder / "report-plots/drift-by-rounds.svg").exists())
