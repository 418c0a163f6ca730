"""The Python side of the model `torch`: it builds the user's module, and computes on memory shared with sspfw."""
from __future__ import annotations

import os
import sys

# With -c, the present folder comes first on the path, where a torch.so or a random.py would hide the real one.
sys.path[:] = [folder for folder in sys.path if folder]
os.closerange(5, 4096)  # descriptors that sspfw inherited, such as MPI's

import contextlib
import ctypes
import gc
import importlib
import importlib.util
import inspect
import mmap
import random
import traceback
from typing import Any, Iterator

IMPORT_PROBLEM = None
try:
    import torch
except Exception as problem:
    IMPORT_PROBLEM = problem

MAX_RANK = 8
IGNORED_CLASS = -100  # the default `ignore_index` of PyTorch's losses


class Refusal(Exception):
    """A mistake whose message says all, so that it needs no traceback."""


def load(reference: str, option: str) -> Any:
    """The object that FILE.py:NAME or PACKAGE:NAME names."""
    place, _, name = reference.rpartition(":")
    if not place or not name:
        raise Refusal(f"`{option}` must be FILE.py:NAME or PACKAGE:NAME, not `{reference}`")
    if not place.endswith(".py") and ("/" in place or not importlib.util.find_spec(place.partition(".")[0])):
        raise Refusal(f"{sys.executable} has no package `{place}`; for a file, write {place}.py:{name}")
    found: Any = import_file(os.path.realpath(place)) if place.endswith(".py") else importlib.import_module(place)
    for part in name.split("."):
        if not hasattr(found, part):
            raise Refusal(f"{place} has no `{name}`")
        found = getattr(found, part)
    if not callable(found):
        raise Refusal(f"`{name}` in {place} is neither a class nor a function")
    return found


def import_file(path: str) -> Any:
    """Imports a file once. It may import the files beside it, as a script may."""
    for module in list(sys.modules.values()):
        if file_of(module) == path:
            return module
    name = os.path.basename(path)[:-len(".py")]
    name = name if name not in sys.modules else f"sspfw_{len(sys.modules)}_{name}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not os.path.isfile(path) or not spec or not spec.loader:
        raise Refusal(f"there is no file {path}; correct the path in `module` or `loss`")
    sys.path.insert(0, os.path.dirname(path))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def file_of(module: object) -> str:
    """Reads the module's own dictionary, since some modules make up any attribute that they are asked for."""
    path = getattr(module, "__dict__", {}).get("__file__")
    return path if isinstance(path, str) else ""


def is_users(path: str) -> bool:
    return (os.path.isabs(path) and not path.startswith(os.path.dirname(os.__file__) + os.sep) and
            "/site-packages/" not in path and "/dist-packages/" not in path and os.path.isfile(path))


def list_sources(reference: str | None) -> list[str]:
    """The file that a reference names, and the user's own files in and below its folder that have been imported."""
    place = (reference or "").rpartition(":")[0]
    path = os.path.realpath(place) if place.endswith(".py") else file_of(sys.modules.get(place))
    folder = os.path.dirname(path) + os.sep
    imported = map(file_of, list(sys.modules.values()))
    return [path, *(other for other in imported if other.startswith(folder) and is_users(other))] if os.path.isfile(path) else []


def explain(problem: BaseException) -> str:
    """The message comes first, since sspfw cuts a long text short."""
    if isinstance(problem, Refusal):
        return str(problem)
    frames = [frame for frame in traceback.extract_tb(problem.__traceback__) if not frame.filename.startswith("<")]
    shown = [frame for frame in frames if is_users(frame.filename)][-3:] or frames[-1:]
    places = [f"\n  at {frame.filename}:{frame.lineno}, in {frame.name}: {(frame.line or '')[:160]}" for frame in shown]
    if isinstance(problem, SyntaxError):
        places.append(f"\n  at {problem.filename}:{problem.lineno}: {(problem.text or '').strip()[:160]}")
    return f"{type(problem).__name__}: {str(problem)[:700]}" + "".join(reversed(places))


