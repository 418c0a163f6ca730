"""Gives sspfw the module and the loss in module.pickle. `sspfw.train` copies this file into the run folder, beside that.

sspfw takes a row of output as [values], or as [positions, classes]. The module and the loss keep their own shapes.
"""
from __future__ import annotations

import hashlib
import io
from pathlib import Path
from typing import Any, Callable

import torch


class Shapes:
    """The shapes of one row, as the user's code has them."""

    def __init__(self, inputs: list[int], output: list[int], target: list[int], positions: int, classes_first: bool) -> None:
        self.inputs, self.output, self.target = inputs, output, target
        self.positions = positions  # 0 unless a row has several classes
        self.classes_first = classes_first  # whether the output is [classes, height, width] or the like

    def output_for_sspfw(self, output: torch.Tensor, rows: int) -> torch.Tensor:
        output = output.movedim(1, -1) if self.classes_first else output
        return output.reshape(rows, self.positions, -1) if self.positions else output.reshape(rows, -1)

    def output_for_loss(self, output: torch.Tensor) -> torch.Tensor:
        if self.classes_first:
            output = output.movedim(-1, 1).contiguous()
        return output.reshape(-1, *self.output)


def as_input(module: torch.nn.Module, values: torch.Tensor) -> torch.Tensor:
    """Puts inputs on the device of the module's first weights, and gives floats the type of those."""
    first = next((weights for weights in module.parameters() if weights.is_floating_point()), torch.empty(0))
    return values.to(first.device, first.dtype if values.is_floating_point() else torch.int64)


class Stored:
    def __init__(self, sha256: str, shapes: Shapes) -> None:
        self.sha256, self.shapes = sha256, shapes
        self.own_loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] | None = None

    def unpickle(self) -> Any:
        path = Path(__file__).with_name("module.pickle")
        pickled = path.read_bytes()
        if hashlib.sha256(pickled).hexdigest() != self.sha256:
            raise ValueError(f"{path} has changed since the run began; put the first one back, or train again")
        return torch.load(io.BytesIO(pickled), map_location="cpu", weights_only=False)

    def module(self) -> torch.nn.Module:
        module: torch.nn.Module
        module, self.own_loss = self.unpickle()
        module.register_forward_pre_hook(lambda _, inputs: as_input(module, inputs[0].reshape(-1, *self.shapes.inputs)))
        module.register_forward_hook(
            lambda _, inputs, output: self.shapes.output_for_sspfw(getattr(output, "logits", output), len(inputs[0])))
        return module

    def loss(self, output: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        assert self.own_loss
        if isinstance(self.own_loss, torch.nn.Module):
            self.own_loss.to(output.device)
        return self.own_loss(self.shapes.output_for_loss(output), target.reshape(-1, *self.shapes.target))
