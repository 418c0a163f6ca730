"""Configs with named servers, roles and queues, for the `puppet` test worker."""
from harness import Run, read_tensors, write_tensors
from problems import Training

SLOW_SIM = {"type": "sim", "latency": 7e-4, "bandwidth": 1e6, "slowdown": [1, 1, 2]}
THREADS = {"type": "threads", "threads": 2}
SERIALIZED = {"type": "sim", "serialize": True}


def act(kind, name="model", start=0, **options):
    return {"type": kind, "name": name, "from": start, **options}


def role(count, *acts):
    return {"count": count, "worker": {"plugin": "puppet", "acts": list(acts)}}


def server(policy="asgd", lr=0.1, **more):
    return {"model": {"plugin": "linear", "inputs": 3, "outputs": 1}, "policy": policy,
            "optimizer": {"plugin": "sgd", "lr": lr}, **more}


def weights_of(run, name):
    return [value for _, values in read_tensors(run.folder / f"{name}.safetensors")[0].values() for value in values]


class Roles(Training):
    def from_zeros(self, *arguments, **options):
        write_tensors(self.folder / "zeros.safetensors", {"weight": ([1, 3], [0, 0, 0]), "bias": ([1], [0])})
        return server(*arguments, init="zeros.safetensors", **options)

    def everything(self, **changes):
        """Returns a config with every kind of request, and with dropout, batch norm, rounds, rejections, and queues that fill."""
        layers = [{"type": "linear", "out": 6}, "batch_norm", "relu", {"type": "dropout", "p": 0.25}, "linear"]
        net = {"plugin": "net", "inputs": 3, "outputs": 1, "layers": layers}
        return {"seed": 3,
                "servers": {"shared": server({"plugin": "sync_avg", "local_steps": 2}, 0.05, model=net),
                            "chain": server("model_server"),
                            "late": server({"plugin": "dc_asgd", "lambda": 0.3})},
                "queues": {"tight": {"capacity": 3}, "lossy": {"capacity": 4, "when_full": "drop_oldest"}},
                "roles": {"sampler": role(3, act("pull", "shared"), act("put", "tight", count=2), act("learn", "late", 5),
                                          act("put", "lossy", count=3)),
                          "learner": role(2, act("learn", "shared"), act("learn_alone", "chain"),
                                          act("take", "tight", count=2, most=3), act("take", "lossy", count=0, most=2))},
                "train": {"steps": 200}, "eval": {"every": 20}, **changes}

    def assertSameWeights(self, first, second):
        self.assertTrue(first.summary["servers"])
        for name in first.summary["servers"]:
            self.assertSameFile(first, second, f"{name}.safetensors")

    def assertReplaysAll(self, run, **options):
        replayed = Run(self.folder / "replayed")
        self.assertIn("weights are identical", self.sspfw("replay", run.folder, "--out", replayed.folder, "--force", **options).stderr)
        self.assertSameWeights(run, replayed)
        for key in "steps", "metrics", "queues":
            self.assertEqual(run.summary[key], replayed.summary[key])
