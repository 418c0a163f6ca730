#!/usr/bin/env python3
"""Makes tests/compat/NAME from the present tree and build. Run it once, when a release changes the ABI or a stored format.

usage: SSPFW_BUILD=FOLDER tests/compat/freeze.py NAME
"""
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import SOURCE, SSPFW
from served import ServedRun

PLUGINS = {**{f"old_{kind}": f"core/kit/templates/{kind}/plugin.c"
              for kind in ("model", "dataset", "policy", "optimizer", "worker")},
           "old_losp": "plugins/policies/losp.c", "old_diloco": "plugins/policies/diloco.c",
           "old_puppet": "tests/plugins/puppet.c", "old_hand_written": "core/kit/templates/model/hand_written.c",
           "old_every_call": "tests/plugins/every_call.c", "old_fedper": "examples/federated/fedper.c",
           "old_ringmaster": "examples/federated/ringmaster.c", "old_periodic": "tests/plugins/periodic.c"}
COMMON = {"seed": 1, "executor": {"type": "sim", "latency": 7e-4, "bandwidth": 1e6, "slowdown": [1, 1, 2]},
          "train": {"steps": 10**9}, "eval": {"every": 2000}, "output": {"trace_limit": 40}}
LINE = {"plugin": "linear", "inputs": 3, "outputs": 1}
TABLE = {"plugin": "csv", "train": "train.csv", "target": "kind", "test_fraction": 0.2}
NET = {"plugin": "net", "layers": [{"type": "linear", "out": 4}, "batch_norm", "tanh", "linear"]}
SGD = {"plugin": "sgd", "lr": 0.01}
CHURN = {**COMMON["executor"], "churn": {"online": 0.05, "offline": 0.02}}


def puppets(count, *acts):
    return {"count": count, "worker": {"plugin": "old_puppet", "acts": list(acts)}}


CONFIGS = {
    "bundled": {"workers": 3, "dataset": TABLE, "model": NET,
                "policy": {"plugin": "ssp", "staleness": 1}, "optimizer": {"plugin": "sgd", "lr": 0.01, "momentum": 0.5}},
    "sparse": {"workers": 3, "dataset": {"plugin": "libsvm", "train": "train.svm"}, "model": "linear",
               "policy": {"plugin": "sync_avg", "local_steps": 2}, "optimizer": {"plugin": "adagrad", "lr": 0.1}},
    "plugins": {"workers": 3, "dataset": {"plugin": "csv", "train": "train.csv", "target": "kind"}, "model": "old_model",
                "policy": {"plugin": "old_losp", "local_steps": 3}, "optimizer": {"plugin": "old_optimizer", "lr": 0.001}},
    "roles": {"servers": {"line": {"model": LINE, "policy": {"plugin": "old_diloco", "local_steps": 2}},
                          "chain": {"model": LINE, "policy": "model_server"}},
              "queues": {"q": {"capacity": 3}},
              "roles": {"sampler": puppets(2, {"type": "pull", "name": "line"}, {"type": "put", "name": "q", "count": 2}),
                        "learner": puppets(2, {"type": "learn", "name": "line"}, {"type": "take", "name": "q"},
                                           {"type": "learn_alone", "name": "chain", "optimizer": {"plugin": "sgd", "lr": 0.01}})}},
    "clicks": {"workers": 3, "dataset": {**TABLE, "encode": "sparse", "cache": "train.cache"}, "policy": "ssp_reject",
               "model": {"plugin": "deepfm", "factors": 2, "hidden": [3]}, "optimizer": {"plugin": "sgd", "lr": 0.001},
               "train": {"steps": 10**9, "class_weights": "balanced"}},
    "tuned": {"workers": 3, "dataset": TABLE, "model": NET, "policy": "asgd", "optimizer": SGD,
              "train": {"steps": 10**9, "init": "train.safetensors", "freeze": "0.*",
                        "groups": [{"match": "3.bias", "lr_factor": 0.5}]}},
    "text": {"workers": 2, "dataset": {"plugin": "text", "train": "train.txt", "context": 4, "test_fraction": 0.2},
             "model": {"plugin": "gpt", "layers": 1, "heads": 2, "width": 8, "dropout": 0.1}, "policy": "sync_avg",
             "optimizer": SGD, "train": {"steps": 10**9, "batch_size": 4}, "eval": {"every": 200}},
    "scaffold": {"workers": 6, "dataset": TABLE, "model": NET, "optimizer": SGD, "executor": CHURN,
                 "policy": {"plugin": "scaffold", "clients": 3, "local_steps": 2},
                 "train": {"steps": 10**9, "partition": {"type": "dirichlet", "alpha": 9}}},
    "deadline": {"workers": 6, "dataset": TABLE, "model": "linear", "optimizer": SGD, "compression": "bf16",
                 "policy": {"plugin": "fedavg", "clients": 3, "local_steps": 3, "deadline": 0.007},
                 "executor": {**CHURN, "conditions": "train.conditions.csv", "server_time": 1e-4}},
    "personal": {"workers": 4, "dataset": TABLE, "model": {"plugin": "mlp", "hidden": [3], "activation": "tanh"},
                 "policy": {"plugin": "old_fedper", "personal": "2.*"}, "optimizer": SGD},
    "abandoning": {"workers": 6, "dataset": TABLE, "model": "old_hand_written", "optimizer": SGD,
                   "policy": {"plugin": "old_ringmaster", "threshold": 5}},
    "served": {"workers": 3, "dataset": TABLE, "model": NET, "policy": {"plugin": "sync_avg", "local_steps": 2},
               "optimizer": SGD, "executor": "auto", "eval": {"every": 600}},
}


