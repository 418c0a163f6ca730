"""`train.freeze`, `train.groups` and `train.init_skip`, against PyTorch's parameter groups and hand computation."""
import json
import random
import shutil
import struct

import rules
from cluster import Cluster, on_shards, slow
from harness import SOURCE, read_tensors, write_tensors
from problems import POLICIES, START, Training, merged
from test_compat import compile_c

FIXTURE = json.loads((SOURCE / "tests/fixtures/training/groups.json").read_text())
DECAYING = {"plugin": "adamw", "lr": 0.01, "weight_decay": 0.5}


def bits(tensor):
    return struct.pack(f"{len(tensor[1])}f", *tensor[1])


class Tuning(Training):
    def mlp(self, case, **changes):
        """Returns the config of one of the fixture's cases."""
        write_tensors(self.folder / "mlp.safetensors", FIXTURE["start"])
        train = {"batch_size": FIXTURE["batch_size"], "epochs": FIXTURE["epochs"], "init": "mlp.safetensors", **case["train"]}
        config = self.regression(FIXTURE["rows"], workers=1, model={"plugin": "mlp", "hidden": [5]},
                                 optimizer=case["optimizer"], train=train)
        return merged(config, changes)

    def sparse(self, **changes):
        """Returns a config for a factorization machine on sparse rows."""
        rng = random.Random(3)
        lines = [f"{rng.randint(0, 1)} " + " ".join(f"{column}:{rng.randint(1, 4) / 2}" for column in sorted(rng.sample(range(1, 40), 4)))
                 for _ in range(60)]
        return merged({"workers": 2, "executor": "sim", "policy": "asgd", "model": {"plugin": "fm", "factors": 3},
                       "dataset": {"plugin": "libsvm", "train": self.write("rows.svm", "\n".join(lines) + "\n")},
                       "optimizer": {"plugin": "sgd", "lr": 0.1}, "train": {"batch_size": 5, "epochs": 3}}, changes)

    def first_tensors(self, config):
        """Returns the weights that the config starts from. Its buffers have moved."""
        return self.train(merged(config, {"optimizer": {"plugin": "sgd", "lr": 0}, "policy": "asgd", "executor": "sim",
                                          "train": {"freeze": None, "groups": None}})).tensors

    def assertOnlyFrozenStay(self, tensors, first, frozen):
        self.assertEqual({name for name in first if bits(tensors[name]) == bits(first[name])}, set(frozen))

    def release_plugin(self, name):
        release = SOURCE / "tests/compat/1"
        compile_c(release / "include", release / f"plugins/{name}.c", self.folder / f"{name}.so", "-shared", "-fPIC")
        return f"./{name}.so"


