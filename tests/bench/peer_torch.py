"""Trains a workload in PyTorch and prints its rate as JSON: peer_torch.py WORKLOAD MODE SECONDS

single    one process with a thread for each worker
hogwild   processes that update shared weights with no lock
ddp       DistributedDataParallel on gloo
rpc       a parameter server behind torch.distributed.rpc
manager   a parameter server behind a multiprocessing manager

Everything favours PyTorch: the data is one tensor that all processes share, images are channels-last, and
neither start-up nor warm-up is timed. Processes meet through a file and talk on loopback.
"""
import gzip
import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.managers import BaseManager
from typing import Any

import torch
from torch import Tensor, distributed, multiprocessing, nn
from torch.distributed import rpc

from workloads import (CIFAR_ROWS, CONTEXT, FASHION, LINEAR_FEATURES, LINEAR_ROWS, TOKEN_ROWS, VOCABULARY, WORKERS,
                       WORKLOADS, Config, Shape, Workload, pass_through)

WARM_UP_STEPS, STEPS_BETWEEN_CLOCKS = 5, 10


def normalized_convolution(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


class Residual(nn.Module):
    def __init__(self, inputs: int, spec: Config) -> None:
        super().__init__()
        out, stride = spec["out"], spec["stride"]
        self.main = nn.Sequential(*normalized_convolution(inputs, out, 3, stride), nn.ReLU(inplace=True),
                                  *normalized_convolution(out, out, 3, 1))
        reshapes = stride != 1 or inputs != out
        self.shortcut = nn.Sequential(
            *(normalized_convolution(inputs, out, spec["shortcut_kernel"], stride) if reshapes else []))

    def forward(self, x: Tensor) -> Tensor:
        return self.main(x).add_(self.shortcut(x)).relu_()


class TransformerBlock(nn.Module):
    def __init__(self, heads: int, width: int, bias: bool) -> None:
        super().__init__()
        self.heads = heads
        self.project_in = nn.Sequential(nn.LayerNorm(width, bias=bias), nn.Linear(width, 3 * width, bias))
        self.project_out = nn.Linear(width, width, bias)
        self.feed_forward = nn.Sequential(nn.LayerNorm(width, bias=bias), nn.Linear(width, 4 * width, bias), nn.GELU(),
                                          nn.Linear(4 * width, width, bias))

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = (part.view(len(x), CONTEXT, self.heads, -1).transpose(1, 2)
                                 for part in self.project_in(x).chunk(3, dim=2))
        attended = nn.functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        x = x + self.project_out(attended.transpose(1, 2).reshape(x.shape))
        return x + self.feed_forward(x)


class Gpt(nn.Module):
    """Gives a row of logits for each position of the batch. The head shares the embedding's weights."""

    def __init__(self, spec: Config) -> None:
        super().__init__()
        width, bias = spec["width"], spec["bias"]
        self.tokens = nn.Parameter(0.02 * torch.randn(VOCABULARY, width))
        self.positions = nn.Parameter(0.02 * torch.randn(CONTEXT, width))
        self.body = nn.Sequential(*(TransformerBlock(spec["heads"], width, bias) for _ in range(spec["layers"])),
                                  nn.LayerNorm(width, bias=bias))

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.body(nn.functional.embedding(tokens, self.tokens) + self.positions)
        return nn.functional.linear(x.flatten(0, 1), self.tokens)


def build_layer(spec: Config, shape: Shape) -> nn.Module:
    channels, height, width = shape
    builders: dict[str, Callable[[], nn.Module]] = {
        "linear": lambda: nn.Linear(channels * height * width, spec["out"]),
        "conv2d": lambda: nn.Conv2d(channels, spec["out"], spec["kernel"], padding=spec.get("padding", 0),
                                    bias=spec.get("bias", True)),
        "residual": lambda: Residual(channels, spec),
        "gpt": lambda: Gpt(spec),
        "batch_norm": lambda: nn.BatchNorm2d(channels),
        "relu": lambda: nn.ReLU(inplace=True),
        "max_pool": lambda: nn.MaxPool2d(spec["kernel"]),
        "global_avg_pool": lambda: nn.AdaptiveAvgPool2d(1),
        "dropout": lambda: nn.Dropout(spec["p"]),
        "dropout2d": lambda: nn.Dropout2d(spec["p"]),
        "flatten": nn.Flatten,
    }
    return builders[spec["type"]]()


def build_model(workload: Workload) -> nn.Module:
    shape, layers = workload.shape, []
    for spec in workload.layers:
        layers.append(build_layer(spec, shape))
        shape, _ = pass_through(spec, shape)
    return (layers[0] if len(layers) == 1 else nn.Sequential(*layers)).to(memory_format=torch.channels_last)


def build_named(name: str) -> nn.Module:
    """What sspfw's model `torch` calls."""
    return build_model(WORKLOADS[name])


def read_idx(name: str, header_bytes: int) -> Tensor:
    content = bytearray(gzip.decompress((FASHION / name).read_bytes()))
    return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)


def load_data(workload: Workload) -> tuple[Tensor, Tensor]:
    if workload.data == "regression":
        inputs = torch.empty(LINEAR_ROWS, LINEAR_FEATURES).uniform_(-3, 3)
        return inputs, inputs @ torch.randn(LINEAR_FEATURES, 1)
    if workload.data == "cifar":
        return torch.rand(CIFAR_ROWS, *workload.shape), torch.arange(CIFAR_ROWS) % 10
    if workload.data == "tokens":
        windows = torch.randint(VOCABULARY, (TOKEN_ROWS, CONTEXT + 1))
        return windows[:, :-1].contiguous(), windows[:, 1:].contiguous()
    images = read_idx("train-images-idx3-ubyte.gz", 16).view(-1, *workload.shape)
    return images.float().div_(255), read_idx("train-labels-idx1-ubyte.gz", 8).long()


