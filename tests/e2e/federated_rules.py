"""The federated policies' rules once more, in plain Python, for linear regression. All that is taken from the program
is the order of pushes in its trace, each with its worker and its versions."""
import itertools
import math

from problems import START, TRIGGER
from rules import Sgd, add, gradient, total

ZEROS = [0] * 4


def rounds_of(trace):
    """Returns the workers that pushed at each version."""
    return [[int(push["worker"]) for push in pushes] for _, pushes in itertools.groupby(trace, lambda push: push["version"])]


class Client:
    def __init__(self, rows, config):
        size, self.policy, self.config = config["train"]["batch_size"], config["policy"], config
        self.rows, self.batches = rows, [rows[first:first + size] for first in range(0, len(rows), size)]
        self.steps = self.policy.get("local_steps", self.policy.get("local_epochs", 1) * len(self.batches))
        self.position, self.control, self.compress = 0, ZEROS, lambda change: change

    def train(self, theta, rate, correction=ZEROS):
        """Returns the weights after one turn from `theta`, and how many of its steps were finite."""
        optimizer, weights, finite = Sgd(**self.config["optimizer"]), theta, 0
        for _ in range(self.steps):
            batch = self.batches[self.position % len(self.batches)]
            self.position += 1
            if any(row[0] == TRIGGER for row in batch):
                continue
            grad = gradient(weights, batch)
            grad = total([grad], min(1, self.config["train"].get("clip_norm", math.inf) / (math.hypot(*grad) + 1e-6)))
            grad = add(grad, add(weights, theta, -1), self.policy.get("mu", 0))
            weights, finite = add(optimizer.step(weights, grad, rate), correction, -rate), finite + 1
        return weights, finite


class Federation:
    """Each policy is a method with the policy's name, which follows a trace. `schedule` is a function of the version."""

    def __init__(self, config, shares, schedule=lambda version: 1):
        self.policy, self.clients = config["policy"], [Client(rows, config) for rows in shares]
        self.rate = lambda version: config["optimizer"]["lr"] * schedule(version)
        self.outer = self.policy.get("outer", {"lr": 1})
        self.optimizer, self.versions, self.drifts = Sgd(**self.outer), [START], []

    def follow(self, trace):
        getattr(self, self.policy["plugin"])([push for push in trace if push["verdict"] != "invalid"])
        return self.versions[-1]

    def change(self, client, base=None, correction=ZEROS):
        base = len(self.versions) - 1 if base is None else base
        weights, self.finite_steps = client.train(self.versions[base], self.rate(base), correction)
        self.drifts.append(math.dist(self.versions[base], weights))
        return client.compress(add(self.versions[base], weights, -1))

    def step(self, changes, weights=None):
        weights = weights or [1] * len(changes)
        mean = total([total([change], weight) for change, weight in zip(changes, weights)], 1 / sum(weights))
        self.versions.append(self.optimizer.step(self.versions[-1], mean, self.outer["lr"]))

    def fedavg(self, trace):
        for numbers in rounds_of(trace):
            cohort = [self.clients[number] for number in numbers]
            self.step([self.change(client) for client in cohort],
                      None if self.policy.get("weights") == "equal" else [len(client.rows) for client in cohort])

    def scaffold(self, trace):
        for version, numbers in enumerate(rounds_of(trace)):
            control, changes = total([client.control for client in self.clients], 1 / len(self.clients)), []
            for client in (self.clients[number] for number in numbers):
                changes.append(self.change(client, correction=add(control, client.control, -1)))
                client.control = add(add(client.control, control, -1), changes[-1], 1 / (self.finite_steps * self.rate(version)))
            self.step(changes)

    def arrivals(self, trace):
        """Yields each push's change, its staleness, and the weights that it started from."""
        for push in trace:
            base = int(push["base_version"])
            yield self.change(self.clients[int(push["worker"])], base), len(self.versions) - 1 - base, self.versions[base]

    def fedbuff(self, trace):
        buffer = []
        for change, staleness, _ in self.arrivals(trace):
            buffer.append(total([change], 1 / math.sqrt(1 + staleness)))
            if len(buffer) == self.policy.get("buffer", 10):
                self.step(buffer)
                buffer = []
        if buffer:
            self.step(buffer)

    def fedasync(self, trace):
        for change, staleness, theta in self.arrivals(trace):
            share = self.policy.get("alpha", 0.6) * (1 + staleness) ** -self.policy.get("exponent", 0.5)
            self.versions.append(add(total([self.versions[-1]], 1 - share), add(theta, change, -1), share))


def periodic(trace, shares, rate):
    """The rule of tests/plugins/periodic.c, where a batch is all of a worker's rows."""
    versions = [(START, ZEROS, ZEROS)]
    for version, pushes in itertools.groupby(trace, lambda push: int(push["version"])):
        grads, sent, (weights, _, weight_sum) = [], [], versions[version]
        for push in pushes:
            theta, first, second = versions[int(push["base_version"])]
            grads.append(gradient(theta, shares[int(push["worker"])]))
            sent.append(add(add(grads[-1], first, 1 / 2), second, -1 / 64))
            weight_sum = add(weight_sum, theta)
        versions.append((add(weights, total(sent, 1 / len(sent)), -rate), total(grads, 1 / len(grads)), weight_sum))
    return versions[-1][0]
