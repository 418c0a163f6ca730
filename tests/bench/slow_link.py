"""A job on MPI in which one worker's connections go through a relay on loopback, which holds their bytes back."""
import contextlib
import json
import queue
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from measure import Bench, Result
from mpi import MLP_WEIGHTS, idle_config, mpirun

WORKERS, STEP_SECONDS = 4, 0.01


def in_background(function: Callable[..., None], *arguments: Any) -> None:
    """Runs a function on a thread, until one of its sockets is closed."""
    def run() -> None:
        with contextlib.suppress(OSError):
            function(*arguments)
    threading.Thread(target=run, daemon=True).start()


def deliver(pieces: "queue.SimpleQueue[tuple[float, bytes]]", sink: socket.socket) -> None:
    while True:
        due, piece = pieces.get()
        time.sleep(max(0, due - time.monotonic()))
        if not piece:
            return sink.shutdown(socket.SHUT_WR)
        sink.sendall(piece)


def forward(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Bytes are delayed, and their rate is not limited."""
    pieces: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    in_background(deliver, pieces, sink)
    try:
        while piece := source.recv(1 << 20):
            pieces.put((time.monotonic() + delay, piece))
    finally:
        pieces.put((0, b""))


def serve(listener: socket.socket, delay: float) -> None:
    while True:
        near, _ = listener.accept()
        try:
            far = socket.create_connection(("127.0.0.1", int.from_bytes(near.recv(2, socket.MSG_WAITALL), "big")))
        except ConnectionRefusedError:
            near.close()
            continue
        in_background(forward, near, far, delay)
        in_background(forward, far, near, delay)


@contextlib.contextmanager
def relay(delay: float) -> Iterator[int]:
    """Yields the port of a relay for through_relay.c."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        in_background(serve, listener, delay)
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def push_rates(bench: Bench, delay: float) -> Result:
    """Returns the pushes a second of the last worker, whose link has that delay each way, and the others' mean.

    A step sleeps, so that five ranks do not compete for two cores.
    """
    path, folder = bench.scratch / "config.yaml", bench.scratch / "run"
    path.write_text(json.dumps(idle_config(bench, MLP_WEIGHTS, WORKERS, seconds=bench.seconds,
                                           delay={"type": "constant", "mean": STEP_SECONDS})))
    with relay(delay) as port, tempfile.TemporaryDirectory(dir=bench.scratch) as ports:
        command = ["HWLOC_COMPONENTS=-gl",  # or hwloc looks for X servers
                   f"LD_PRELOAD={bench.program.parent}/tests/bench/through_relay.so", f"RELAY_PORT={port}",
                   f"RELAY_FOLDER={ports}", bench.program, "run", path, "--out", folder, "--quiet"]
        bench.run([*mpirun(bench, WORKERS), "--timeout", int(bench.seconds) + 60, "env", *command,
                   ":", "-n", 1, "env", "RELAYED=1", *command])
    summary = json.loads((folder / "summary.json").read_text())
    *others, last = (worker["accepted"] / bench.seconds for worker in summary["staleness"]["per_worker"])
    shutil.rmtree(folder)
    return {"others": sum(others) / len(others), "last": last}