class Groups(Tuning):
    def test_they_match_pytorch_on_the_server_and_on_workers(self):
        copying = {"plugin": "diloco", "local_steps": 4, "outer": {"plugin": "sgd", "lr": 1}}
        for case in FIXTURE["cases"]:
            for policy in "asgd", {"plugin": "model_server", "local_steps": 3}, copying:
                with self.subTest(optimizer=case["optimizer"], train=case["train"], policy=policy):
                    self.assertClose(self.train(self.mlp(case, policy=policy)).weights, case["weights"], 5e-6)

    def test_plain_local_steps_take_the_factors(self):
        case = FIXTURE["plain"]
        self.assertClose(self.train(self.mlp(case, policy={"plugin": "sync_avg", "local_steps": 4})).weights, case["weights"])

    def test_a_factor_for_all_is_another_rate(self):
        optimizers = [({"plugin": "sgd", "momentum": 0.5}, POLICIES), ({"plugin": "ftrl", "l1": 0.1}, ["asgd"]),
                      ({"plugin": self.release_plugin("old_optimizer")}, ["asgd"])]
        for optimizer, policies in optimizers:
            for name in policies:
                with self.subTest(optimizer=optimizer, policy=name):
                    config = self.regression(executor="sim", policy=POLICIES[name], schedule="cosine")
                    scaled = merged(config, {"optimizer": {**optimizer, "lr": 0.04},
                                             "train": {"groups": [{"match": "*", "lr_factor": 0.25}]}})
                    self.assertEqual(self.train(scaled).weights,
                                     self.train({**config, "optimizer": {**optimizer, "lr": 0.01}}).weights)

    def test_sparse_pushes_give_what_dense_ones_do(self):
        groups = [{"match": "bias", "weight_decay": 0.3}, {"match": "weight", "lr_factor": 3}]
        for optimizer in {"plugin": "sgd", "lr": 0.1}, {"plugin": "adagrad", "lr": 0.1}, DECAYING:
            for keys in {"groups": groups}, {"groups": groups, "freeze": "factors", "clip_norm": 0.1}:
                with self.subTest(optimizer=optimizer, **keys):
                    config = self.sparse(optimizer=optimizer, train=keys, workers=1)
                    self.assertClose(self.train(config).weights, self.train({**config, "policy": "sa_asgd"}).weights)

    def test_what_cannot_honour_them_is_refused_by_name(self):
        decay, factor = ({"groups": [{"match": "bias", key: 0.5}]} for key in ("weight_decay", "lr_factor"))
        self.refused(self.regression(optimizer="ftrl", train=decay), "config1.yaml:", "optimizer `ftrl` has no `weight_decay`")
        for policy, train, message in [("editing_policy", decay, "without the optimizer, so `groups` cannot"),
                                       (self.release_plugin("old_losp"), factor, "`lr_factor` in `groups` cannot")]:
            stderr = self.train(self.regression(policy=policy, train=train), status=1).stderr
            self.assertIn(message, stderr)
            self.assertIn(policy.strip("./").removesuffix(".so"), stderr)

    def test_a_pattern_that_matches_nothing_is_refused_with_real_names(self):
        case = FIXTURE["plain"]
        for keys, hint in [({"freeze": ["0.weight", "0.wieght"]}, "did you mean `0.weight`?"),
                           ({"freeze": "2"}, "did you mean `2.*`?"),
                           ({"init_skip": "head.*"}, "It has `0.weight`, `0.bias`, `2.weight`, `2.bias`"),
                           ({"groups": [{"match": "*.gain"}]}, "`*.gain` matches no trained tensor"),
                           ({"groups": [{"match": []}]}, "at least one pattern"),
                           ({"freeze": "*"}, "nothing is left to learn")]:
            self.refused(self.mlp(case, train=keys), ".yaml:", hint)


