#!/usr/bin/env python3
"""Makes tests/compat/NAME from the present tree and build. Run it once, when a release changes the ABI or a stored format.

usage: tests/compat/freeze.py BUILD NAME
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

SOURCE = Path(__file__).resolve().parents[2]
PLUGINS = {**{f"old_{kind}": f"core/kit/templates/{kind}/plugin.c"
              for kind in ("model", "dataset", "policy", "optimizer", "worker")},
           "old_losp": "plugins/policies/losp.c", "old_diloco": "plugins/policies/diloco.c",
           "old_puppet": "tests/plugins/puppet.c"}
COMMON = {"seed": 1, "executor": {"type": "sim", "latency": 7e-4, "bandwidth": 1e6, "slowdown": [1, 1, 2]},
          "train": {"steps": 10**9}, "eval": {"every": 2000}, "output": {"trace_limit": 40}}
LINE = {"plugin": "linear", "inputs": 3, "outputs": 1}


def puppets(count, *acts):
    return {"count": count, "worker": {"plugin": "old_puppet", "acts": list(acts)}}


CONFIGS = {
    "bundled": {"workers": 3, "dataset": {"plugin": "csv", "train": "train.csv", "target": "kind", "test_fraction": 0.2},
                "model": {"plugin": "net", "layers": [{"type": "linear", "out": 4}, "batch_norm", "tanh", "linear"]},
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
}


def write_inputs(folder):
    draw = random.Random(1)
    rows = [(draw.randint(-8, 8) / 4, draw.choice(["red", "green", "blue"])) for _ in range(60)]
    kinds = ["large" if size + (colour == "red") + draw.random() > 1 else "small" for size, colour in rows]
    (folder / "train.csv").write_text("size,colour,kind\n" + "".join(f"{a},{b},{c}\n" for (a, b), c in zip(rows, kinds)))
    (folder / "train.svm").write_text("".join(f"{1 if kind == 'large' else -1} 1:{size} {draw.randint(2, 30)}:1\n"
                                              for (size, _), kind in zip(rows, kinds)))
    for name, config in CONFIGS.items():
        (folder / f"{name}.yaml").write_text(json.dumps({**COMMON, **config}, indent=1) + "\n")


def store_run(sspfw, name, frozen):
    """A run that a signal has caught in the middle, what it predicts, and how it ends 100 steps later."""
    process = subprocess.Popen([sspfw, "run", f"{name}.yaml", "--out", name, "--quiet"])
    while not Path(name, "metrics.csv").exists() or Path(name, "metrics.csv").read_text().count("\n") < 2:
        time.sleep(0.0002)
    process.send_signal(signal.SIGTERM)
    process.wait()
    Path(name, "report.html").unlink()
    shutil.copytree(name, frozen / "stored" / name)
    expected = frozen / "expected" / name
    expected.mkdir(parents=True)
    if "dataset" in CONFIGS[name]:
        command = [sspfw, "predict", name, CONFIGS[name]["dataset"]["train"], "--probabilities", "--quiet"]
        (expected / "predictions.csv").write_bytes(subprocess.check_output(command))
    steps = json.loads(Path(name, "summary.json").read_text())["steps"] + 100
    subprocess.run([sspfw, "run", f"{name}.yaml", "--out", name, "--resume", "--quiet", "--set", f"train.steps={steps}"], check=True)
    for server in CONFIGS[name].get("servers", ["model"]):
        shutil.copy(f"{name}/{server}.safetensors", expected)


def main(build, name):
    sspfw, frozen = Path(build).resolve() / "sspfw", SOURCE / "tests/compat" / name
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
            store_run(sspfw, run, frozen)


if __name__ == "__main__":
    main(*sys.argv[1:])