def write_inputs(folder):
    draw = random.Random(1)
    rows = [(draw.randint(-8, 8) / 4, draw.choice(["red", "green", "blue"])) for _ in range(60)]
    kinds = ["large" if size + (colour == "red") + draw.random() > 1 else "small" for size, colour in rows]
    (folder / "train.csv").write_text("size,colour,kind\n" + "".join(f"{a},{b},{c}\n" for (a, b), c in zip(rows, kinds)))
    (folder / "train.svm").write_text("".join(f"{1 if kind == 'large' else -1} 1:{size} {draw.randint(2, 30)}:1\n"
                                              for (size, _), kind in zip(rows, kinds)))
    (folder / "train.txt").write_text(" ".join(colour for _, colour in rows) + "\n")
    (folder / "train.conditions.csv").write_text("time,worker,slowdown,online\n0.1,1,3,\n0.2,2,,0\n0.4,2,,1\n")
    for name, config in CONFIGS.items():
        (folder / f"{name}.yaml").write_text(json.dumps({**COMMON, **config}, indent=1) + "\n")


def wait_for_evaluations(name, count):
    while not Path(name, "metrics.csv").exists() or Path(name, "metrics.csv").read_text().count("\n") <= count:
        time.sleep(0.0002)


def interrupt_run(name):
    process = subprocess.Popen([SSPFW, "run", f"{name}.yaml", "--out", name, "--quiet"])
    wait_for_evaluations(name, 1)
    process.send_signal(signal.SIGTERM)
    process.wait()


def interrupt_served_run(name):
    """Its log has workers that lost their state, and so has its checkpoint. Its keys guard nothing."""
    with ServedRun(Path(name).resolve(), {**COMMON, **CONFIGS[name]}) as run:
        run.serve()
        for losses in 1, 2:
            process = run.join()
            wait_for_evaluations(name, len(run.metrics) + 1)
            process.kill()
            run.wait_for("lost process", losses)
        run.server.terminate()
        run.server.wait()


def store_run(name, frozen):
    """A run that a signal has caught in the middle, what it predicts, and how it ends 100 steps later."""
    (interrupt_served_run if name == "served" else interrupt_run)(name)
    Path(name, "report.html").unlink()
    shutil.rmtree(Path(name, "report-plots"))
    shutil.copytree(name, frozen / "stored" / name)
    expected = frozen / "expected" / name
    expected.mkdir(parents=True)
    if "dataset" in CONFIGS[name] and name != "text":
        command = [SSPFW, "predict", name, CONFIGS[name]["dataset"]["train"], "--probabilities", "--quiet"]
        (expected / "predictions.csv").write_bytes(subprocess.check_output(command))
    steps = json.loads(Path(name, "summary.json").read_text())["steps"] + 100
    subprocess.run([SSPFW, "run", f"{name}.yaml", "--out", name, "--resume", "--quiet", "--set", f"train.steps={steps}"], check=True)
    for server in CONFIGS[name].get("servers", ["model"]):
        shutil.copy(f"{name}/{server}.safetensors", expected)


def main(name):
    frozen = SOURCE / "tests/compat" / name
    shutil.copytree(SOURCE / "include", frozen / "include")
    for folder in "plugins", "inputs":
        (frozen / folder).mkdir()
    write_inputs(frozen / "inputs")
    with tempfile.TemporaryDirectory(prefix="sspfw-") as scratch:
        shutil.copytree(frozen / "inputs", scratch, dirs_exist_ok=True)
        os.chdir(scratch)
        os.environ["SSPFW_PLUGIN_PATH"] = scratch
        for plugin, source in PLUGINS.items():
            shutil.copy(SOURCE / source, frozen / "plugins" / f"{plugin}.c")
            subprocess.run(["cc", "-O1", "-shared", "-fPIC", f"-I{frozen}/include", SOURCE / source, "-o", f"{plugin}.so", "-lm"],
                           check=True)
        for run in CONFIGS:
            store_run(run, frozen)
            if run == "bundled":
                for folder in scratch, frozen / "inputs":
                    shutil.copy("bundled/model.safetensors", Path(folder, "train.safetensors"))


if __name__ == "__main__":
    main(*sys.argv[1:])