class Freezing(Tuning):
    def test_frozen_tensors_keep_their_bits_under_every_policy(self):
        train = {"freeze": ["0.weight", "1.running_var", "4.bias"], "epochs": 2, "clip_norm": 1}
        config = self.network(optimizer=DECAYING, executor="sim", train=train)
        first = {**self.first_tensors(config), "1.running_mean": ([6], [0] * 6), "1.running_var": ([6], [1] * 6)}
        shrinking = {"plugin": "diloco", "local_steps": 3, "outer": DECAYING}
        cases = [{"policy": policy} for policy in [*POLICIES.values(), shrinking, "editing_policy"]]
        cases += [{"compression": "bf16"}, {"compression": {"type": "topk", "fraction": 0.5}}, {"executor": "threads"},
                  {"optimizer": {"plugin": "ftrl", "l1": 0.01}}, {"optimizer": self.release_plugin("old_optimizer")}]
        for changes in cases:
            with self.subTest(**changes):
                tensors = self.train({**config, **changes}).tensors
                for name in train["freeze"]:
                    self.assertEqual(bits(tensors[name]), bits(first[name]), name)
                for name in "1.running_mean", "1.weight", "4.weight":
                    self.assertNotEqual(tensors[name], first[name], name)

    def test_frozen_sparse_tensors_keep_their_bits(self):
        first = self.first_tensors(self.sparse())
        for policy in "asgd", "sync_avg", "grad_server":
            for optimizer in DECAYING, {**DECAYING, "lazy": True}:
                run = self.train(self.sparse(policy=POLICIES[policy], optimizer=optimizer, train={"freeze": "factors"}))
                self.assertOnlyFrozenStay(run.tensors, first, ["factors"])

    def test_workers_compute_with_the_frozen_values_whatever_a_policy_writes(self):
        run = self.train(self.regression(workers=1, policy="editing_policy", train={"freeze": "weight", "batch_size": 25}))
        server = worker = START[3]
        for _ in range(2):
            worker = (worker / 2 + 0.125) / 2 + 0.125  # `begin`, and the first step
            server = server / 2 + 0.125 - 0.0625 * rules.gradient([*START[:3], worker], self.rows)[3]
            worker = server + 0.25
        self.assertClose(run.weights, [*START[:3], server])

    def test_a_model_may_skip_their_gradient_and_may_declare_them(self):
        config = self.regression(executor="sim", optimizer=DECAYING, compression={"type": "topk", "fraction": 0.25},
                                 train={"freeze": "weight", "clip_norm": 0.5})
        expected = self.train(config).weights
        self.assertClose(expected[:3], START[:3])
        self.assertNotEqual(expected[3], START[3])
        for options, freeze in ({}, "weight"), ({"poison": True}, "weight"), ({"frozen": 1}, None):
            with self.subTest(options=options):
                skipping = merged({**config, "model": {"plugin": "skipping_model", **options}}, {"train": {"freeze": freeze}})
                self.assertClose(self.train(skipping).weights, expected)
                path = self.write("skipping.yaml", skipping)
                self.assertRegex(self.sspfw("check", path).stdout, r"frozen +3\n# trained +1\n")
                self.assertIn("for 1 weights", self.sspfw("plugin", "check", path).stdout)
        self.refused(self.regression(model={"plugin": "skipping_model", "frozen": 2}), "declares all its weights frozen")

    def test_a_checkpoint_starts_a_run_that_freezes_other_tensors(self):
        config = self.mlp(FIXTURE["plain"])
        earlier = self.train(config)
        run = self.train(merged(config, {"train": {"init": earlier.folder / "checkpoint.safetensors", "freeze": "0.*"}}))
        self.assertOnlyFrozenStay(run.tensors, earlier.tensors, ["0.weight", "0.bias"])

    def test_a_run_of_the_first_release_does_not_resume_with_them(self):
        release = SOURCE / "tests/compat/1"
        shutil.copytree(release / "inputs", self.folder, dirs_exist_ok=True)
        shutil.copytree(release / "stored/bundled", self.folder / "old")
        for key, value in ("freeze", "0.bias"), ("groups", "[{match: 0.bias, lr_factor: 2}]"):
            refusal = self.sspfw("run", "bundled.yaml", "--out", "old", "--resume", "--set", f"train.{key}={value}", status=2)
            self.assertIn(f"`train.{key}` is set, and the checkpoint was made without it", refusal.stderr)

    def test_check_counts_them(self):
        config = self.write("c.yaml", self.mlp(FIXTURE["plain"], train={"freeze": "0.*"}))
        self.assertRegex(self.sspfw("check", config).stdout, r"total +26\n# frozen +20\n# trained +6\n")

    def test_a_run_resumes_without_its_first_weights_and_replays(self):
        for policy in "asgd", POLICIES["diloco"]:
            with self.subTest(policy=policy):
                config = self.mlp(FIXTURE["cases"][5], policy=policy, train={"init_skip": "2.*", "epochs": 6})
                whole, part = self.train(config), self.train(merged(config, {"train": {"epochs": 3}}))
                rest = self.write("rest.yaml", merged(config, {"train": {"init": None}}))
                self.sspfw("run", rest, "--out", part.folder, "--resume")
                self.assertEqual(part.weights, whole.weights)
                replayed = self.sspfw("replay", whole.folder, "--out", "replayed", "--force")
                self.assertIn("the weights are identical", replayed.stderr)
        for key, value in ("freeze", "0.bias"), ("freeze", "null"), ("groups", "null"):
            refusal = self.sspfw("run", rest, "--out", part.folder, "--resume", "--set", f"train.{key}={value}", status=2)
            self.assertIn(f"cannot resume: `train.{key}`", refusal.stderr)

    def test_each_named_server_has_its_own_keys(self):
        case = FIXTURE["cases"][1]
        config = self.mlp(case)
        server = {key: config.pop(key) for key in ("model", "policy", "optimizer")}
        server.update({key: config["train"].pop(key) for key in ("init", "groups")})
        self.refused({**config, "servers": {"net": server}}, "each server has its own `freeze`")
        server["freeze"] = config["train"].pop("freeze")
        run = self.train({**config, "servers": {"net": server}})
        tensors = read_tensors(run.folder / "net.safetensors")[0]
        self.assertClose([value for _, values in tensors.values() for value in values], case["weights"], 5e-6)

    def test_worker_plugins_cannot_change_them(self):
        """The agents of `a3c` push gradients, and the learners of `impala` push weights."""
        for example in "a3c", "impala":
            arguments = ["run", SOURCE / f"examples/rl/{example}.yaml", "--set", "executor=sim",
                         "--set", "servers.actor.freeze=0.weight", "--force", "--out", example]
            ends = []
            for steps in 1000, 2000:
                self.sspfw(*arguments, "--set", f"train.steps={steps}")
                ends.append(read_tensors(self.folder / example / "actor.safetensors")[0])
            self.assertOnlyFrozenStay(*ends, ["0.weight"])
        refusal = self.sspfw(*arguments, "--set", "servers.actor.groups=[{match: 0.bias, lr_factor: 2}]", status=2)
        self.assertIn("`groups` cannot apply", refusal.stderr)


