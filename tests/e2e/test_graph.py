"""Graph plugins in whole runs. The unit tests compare their arithmetic with PyTorch's."""
import random

from cluster import Cluster, on_shards, slow
from harness import simulated_only
from problems import POLICIES, START, Training, linear_rows, merged, predict
from roles import act, role, server, weights_of
from rules import add, gradient

SQUARED_MISS = "miss = subtract output targets; multiply miss miss; set_loss _"


def described(text, **options):
    return {"plugin": "described", "graph": text, **options}


class Losses(Training):
    def linear(self, ending, **changes):
        """Returns a config of five steps over all rows, on a linear layer with the tensors of `linear`."""
        model = described("parameter weight 1,3; y = matmul _ features; parameter bias 1; output = add y _; " + ending)
        return self.regression(linear_rows(8), test=linear_rows(5, 1), workers=1, model=model,
                               train={"batch_size": 8, "epochs": 5}, **changes)

    def test_a_loss_node_trains_and_a_metric_is_scored(self):
        run = self.train(self.linear("miss = subtract output targets; add_metric offset miss; s = multiply miss miss;"
                                     "add s s; set_loss _; use output"))
        weights = START
        for _ in range(5):
            weights = add(weights, gradient(weights, self.rows), -2 * 0.02)
        self.assertClose(run.tensors["weight"][1] + run.tensors["bias"][1], weights)
        misses = [predict(weights, row) - row[3] for row in linear_rows(5, 1)]
        self.assertClose([run.summary["test"]["loss"], run.summary["test"]["offset"]],
                         [2 * sum(miss * miss for miss in misses) / 5, sum(misses) / 5])

    def test_with_a_loss_the_output_may_have_any_size(self):
        run = self.train(self.linear(SQUARED_MISS + "; concatenate 0 output,features"))
        weights = run.tensors["weight"][1] + run.tensors["bias"][1]
        lines = self.sspfw("predict", run.folder, "test.csv").stdout.splitlines()[1:]
        self.assertClose([float(value) for line in lines for value in line.split(",")[-4:]],
                         [value for row in linear_rows(5, 1) for value in [predict(weights, row), *row[:3]]])

    def test_a_worker_plugin_gives_its_own_gradient_in_place_of_the_loss(self):
        layers = "linear a features 5; h = relu _; output = linear b h 1"
        runs = [self.train({"servers": {"model": server(model=described(text, inputs=3, outputs=1))}, "executor": "sim",
                            "roles": {"learner": role(2, act("learn"))}, "train": {"steps": 200}})
                for text in [layers, f"{layers}; log h; multiply _ targets; set_loss _; use output"]]
        self.assertEqual(weights_of(runs[0], "model"), weights_of(runs[1], "model"))
        self.assertLess(float(runs[1].metrics[-1]["error"]), 0.05)

    def test_plugin_check_finds_no_fault_in_the_model(self):
        for ending in "use output", SQUARED_MISS + "; add_metric offset miss; exp output":
            result = self.sspfw("plugin", "check", self.write("check.yaml", self.linear(ending)))
            self.assertRegex(result.stdout, r"ok +model `described`: gradients")


class Advice(Training):
    def text_model(self, graph):
        self.write("text.txt", "to be or not to be, that is the question\n" * 9)
        return self.write("text.yaml", {"dataset": {"plugin": "text", "train": "text.txt", "context": 6},
                                        "model": described(graph), "train": {"epochs": 1}})

    def test_plugin_check_finds_attention_that_sees_the_future(self):
        for causal, status, line in (1, 0, "ok +model `described`: causal"), (0, 1, "FAULT .* make its attention causal"):
            config = self.text_model(f"embedding e tokens 8; attention a _ 2 causal={causal}; linear head _ 15")
            self.assertRegex(self.sspfw("plugin", "check", config, status=status).stdout, line)

    def test_check_marks_a_layer_that_shares_its_tensors(self):
        listing = self.sspfw("check", self.text_model("embedding e tokens 8; linear a _ 8; linear a _ 8; linear head _ 15")).stdout
        self.assertRegex(listing, r"# +a +\[6, 8\] +72\n# +a \(shared\) +\[6, 8\] +0\n")