class ParameterServer:
    def __init__(self, weights: list[Tensor], rate: float) -> None:
        self.weights, self.rate, self.lock = weights, rate, threading.Lock()

    def push(self, gradients: list[Tensor]) -> list[Tensor]:
        with self.lock:
            torch._foreach_add_(self.weights, gradients, alpha=-self.rate)
            return [tensor.clone() for tensor in self.weights]

    def push_arrays(self, gradients: list[Any]) -> list[Any]:
        """A manager pickles an array much faster than a tensor."""
        return [tensor.numpy() for tensor in self.push(list(map(torch.from_numpy, gradients)))]


class ServerManager(BaseManager):
    pass


# Set before the processes fork. An RPC can name only a function, so this is how it finds the server.
server: ParameterServer


def push_to_server(gradients: list[Tensor]) -> list[Tensor]:
    return server.push(gradients)


@dataclass
class Job:
    workload: Workload
    mode: str
    seconds: float
    model: nn.Module
    data: tuple[Tensor, Tensor]
    rendezvous: str
    warmed_up: Any  # a barrier
    rates: Any  # steps a second, for each worker
    proxy: Any = None  # of the manager's server


@torch.no_grad()
def apply_gradients(job: Job, weights: list[Tensor]) -> None:
    gradients = [tensor.grad for tensor in weights]
    if job.mode == "rpc":
        torch._foreach_copy_(weights, rpc.rpc_sync(f"rank{WORKERS}", push_to_server, (gradients,)))
    elif job.mode == "manager":
        arrays = job.proxy.push_arrays([gradient.numpy() for gradient in gradients])
        torch._foreach_copy_(weights, list(map(torch.from_numpy, arrays)))
    else:
        torch._foreach_add_(weights, gradients, alpha=-job.workload.rate)
    for tensor in weights:
        tensor.grad = None


def train(job: Job, model: nn.Module) -> float:
    """Returns steps a second."""
    inputs, targets = job.data
    weights = list(model.parameters())
    loss = nn.functional.mse_loss if job.workload.data == "regression" else nn.functional.cross_entropy
    has_positions = job.workload.data == "tokens"

    def take_steps(count: int) -> None:
        for rows in torch.randint(len(inputs), (count, job.workload.batch)):
            expected = targets.index_select(0, rows)
            loss(model(inputs.index_select(0, rows)), expected.flatten() if has_positions else expected).backward()
            apply_gradients(job, weights)

    take_steps(WARM_UP_STEPS)
    job.warmed_up.wait()
    start, steps, elapsed = time.perf_counter(), 0, torch.zeros(())
    while elapsed < job.seconds:
        take_steps(STEPS_BETWEEN_CLOCKS)
        steps += STEPS_BETWEEN_CLOCKS
        elapsed.fill_(time.perf_counter() - start)
        if job.mode == "ddp":  # all ranks must stop at the same step
            distributed.all_reduce(elapsed, distributed.ReduceOp.MAX)
    return steps / float(elapsed)


def run_process(rank: int, job: Job) -> None:
    torch.manual_seed(rank)
    torch.set_num_threads(WORKERS if job.mode == "single" else 1)
    if job.mode == "ddp":
        distributed.init_process_group("gloo", job.rendezvous, rank=rank, world_size=WORKERS)
        job.rates[rank] = train(job, nn.parallel.DistributedDataParallel(job.model))
        distributed.destroy_process_group()
    elif job.mode == "rpc":
        options = rpc.TensorPipeRpcBackendOptions(init_method=job.rendezvous, num_worker_threads=2 * WORKERS,
                                                  _transports=["uv"])
        rpc.init_rpc(f"rank{rank}", rank=rank, world_size=WORKERS + 1, rpc_backend_options=options)
        if rank < WORKERS:
            job.rates[rank] = train(job, job.model)
        rpc.shutdown()
    else:
        job.rates[rank] = train(job, job.model)


def main() -> None:
    global server
    workload, mode, seconds = WORKLOADS[sys.argv[1]], sys.argv[2], float(sys.argv[3])
    os.environ.update(GLOO_SOCKET_IFNAME="lo", TP_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)  # a pool of threads would not survive the fork
    context = multiprocessing.get_context("fork")
    trainers = {"single": 1, "hogwild": WORKERS, "ddp": WORKERS, "rpc": WORKERS, "manager": WORKERS}[mode]
    model = build_model(workload)
    server = ParameterServer([tensor.detach() for tensor in model.parameters()], workload.rate)
    with tempfile.TemporaryDirectory() as folder:
        job = Job(workload, mode, seconds, model, load_data(workload), f"file://{folder}/meeting",
                  context.Barrier(trainers), context.Array("d", trainers))
        if mode == "hogwild":
            model.share_memory()
        if mode == "manager":
            ServerManager.register("server", lambda: server)
            manager: Any = ServerManager(ctx=context)
            manager.start()
            job.proxy = manager.server()
        multiprocessing.start_processes(run_process, (job,), trainers + (mode == "rpc"), start_method="fork")
    rate = sum(job.rates)
    print(json.dumps({"steps_per_second": rate, "samples_per_second": rate * workload.batch}))


if __name__ == "__main__":
    main()
