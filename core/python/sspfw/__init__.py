"""Runs sspfw from Python. `run` and `load` serve any config, and `train` trains a PyTorch module. See docs/python.md."""
from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Mapping

from ._program import Attempt, program
from ._results import Error, Row, Run, load

if TYPE_CHECKING:
    import torch

__all__ = ["Error", "Row", "Run", "load", "program", "run", "train"]


def run(config: str | os.PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any] | None = None, *,
        out: str | os.PathLike[str] | None = None, force: bool = False, resume: bool = False, quiet: bool = False,
        ranks: int | None = None, on_evaluation: Callable[[Row], object] | None = None) -> Run:
    """Runs a YAML file, or a dictionary with its keys, and returns the results.

    `overrides` maps dotted keys to values, as --set does. `out`, `force`, `resume` and `quiet` are the flags of
    `sspfw run`, and `ranks` launches that many MPI ranks. `on_evaluation` gets each new row of metrics.csv.
    """
    if isinstance(config, Mapping):
        path, settings, name = None, [*config.items()], "run"
    else:
        path, settings, name = Path(config).absolute(), [], Path(config).stem
    settings += (overrides or {}).items()
    with Attempt(out, dict(settings).get("name") or name, force, resume, quiet, ranks, on_evaluation) as attempt:
        return attempt.run(path, settings)


def train(module: torch.nn.Module, /, data: tuple[Any, Any], test: tuple[Any, Any] | None = None, *,
          loss: str | Callable[[torch.Tensor, torch.Tensor], torch.Tensor] | None = None,
          out: str | os.PathLike[str] | None = None, force: bool = False, resume: bool = False, quiet: bool = False,
          ranks: int | None = None, on_evaluation: Callable[[Row], object] | None = None, **config: Any) -> Run:
    """Trains a module from its present weights, leaves the trained ones in it, and returns the results.

    `data` and `test` are pairs (x, y) of arrays or tensors. `loss` is "mse", "cross_entropy", "logistic", or a
    function of the output and the target. `config` has the keys of a YAML config, such as `policy="ssp"` and
    `train={"epochs": 3}`. The other arguments are those of `run`.
    """
    try:
        from ._train import train_module
    except ModuleNotFoundError as missing:
        raise Error(f"`sspfw.train` needs torch, numpy and cloudpickle; install {missing.name} for this Python") from missing
    with Attempt(out, config.get("name") or type(module).__name__, force, resume, quiet, ranks, on_evaluation) as attempt:
        return train_module(attempt, module, data, test, loss, config)