def seed_torch(key: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(key)
    if device.type == "cuda":
        torch.cuda.manual_seed(key)


def seed_generators(key: int, device: torch.device) -> None:
    seed_torch(key, device)
    random.seed(key)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(key % 2**32)


def choose_device(name: str) -> torch.device:
    if name.split(":")[0] not in ("cpu", "cuda"):
        raise Refusal(f"`device` must be cpu, cuda or cuda:N, not `{name}`")
    device = torch.device(name)
    if device.type == "cuda":
        count = torch.cuda.device_count()
        if (device.index or 0) >= count:
            raise Refusal(f"`device` is {name}, but PyTorch {torch.__version__} sees {count} CUDA devices here; "
                          "choose another, such as `device: cpu`")
        torch.cuda.set_device(device.index or 0)
    return device


@contextlib.contextmanager
def lone_values_use_running_statistics(module: torch.nn.Module) -> Iterator[None]:
    """Batch norm raises on one value for each channel, which an epoch's last batch may be."""
    def choose_mode(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        layer.training = inputs[0].numel() > inputs[0].shape[1]

    layers = [layer for layer in module.modules() if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm) and layer.training]
    hooks = [layer.register_forward_pre_hook(choose_mode) for layer in layers]
    try:
        yield
    finally:
        for layer, hook in zip(layers, hooks):
            layer.training = True
            hook.remove()


def mean_loss(losses: object, rows: int, weights: torch.Tensor | None) -> torch.Tensor:
    """`losses` is what the user's loss gave: the batch's mean, or some values for each row."""
    if not isinstance(losses, torch.Tensor) or (losses.dim() > 0 and losses.numel() != 1 and losses.shape[0] != rows):
        found = f"a tensor of shape {list(losses.shape)}" if isinstance(losses, torch.Tensor) else type(losses).__name__
        raise Refusal(f"`loss` must return the mean over the batch, or a loss for each of its {rows} rows, and gave {found}")
    if weights is not None and losses.numel() < rows:
        raise Refusal("the rows have weights, so `loss` must return a loss for each row, as with reduction=\"none\"")
    return losses.mean() if weights is None else (losses.reshape(rows, -1).mean(1) * weights.to(losses)).mean()


class Entry:
    """A floating-point tensor of the module's state_dict, under all of its names."""

    def __init__(self, name: str, tensor: torch.Tensor) -> None:
        if tensor.dim() > MAX_RANK or tensor.is_sparse:
            raise Refusal(f"`{name}` is sparse or has over {MAX_RANK} axes, which sspfw cannot store")
        self.names, self.tensor = [name], tensor
        self.is_buffer = not isinstance(tensor, torch.nn.Parameter)
        self.trainable = tensor.requires_grad and not self.is_buffer
        self.strides = torch.empty_like(tensor, device="meta").stride()  # its own, unless it has gaps or overlaps

    def describe(self) -> dict[str, Any]:
        return {"names": self.names, "shape": list(self.tensor.shape), "strides": list(self.strides),
                "buffer": self.is_buffer, "frozen": not self.is_buffer and not self.trainable}


def list_entries(module: torch.nn.Module) -> list[Entry]:
    by_address: dict[int, Entry] = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        if isinstance(tensor, torch.Tensor) and tensor.is_complex():
            raise Refusal(f"`{name}` is complex, which sspfw cannot store; keep it as pairs, with torch.view_as_real")
        if not isinstance(tensor, torch.Tensor) or not tensor.is_floating_point() or tensor.numel() == 0:
            continue
        if not isinstance(tensor, torch.nn.Parameter) and not tensor.isfinite().all():
            continue  # such as an attention mask; sspfw would take the infinity for a divergence
        entry = Entry(name, tensor)
        known = by_address.setdefault(tensor.data_ptr(), entry)
        if known.tensor is not tensor:
            raise Refusal(f"`{known.names[0]}` and `{name}` are two tensors on the same memory; to tie them, "
                          "assign one parameter to both names")
        if known is not entry:
            known.names.append(name)
    return list(by_address.values())


def common_type(module: torch.nn.Module) -> torch.dtype:
    """The type of a module that is all in double or half precision, and otherwise float32."""
    types = {tensor.dtype for tensor in module.parameters() if tensor.is_floating_point()}
    return types.pop() if len(types) == 1 else torch.float32


def as_rows(vector: torch.Tensor, shape: list[int]) -> torch.Tensor:
    width = torch.Size(shape).numel()
    return vector[:len(vector) // width * width].view(-1, *shape)


class Slot:
    """One block of shared memory, with weights, their gradient and a batch. `struct slot` is its other side."""

    def __init__(self, model: Model, layout: dict[str, Any], descriptor: int) -> None:
        memory = mmap.mmap(descriptor, 0)
        os.close(descriptor)

        def part(name: str, dtype: torch.dtype = torch.float32) -> torch.Tensor:
            start, size = layout[name]
            return torch.frombuffer(memory, dtype=torch.uint8, offset=start, count=size).view(dtype)

        def tensors_in(vector: torch.Tensor) -> list[torch.Tensor]:
            return [vector.as_strided(entry.tensor.shape, entry.strides, offset)
                    for entry, offset in zip(model.entries, layout["offsets"])]

        self.values, self.gradients = tensors_in(part("values")), tensors_in(part("gradient"))
        self.inputs = as_rows(part("inputs", torch.int64 if model.data["tokens"] else torch.float32), model.data["shape"])
        self.targets = as_rows(part("targets"), model.data["target_shape"])
        self.outputs, self.output_gradient = (as_rows(part(name), model.output_shape) for name in ("outputs", "output_gradient"))
        self.row_weights = part("row_weights")
        self.changed = memoryview(memory)[layout["changed"][0]:]  # a byte for each entry; sspfw sets it
        self.trained = [entry.trainable and not frozen for entry, frozen in zip(model.entries, layout["frozen"])]
        self.result: torch.Tensor | None = None  # of a forward pass in training, until its backward pass

        # The module computes on the shared memory where it can, and otherwise on a copy that starts as zeros too.
        # Buffers are always copied, since the backward pass may need the old values of one that was replaced.
        in_place = model.device == torch.device("cpu")
        self.tensors = [shared if in_place and entry.tensor.dtype == torch.float32 and not entry.is_buffer else
                        torch.zeros_like(shared, dtype=entry.tensor.dtype, device=model.device)
                        for entry, shared in zip(model.entries, self.values)]
        self.addresses = [tensor.data_ptr() for tensor in self.tensors]
        self.copied = [index for index, shared in enumerate(self.values) if self.tensors[index] is not shared]
        if model.device.type == "cuda":
            start = torch.frombuffer(memory, dtype=torch.uint8).data_ptr()
            torch.cuda.check_error(torch.cuda.cudart().cudaHostRegister(start, len(memory), 0))


class Model:
    """The user's module, and the slot whose tensors it has at present."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings, self.data = settings, settings["data"]
        self.device = choose_device(settings["device"])
        self.module = self.build().to(self.device)
        self.input_type = torch.int64 if self.data["tokens"] else common_type(self.module)
        self.loss: Any = load(settings["loss"], "loss") if settings["loss"] else None
        if inspect.isclass(self.loss):
            self.loss = self.loss()
        if isinstance(self.loss, torch.nn.Module):
            self.loss.to(self.device)
        self.output_shape = self.try_module(self.module)
        self.entries = list_entries(self.module)
        self.slots: list[Slot] = []
        self.bound: Slot | None = None
        self.training: bool | None = None

        # A layer may replace one of its buffers, in place of changing it.
        indices = {id(entry.tensor): index for index, entry in enumerate(self.entries)}
        self.buffers = [(layer._buffers, name, indices[id(tensor)]) for layer in self.module.modules()
                        for name, tensor in layer._buffers.items() if id(tensor) in indices]

        # sspfw keeps no integers, so each step starts from their first values, whichever process takes it.
        self.counters = [(tensor, tensor.clone()) for tensor in self.module.state_dict(keep_vars=True).values()
                         if isinstance(tensor, torch.Tensor) and not tensor.is_floating_point() and tensor.numel() == 1]

    def build(self) -> torch.nn.Module:
        make = load(self.settings["module"], "module")
        seed_generators(int(self.settings["seed"]), self.device)
        module = make(**self.settings["args"])
        if not isinstance(module, torch.nn.Module):
            raise Refusal(f"`module` must return an nn.Module, and gave an object of type {type(module).__name__}")
        return module

    def call(self, module: torch.nn.Module, inputs: torch.Tensor) -> torch.Tensor:
        result = module(inputs)
        result = getattr(result, "logits", result)
        if not isinstance(result, torch.Tensor) or not result.is_floating_point():
            found = result.dtype if isinstance(result, torch.Tensor) else type(result).__name__
            raise Refusal(f"the module must return one floating-point tensor, and gave {found}; "
                          "wrap it in a module that picks the output")
        return result

    def try_module(self, module: torch.nn.Module) -> list[int]:
        """Returns the shape of a row of output. Lazy layers get their tensors here."""
        rows, needed = 2, self.data["output_shape"]
        inputs = torch.zeros([rows, *self.data["shape"]], dtype=self.input_type)
        module.eval()
        try:
            with torch.no_grad():
                shape = list(self.call(module, inputs.to(self.device)).shape)
        except Exception as problem:
            raise Refusal(f"{explain(problem)}\n  on an input of shape {list(inputs.shape)} and type {inputs.dtype}") from None
        if self.loss and shape[:1] == [rows]:
            return shape[1:] or [1]
        if shape not in ([rows, *needed], [rows * needed[0], *needed[1:]] if needed[1:] or needed == [1] else None):
            raise Refusal(f"the module gives an output of shape {shape} for an input of shape {list(inputs.shape)}, "
                          f"but the data and the loss need {[rows, *needed]}")
        return list(needed)

    def describe(self) -> dict[str, Any]:
        cumulative = [name for name, layer in self.module.named_modules()
                      if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm) and layer.momentum is None]
        if cumulative:
            raise Refusal(f"`{cumulative[0]}` has momentum=None, which needs a count of all batches; give it a momentum")
        return {"tensors": [entry.describe() for entry in self.entries], "output_shape": self.output_shape,
                "class": type(self.module).__name__, "can_fork": self.device.type == "cpu" and len(os.listdir("/proc/self/task")) == 1,
                "sources": sorted({*list_sources(self.settings["module"]), *list_sources(self.settings["loss"])})}

    def initialize(self, slot: Slot) -> None:
        """Once the module has had a slot's tensors, its own first values are gone."""
        entries = self.entries
        if self.bound:
            module = self.build().to(self.device)
            self.try_module(module)
            entries = list_entries(module)
        for index, entry in enumerate(entries):
            slot.values[index].copy_(entry.tensor.detach())
            slot.changed[index] = 1

    def bind(self, slot: Slot, training: bool) -> None:
        """Gives the module the slot's tensors."""
        if self.bound is not slot:
            for entry, tensor, trained in zip(self.entries, slot.tensors, slot.trained):
                entry.tensor.data = tensor
                entry.tensor.requires_grad_(trained)
            self.bound = slot
        for entry, tensor, address in zip(self.entries, slot.tensors, slot.addresses):
            if entry.tensor.data_ptr() != address:  # as after `weight.data = ...`, or an RNN's flatten_parameters()
                entry.tensor.data = tensor
        if self.training != training:
            self.module.train(training)
            self.training = training

    def forward(self, slot: Slot, rows: int, training: bool, key: int) -> None:
        self.bind(slot, training)
        for index in slot.copied:
            if slot.changed[index]:
                slot.tensors[index].copy_(slot.values[index], non_blocking=True)
                slot.changed[index] = 0
        versions = [self.entries[index].tensor._version for index in slot.copied]
        for counter, first in self.counters:
            counter.copy_(first)
        inputs = slot.inputs[:rows].to(self.device, self.input_type, non_blocking=True)
        seed_generators(key, self.device)
        slot.result = None
        guard = lone_values_use_running_statistics(self.module) if training and rows == 1 else contextlib.nullcontext()
        with torch.set_grad_enabled(training), guard:
            result = self.call(self.module, inputs)
        outputs = slot.outputs[:rows]
        if result.numel() != outputs.numel():
            raise Refusal(f"the module gives an output of shape {list(result.shape)} for {rows} rows, "
                          f"but {list(outputs.shape)} is needed")
        outputs.view(result.shape).copy_(result.detach(), non_blocking=True)
        slot.result = result if training else None
        self.store_buffers(slot, versions)

    def store_buffers(self, slot: Slot, versions: list[int]) -> None:
        for index, version in zip(slot.copied, versions):
            if self.entries[index].is_buffer:
                slot.values[index].copy_(slot.tensors[index], non_blocking=True)
                slot.changed[index] = slot.tensors[index].dtype == torch.float64  # no step may see more digits than are stored
            elif self.entries[index].tensor._version != version:  # the module has changed its own weight
                slot.changed[index] = 1
        for buffers, name, index in self.buffers:
            if buffers[name].data_ptr() != slot.addresses[index]:
                if buffers[name].shape != slot.values[index].shape:
                    raise Refusal(f"the buffer `{self.entries[index].names[0]}` has changed its shape; "
                                  "register it with persistent=False")
                slot.values[index].copy_(buffers[name].detach(), non_blocking=True)
                slot.changed[index] = 1
                buffers[name] = self.entries[index].tensor

    def compute_loss(self, slot: Slot, rows: int, with_gradient: bool, key: int) -> float:
        assert self.loss
        seed_generators(key ^ 1, self.device)
        outputs = slot.outputs[:rows].to(self.device).detach()
        targets = slot.targets[:rows].to(self.device)
        if self.data["classes"]:
            targets = targets.long().masked_fill_(targets < 0, IGNORED_CLASS)
        with torch.set_grad_enabled(with_gradient):
            loss = mean_loss(self.loss(outputs.requires_grad_(with_gradient).clone(), targets), rows,
                             slot.row_weights[1:1 + rows] if slot.row_weights[0] else None)
            if with_gradient:
                slot.output_gradient[:rows].copy_(torch.autograd.grad(loss, outputs)[0])
        return float(loss.detach())

    def backward(self, slot: Slot, key: int) -> None:
        seed_torch(key ^ 2, self.device)
        if self.bound is not slot:
            self.bind(slot, True)
        result, slot.result = slot.result, None
        if result is None:
            raise Refusal("a backward pass must follow a forward pass of its own")
        if result.requires_grad:
            # With an argument, `backward` would import SymPy, which takes a second and 40 MB.
            given = slot.output_gradient.view(-1)[:result.numel()].view(result.shape)
            (result * given.to(result, non_blocking=True)).sum().backward()
        for entry, gradient, trained in zip(self.entries, slot.gradients, slot.trained):
            found, entry.tensor.grad = entry.tensor.grad, None
            if found is not None:
                gradient.copy_(found.to_dense() if found.is_sparse else found, non_blocking=True)
            elif trained:
                gradient.zero_()

    def finish(self) -> None:
        """Waits until the device has written its results to the shared memory."""
        if self.device.type == "cuda":
            torch.cuda.synchronize()


def start(settings: dict[str, Any]) -> Model:
    if IMPORT_PROBLEM:
        raise Refusal(f"{sys.executable} cannot import torch ({IMPORT_PROBLEM}); install PyTorch for it, or set the "
                      "model's `python` to an interpreter that has it")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    sys.dont_write_bytecode = True  # a cached file would hide an edit made within the same second
    keep_freed_memory()
    model = Model(settings)
    gc.freeze()  # a full collection would otherwise visit all of PyTorch's objects
    return model


def keep_freed_memory() -> None:
    """By default glibc returns a step's tensors to the kernel, and the next step then waits for new pages."""
    trim_threshold, mmap_threshold = -1, -3
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt:
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)