class Skipping(Tuning):
    def test_skipped_tensors_start_as_they_would_without_init(self):
        config = self.mlp(FIXTURE["plain"])
        fresh = self.first_tensors(merged(config, {"train": {"init": None}}))
        body = {name: FIXTURE["start"][name] for name in ("0.weight", "0.bias")}
        for head, skip in [({}, "2.*"), ({"2.weight": ([2, 5], [1] * 10), "2.bias": ([1], [7])}, "2.*"),
                           ({"fc.weight": ([1], [1])}, ["2.*", "fc.*"])]:
            write_tensors(self.folder / "mlp.safetensors", {**body, **head})
            self.refused(config, "list it in `init_skip`")
            tensors = self.first_tensors(merged(config, {"train": {"init_skip": skip}}))
            self.assertEqual([bits(tensor) for tensor in tensors.values()], [bits(tensor) for tensor in {**fresh, **body}.values()])

    def test_a_pattern_may_have_the_prefix_that_the_file_has(self):
        config = self.mlp(FIXTURE["plain"])
        fresh = self.first_tensors(merged(config, {"train": {"init": None}}))
        write_tensors(self.folder / "mlp.safetensors", {f"module.{name}": tensor for name, tensor in FIXTURE["start"].items()})
        for skip in "2.*", "module.2.*":
            tensors = self.first_tensors(merged(config, {"train": {"init_skip": skip}}))
            self.assertEqual({name: bits(tensor) for name, tensor in tensors.items()},
                             {name: bits((fresh if name.startswith("2") else FIXTURE["start"])[name]) for name in fresh})

    def test_a_new_head_learns_new_classes(self):
        def config(classes, **train):
            rows = "".join(f"{i % len(classes)},{i % 7},{classes[i % len(classes)]}\n" for i in range(60))
            return {"workers": 1, "model": {"plugin": "mlp", "hidden": [5]}, "train": {"epochs": 2, **train},
                    "dataset": {"plugin": "csv", "train": self.write(f"{classes}.csv", "x,y,kind\n" + rows)}}

        earlier = self.train(config("ab"))
        keys = {"init": earlier.folder / "model.safetensors", "init_skip": "2.*", "freeze": "0.*"}
        self.assertIn("set `init_schema: false`", self.train(config("abc", **keys)).stderr)
        run = self.train(config("abc", **keys, init_schema=False))
        self.assertEqual(run.tensors["2.weight"][0], [3, 5])
        self.assertEqual(run.tensors["0.weight"], earlier.tensors["0.weight"])
        self.assertIn("the weights are identical", self.sspfw("replay", run.folder, "--out", "replayed").stderr)

    def test_a_checkpoint_works_if_its_tensors_are_the_models(self):
        config = self.mlp(FIXTURE["plain"])
        earlier = self.train(config)
        keys = {"init": earlier.folder / "checkpoint.safetensors", "init_skip": "2.*"}
        fresh = self.first_tensors(merged(config, {"train": {"init": None}}))
        self.assertEqual(self.first_tensors(merged(config, {"train": keys})),
                         {name: (fresh if name.startswith("2") else earlier.tensors)[name] for name in fresh})
        deeper = merged(config, {"model": {"plugin": "mlp", "hidden": [5, 4]}, "train": {**keys, "init_skip": "[24].*"}})
        self.refused(deeper, "give its run's weights file instead")
        self.train(merged(deeper, {"train": {"init": earlier.folder / "model.safetensors"}}))


