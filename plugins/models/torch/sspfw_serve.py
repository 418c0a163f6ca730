"""Answers sspfw's requests, which come on a socket as descriptor 3. child.h describes them."""
from __future__ import annotations

import array
import contextlib
import faulthandler
import json
import os
import signal
import socket
import struct
from typing import Any

from sspfw_model import Slot, explain, start

REQUEST, ANSWER = struct.Struct("=IIIIQQ"), struct.Struct("=IId")
START, ATTACH, INITIALIZE, FORWARD, LOSS, BACKWARD, FORK = range(7)
DONE, FAILED, ENDED = range(3)


def receive(channel: socket.socket) -> tuple[tuple[int, ...], Any, int]:
    """Returns a request's numbers, its JSON and its descriptor. It ends the process once sspfw has gone."""
    header, extras, _, _ = channel.recvmsg(REQUEST.size, socket.CMSG_SPACE(4), socket.MSG_WAITALL)
    if len(header) < REQUEST.size:
        os._exit(0)
    *numbers, size = REQUEST.unpack(header)
    text = b""
    while len(text) < size:
        text += channel.recv(size - len(text)) or os._exit(0)
    return tuple(numbers), json.loads(os.fsdecode(text)) if size else None, array.array("i", extras[0][2])[0] if extras else -1


class Channels:
    """This process's socket, and those of the processes that it has forked, by their IDs."""

    def __init__(self) -> None:
        os.set_inheritable(3, False)
        self.own = socket.socket(fileno=3)
        self.forked: dict[int, socket.socket] = {}
        os.register_at_fork(after_in_child=self.close)  # sspfw learns of a crash when a socket closes

    def close(self) -> None:
        for channel in self.own, *self.forked.values():
            channel.close()
        self.forked = {}

    def fork(self, descriptor: int) -> bool:
        """Makes a copy of this process, which answers on that socket. Returns True in the copy."""
        os.set_inheritable(descriptor, False)
        channel = socket.socket(fileno=descriptor)
        signal.signal(signal.SIGCHLD, self.report_endings)
        process = os.fork()
        if process:
            self.forked[process] = channel
            self.report_endings()
        else:
            self.own = channel
        return process == 0

    def report_endings(self, *_: object) -> None:
        """Only a process's parent learns how it ended."""
        for process in list(self.forked):
            with contextlib.suppress(OSError):
                ended, status = os.waitpid(process, os.WNOHANG)
                if ended:
                    with self.forked.pop(process) as channel:
                        channel.sendall(ANSWER.pack(ENDED, 0, status))


def serve() -> None:
    faulthandler.enable()
    channels = Channels()
    while True:
        (command, index, training, rows, key), body, descriptor = receive(channels.own)
        outcome, text, loss = DONE, "", 0.0
        try:
            if command == START:
                model = start(body)
                text = json.dumps(model.describe())
            elif command == FORK:
                if channels.fork(descriptor):
                    model.slots = []
                    continue
            elif command == ATTACH:
                model.slots.append(Slot(model, body, descriptor))
            elif command == INITIALIZE:
                model.initialize(model.slots[index])
            elif command == FORWARD:
                model.forward(model.slots[index], rows, bool(training), key)
            elif command == LOSS:
                loss = model.compute_loss(model.slots[index], rows, bool(training), key)
            else:
                model.backward(model.slots[index], key)
            model.finish()
        except BaseException as problem:
            outcome, text = FAILED, explain(problem)
        encoded = text.encode(errors="backslashreplace")
        channels.own.sendall(ANSWER.pack(outcome, len(encoded), loss) + encoded)


serve()
