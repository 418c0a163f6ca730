"""Turns a module and its data into a config, runs that, and puts the trained weights into the module."""
from __future__ import annotations

import sys
from typing import Any, Mapping

import torch

from . import _arrays, _inputs
from ._program import Attempt, make_new_folder
from ._results import Error, Run, load


def take_section(config: dict[str, Any], key: str, reserved: list[str]) -> dict[str, Any]:
    section = config.pop(key, None) or {}
    if not isinstance(section, Mapping) or any(name in section for name in reserved):
        raise Error(f"`sspfw.train` sets {', '.join(f'`{key}.{name}`' for name in reserved)} itself, so `{key}` must be a "
                    f"dictionary of other options; for another {key}, use `sspfw.run`")
    return dict(section)


def train_module(attempt: Attempt, module: torch.nn.Module, data: object, test: object, loss: object,
                 config: dict[str, Any]) -> Run:
    if not isinstance(module, torch.nn.Module):
        raise Error(f"`module` must be an instance of nn.Module, and is {module!r}")
    dataset = take_section(config, "dataset", ["plugin", "train", "test", "scale"])
    model = take_section(config, "model", ["plugin", "module", "args"])
    pairs = [_arrays.to_pair(data, "data"), *([] if test is None else [_arrays.to_pair(test, "test")])]
    found, shapes, loss = _arrays.describe(module, pairs, model.pop("loss", loss), dataset.get("task"))

    # A resumed run keeps its pickle, which has the first weights that a replay starts from.
    earlier = _inputs.in_use(attempt.folder)
    reused = earlier if attempt.resume else None
    folder = reused or make_new_folder(attempt.folder, "inputs")
    try:
        if reused:
            _inputs.require_unchanged(folder, module, loss, pairs)
        else:
            _inputs.write(folder, module, loss, pairs, shapes)
        files = {key: folder / name for key, name, _ in zip(("train", "test"), _inputs.ARCHIVES, pairs)}
        stored = f"{folder / _inputs.LOADER}:STORED"
        config["dataset"] = {"plugin": "npz", **files, **found, **dataset}
        config["model"] = {"plugin": "torch", "module": f"{stored}.module", "python": sys.executable,
                           "loss": f"{stored}.loss" if callable(loss) else loss, **model}
        return attempt.run(None, [*config.items()])
    finally:
        for unused in {earlier, folder} - {_inputs.in_use(attempt.folder)}:
            if unused:
                _inputs.remove(unused)
        if attempt.saved_weights:
            module.load_state_dict({**module.state_dict(), **load(attempt.folder).state_dict()})