class Aliases(Tuning):
    def tied(self, **train):
        """One step from `weight` = `head.weight` = [1, 2, 3] and `bias` = 4. The error is 4, so each gradient is 8."""
        write_tensors(self.folder / "tied.safetensors",
                      {"weight": ([1, 3], [1, 2, 3]), "head.weight": ([1, 3], [1, 2, 3]), "bias": ([1], [4])})
        return self.regression([[1, 1, 1, 6]], workers=1, model={"plugin": "skipping_model", "alias": "head.weight"},
                               optimizer={"plugin": "sgd", "lr": 0.125},
                               train={"epochs": 1, "batch_size": 1, "init": "tied.safetensors", **train})

    def test_a_pattern_may_match_any_name_of_a_tied_tensor(self):
        for keys, weight, bias in [({}, [0, 1, 2], 3), ({"freeze": "head.*"}, [1, 2, 3], 3),
                                   ({"groups": [{"match": "head.*", "lr_factor": 2}]}, [-1, 0, 1], 3),
                                   ({"init_skip": "head.*"}, [0.5, 0.5, 0.5], 4.5)]:  # from zeros, the error is -2
            with self.subTest(keys):
                tensors = self.train(self.tied(**keys)).tensors
                self.assertClose(tensors["weight"][1] + tensors["head.weight"][1] + tensors["bias"][1], [*weight, *weight, bias])

    def test_a_mistaken_pattern_is_told_of_every_name(self):
        self.refused(self.tied(freeze="head"), "did you mean `head.*`? It has `weight`, `head.weight`, `bias`")


class Shards(Tuning, Cluster):
    @slow
    def test_shards_give_the_simulators_weights(self):
        groups = [{"match": "*bias", "weight_decay": 0, "lr_factor": 2}]
        dense = self.network(workers=1, optimizer=DECAYING, train={"freeze": ["0.weight", "1.running_*"], "groups": groups})
        sparse = self.sparse(workers=1, optimizer={**DECAYING, "lazy": True}, train={"freeze": "weight", "groups": groups})
        editing = merged(dense, {"policy": "editing_policy", "train": {"groups": None}})
        for config in dense, sparse, editing:
            run = self.on_ranks(4, {**config, "executor": on_shards(3)})
            self.assertSameFile(run, self.undisturbed(config))