class Tables(Training):
    def setUp(self):
        super().setUp()
        rng = random.Random(2)
        self.write("text.txt", "".join(rng.sample([chr(0x400 + i) for i in range(200)] * 2, 400)))
        self.write("rows.svm", "".join(
            f"{row % 2} " + " ".join(f"{index}:{rng.random():.2f}" for index in sorted(rng.sample(range(1, 300), 3))) + "\n"
            for row in range(60)))
        self.table("ids.csv", [[rng.randrange(300), rng.randrange(300), rng.random()] for _ in range(60)], "user,item,y")

    def configs(self, sparse):
        """Yields configs with tables for tokens, for ids that the graph computes, and for sparse rows."""
        graphs = [
            ({"plugin": "text", "train": "text.txt", "context": 4},
             "embedding table tokens 40 SPARSE; tanh _; linear narrow _ 1; linear head _ 200"),
            ({"plugin": "csv", "train": "ids.csv", "standardize": False},
             "slice features 0 0 1; u = embedding table _ 5 count=300 SPARSE; slice features 0 1 1; relu _;"
             "embedding table _ 5 count=300 SPARSE; multiply u _; mean _ 1"),
            ({"plugin": "libsvm", "train": "rows.svm"}, "embedding table features 9 SPARSE; relu _; linear head _ 2"),
            ({"plugin": "libsvm", "train": "rows.svm"},
             "a = embedding table features 19 SPARSE; embedding dense features 1; multiply a _; linear head _ 2")]
        for dataset, text in graphs:
            yield {"workers": 2, "dataset": dataset, "model": described(text.replace("SPARSE", f"sparse={sparse:d}")),
                   "policy": "sync_avg", "optimizer": {"plugin": "sgd", "lr": 0.1},
                   "executor": {"type": "sim", "bandwidth": 1e300},  # so that message sizes change no order
                   "train": {"batch_size": 3, "epochs": 2}}

    def pairs(self):
        return zip(self.configs(True), self.configs(False))


class SparseTables(Tables):
    @simulated_only
    def test_they_give_the_weights_of_dense_ones_and_move_less(self):
        for policy in POLICIES["asgd"], POLICIES["sync_avg"]:
            for configs in self.pairs():
                with self.subTest(policy=policy, model=configs[0]["model"]):
                    sparse, dense = (self.train({**config, "policy": policy}) for config in configs)
                    self.assertClose(sparse.weights, dense.weights)
                    self.assertLess(sparse.summary["bytes"]["pulled"], dense.summary["bytes"]["pulled"] / 2)

    @simulated_only
    def test_random_ids_are_those_whose_rows_were_pulled(self):
        """Under `dc_asgd` all rows travel."""
        model = described("corrupt_ids features; embedding table _ 1 count=300 sparse=1; sum _ 0")
        config = {**list(self.configs(True))[1], "model": model}
        some, whole = (self.train({**config, "policy": policy})
                       for policy in ["asgd", {"plugin": "dc_asgd", "lambda": 0}])
        self.assertClose(some.weights, whole.weights)
        self.assertLess(some.summary["bytes"]["pulled"], whole.summary["bytes"]["pulled"] / 2)

    def test_on_threads(self):
        for config in self.configs(True):
            self.assertSameFile(self.train(config), self.train({**config, "executor": "threads"}))

    def test_a_frozen_one_stays_as_it_starts(self):
        for config in self.configs(True):
            if "head" in config["model"]["graph"]:
                short, long = (self.train(merged(config, {"train": {"freeze": "table.*", "epochs": epochs}})) for epochs in (1, 2))
                self.assertEqual(short.tensors["table.weight"], long.tensors["table.weight"])
                self.assertNotEqual(short.tensors["head.weight"], long.tensors["head.weight"])

    def test_an_id_that_the_table_lacks_ends_the_run(self):
        for sparse in 0, 1:
            run = self.train({**list(self.configs(sparse))[1],
                              "model": described(f"embedding table features 1 count=7 sparse={sparse}; sum _ 0")}, status=1)
            self.assertRegex(run.stderr, r"layer `table` \(embedding\) was given the id \d+, and has rows .* from 0 to 6")


class Shards(Tables, Cluster):
    @slow
    def test_sparse_tables_give_the_weights_of_dense_ones_in_one_process(self):
        for sparse, dense in list(self.pairs())[1:3]:
            run = self.on_ranks(4, {**sparse, "executor": on_shards(2)})
            self.assertClose(run.weights, self.train(dense).weights)
            self.assertReplays(run)


class Threads(Training):
    def test_any_number_gives_the_same_bytes(self):
        model = described("""linear a features 72; reshape _ 2,6,6; conv2d b _ 4 3 groups=2; batch_norm c _; relu _;
                             dropout _ 0.25; s = reshape _ 16,4; attention d s 2 dropout=0.25; add _ s; layer_norm e _;
                             gru f _ 3; flatten _; linear g _ 1""")
        config = self.regression(linear_rows(64), test=linear_rows(300, 1), workers=4, model=model, policy="sync_avg",
                                 train={"init": None, "shuffle": True})
        first, *others = (self.train({**config, "executor": executor})
                          for executor in ["sim", *({"type": "threads", "threads": count} for count in (1, 2, 3))])
        for run in others:
            self.assertSameFile(first, run)
            self.assertEqual(first.summary["test"], run.summary["test"])
