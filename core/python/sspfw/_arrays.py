"""Checks the user's arrays, and works out from a trial of the module what the dataset `npz` is to make of them."""
from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy
import torch

from ._loader import Shapes, as_input
from ._results import Error


class Pair(NamedTuple):
    x: numpy.ndarray[Any, Any]
    y: numpy.ndarray[Any, Any]


def to_array(values: object, name: str) -> numpy.ndarray[Any, Any]:
    if isinstance(values, torch.Tensor):
        values = (values.float() if values.is_floating_point() else values).detach().cpu().numpy()
    array = numpy.asarray(values)
    if array.dtype.kind not in "fiub":
        raise Error(f"{name} must be a dense array of numbers, and its type is {array.dtype}; give labels as class numbers from 0")
    if array.ndim == 0 or array.size == 0:
        raise Error(f"{name} must have rows with values, and its shape is {list(array.shape)}")
    return numpy.ascontiguousarray(array, numpy.float32 if array.dtype.kind == "f" else None)


def to_pair(data: object, name: str) -> Pair:
    if not isinstance(data, (tuple, list)) or len(data) != 2:
        raise Error(f"`{name}` must be a pair (x, y) of arrays or tensors, and this {type(data).__name__} is not; "
                    "stack the rows of a Dataset or a DataLoader first")
    pair = Pair(to_array(data[0], f"x in `{name}`"), to_array(data[1], f"y in `{name}`"))
    if len(pair.x) != len(pair.y):
        raise Error(f"in `{name}`, x has {len(pair.x)} rows, but y has {len(pair.y)}")
    return pair


def holds_tokens(x: numpy.ndarray[Any, Any]) -> bool:
    """Bytes are taken for pixels."""
    return bool(x.dtype.kind in "iu" and x.dtype != numpy.uint8)


def first_rows(array: numpy.ndarray[Any, Any], whole: bool) -> torch.Tensor:
    return torch.from_numpy(array[:2].astype(numpy.int64 if whole else numpy.float32))


def try_module(module: torch.nn.Module, x: numpy.ndarray[Any, Any]) -> torch.Tensor:
    """The output for the first rows. Lazy layers get their weights here."""
    modes = [(layer, layer.training) for layer in module.modules()]
    try:
        with torch.no_grad():
            output = module.eval()(as_input(module, first_rows(x, holds_tokens(x))))
    finally:
        for layer, training in modes:
            layer.training = training
    output = getattr(output, "logits", output)
    if not isinstance(output, torch.Tensor):
        raise Error(f"the module must return one tensor, and gave {type(output).__name__}; wrap it in a module that picks the output")
    return output.detach()


def try_loss(loss: Any, output: torch.Tensor, target: torch.Tensor) -> None:
    with torch.enable_grad():
        value = loss(output.clone(), target.to(output.device))
    if isinstance(value, torch.Tensor) and value.requires_grad:
        raise Error("`loss` uses trainable weights, and sspfw takes its gradient only through the module's output; "
                    "have the module compute that term, or use the optimizer's `weight_decay`")


def without_ones(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


def find_class_axis(output: tuple[int, ...], target: tuple[int, ...]) -> int | None:
    """Gives -1 or 1, or None if no axis fits. Where both do, a sequence has its classes last, and an image first."""
    last = without_ones(output[:-1]) in (without_ones(target), [math.prod(target)])
    first = len(target) > 1 and (output[:1] + output[2:]) == target
    return 1 if first and (len(target) > 2 or not last) else -1 if last else None


def describe(module: torch.nn.Module, pairs: list[Pair], loss: object, task: object) -> tuple[dict[str, Any], Shapes, object]:
    """Returns the options of the dataset, the shapes of a row, and the loss. `task` is the one that the user gave, if any."""
    x, y = pairs[0]
    dataset: dict[str, Any] = {"as_given": True}
    if holds_tokens(x):
        tables = [layer.num_embeddings for layer in module.modules() if isinstance(layer, (torch.nn.Embedding, torch.nn.EmbeddingBag))]
        dataset["vocabulary"] = max([1, *tables, *(int(pair.x.max()) + 1 for pair in pairs)])
    has_classes = task == "classification" or not task and (y.dtype.kind != "f" or loss in ("cross_entropy", "logistic"))
    output, target = try_module(module, x), first_rows(y, has_classes)
    if callable(loss):
        try_loss(loss, output, target)

    one_for_each = without_ones(output.shape) == without_ones(target.shape)
    axis = find_class_axis(output.shape, target.shape) if has_classes and not one_for_each else None
    if not one_for_each and not axis and not callable(loss):
        raise Error(f"the module gives an output of shape {list(output.shape)} for targets of shape {list(target.shape)}; " +
                    ("classes need one more axis, with a logit for each" if has_classes else
                     "floats are quantities, which need an output of their own shape; give classes as integers"))
    dataset["task"] = "classification" if has_classes else "regression"
    if has_classes:
        highest = max(int(pair.y.max()) for pair in pairs)
        dataset["classes"] = max(output.shape[axis] if axis else 2, highest + 1 if callable(loss) else 2)
        if highest >= dataset["classes"] or loss == "mse" and one_for_each:
            raise Error(f"y holds classes up to {highest}, and the module has " +
                        (f"{output.shape[axis]} logits" if axis else "one output") +
                        "; give it a logit for each class from 0, or give quantities as floats")
        loss = "logistic" if loss is None and one_for_each else loss
    positions = y[0].size if has_classes and y[0].size > 1 and (axis or one_for_each) else 0
    shapes = Shapes(list(x.shape[1:]), list(output.shape[1:]), list(y.shape[1:]), positions, axis == 1)
    return dataset, shapes, loss
