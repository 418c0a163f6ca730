"""The policies' rules once more, in plain Python, for linear regression. All that is taken from the program is
the order of pushes in its trace, each with its worker, number of steps and base version."""
import math
from collections import Counter, defaultdict

from problems import START, TRIGGER, predict

ROUNDS = {"sync_avg", "losp", "diloco"}
OWN_OPTIMIZER = {"model_server", "easgd", "diloco"}


def add(a, b, factor=1):
    return [x + factor * y for x, y in zip(a, b)]


def total(vectors, factor=1):
    return [factor * sum(parts) for parts in zip(*vectors)]


def gradient(weights, batch):
    return total([[(predict(weights, row) - row[3]) * x for x in [*row[:3], 1]] for row in batch], 2 / len(batch))


class Sgd:
    def __init__(self, momentum=0, nesterov=False, **_):
        self.momentum, self.nesterov, self.velocity = momentum, nesterov, [0] * 4

    def step(self, weights, grad, rate):
        self.velocity = add(grad, self.velocity, self.momentum)
        return add(weights, add(grad, self.velocity, self.momentum) if self.nesterov else self.velocity, -rate)


class Worker:
    def __init__(self, rows, config):
        size = config["train"]["batch_size"]
        self.batches = [rows[first:first + size] for first in range(0, len(rows), size)]
        self.config, self.policy = config, config["policy"]
        self.optimizer, self.steps, self.weights, self.previous = Sgd(**config["optimizer"]), 0, START, None

    def next_gradient(self):
        """Returns the gradient of the next batch, or None if it is not finite."""
        batch = self.batches[self.steps % len(self.batches)]
        self.steps += 1
        if any(row[0] == TRIGGER for row in batch):
            return None
        grad = gradient(self.weights, batch)
        return total([grad], min(1, self.config["train"].get("clip_norm", math.inf) / (math.hypot(*grad) + 1e-6)))

    def push(self, steps, weights, rate):
        """Returns what the worker sends after `steps` steps from a version with those weights and that rate, or None."""
        name, base_rate = self.policy["plugin"], self.config["optimizer"]["lr"]
        if name != "easgd":
            self.weights = weights
        if name == "losp" and self.previous:
            self.weights = add(weights, self.previous, -self.policy.get("compensation", base_rate) * rate / base_rate)
        grads = []
        for grad in filter(None, (self.next_gradient() for _ in range(steps))):
            grads.append(grad)
            if name in OWN_OPTIMIZER:
                self.weights = self.optimizer.step(self.weights, grad, rate)
            elif name in ROUNDS:
                self.weights = add(self.weights, grad, -self.policy.get("local_lr", base_rate) * rate / base_rate)
        self.previous = total(grads)
        if not grads:
            return None
        if name in OWN_OPTIMIZER:
            return add(weights, self.weights, -1) if name == "diloco" else self.weights
        return total(grads, 1 / len(grads) if self.policy.get("reduce") == "mean" else 1)


class Server:
    """Each policy is a method with the policy's name, which returns True to reject a push."""

    def __init__(self, config, rows, schedule=lambda steps: 1):
        count = config["workers"]
        self.policy, self.name = config["policy"], config["policy"]["plugin"]
        self.workers = [Worker(rows[index::count], config) for index in range(count)]
        self.rate_at = lambda steps: config["optimizer"]["lr"] * schedule(steps)
        self.outer = self.policy.get("outer", {"lr": 0.7, "momentum": 0.9, "nesterov": True})
        self.optimizer = Sgd(**(self.outer if self.name == "diloco" else config["optimizer"]))
        self.versions, self.rates, self.steps = [START], [self.rate_at(0)], 0
        self.queue, self.stalenesses, self.squares = [], [], [0] * 4

    @property
    def weights(self):
        return self.versions[-1]

    def publish(self, weights):
        self.versions.append(weights)
        self.rates.append(self.rate_at(self.steps))

    def optimize(self, grad, factor=1):
        rate = self.outer["lr"] if self.name == "diloco" else self.rates[-1]
        self.publish(self.optimizer.step(self.weights, grad, factor * rate))

    def flush(self):
        if self.queue:
            self.optimize(total(self.queue, 1 if self.policy.get("reduce") == "sum" else 1 / len(self.queue)))
        self.queue = []

    def asgd(self, vector, *_):
        self.optimize(vector)

    ssp = asgd

    def ssp_reject(self, vector, staleness, _):
        return staleness > self.policy["staleness"] or self.optimize(vector)

    def sync_avg(self, vector, *_):
        self.queue.append(vector)

    losp = diloco = sync_avg

    def grad_server(self, vector, *_):
        self.queue.append(vector)
        if len(self.queue) == self.policy["reduce_batch"]:
            self.flush()

    def model_server(self, vector, staleness, _):
        return staleness > 0 or self.publish(vector)

    def sa_asgd(self, vector, staleness, _):
        self.grad_server(total([vector], 1 / max(1, staleness)))

    def asap(self, vector, staleness, _):
        if staleness > self.policy["staleness"]:
            return True
        self.stalenesses.append(staleness)
        share = sum((other < staleness) + (other == staleness) / 2 for other in self.stalenesses) / len(self.stalenesses)
        return self.optimize(vector, 1 + self.policy["amplitude"] * (1 - 2 * share))

    def dasgd(self, vector, staleness, _):
        share = staleness / (staleness + len(self.workers))
        change = add(self.weights, self.versions[-2:][0], -1)
        self.optimize(vector, 1 - share)
        self.versions[-1] = add(self.weights, change, share)

    def dc_asgd(self, vector, staleness, _):
        strengths = [self.policy["lambda"]] * 4
        if self.policy.get("adaptive"):
            decay = self.policy.get("decay", 0.95)
            self.squares = [decay * old + (1 - decay) * g * g for old, g in zip(self.squares, vector)]
            strengths = [self.policy["lambda"] / math.sqrt(square + 1e-7) for square in self.squares]
        drift = add(self.weights, self.versions[-1 - staleness], -1)
        self.optimize([g + strength * g * g * moved for g, strength, moved in zip(vector, strengths, drift)])

    def easgd(self, vector, _, worker):
        elastic_step = total([add(vector, self.weights, -1)], self.policy.get("alpha", 0.9 / len(self.workers)))
        worker.weights = add(vector, elastic_step, -1)
        self.publish(add(self.weights, elastic_step))

    def follow(self, trace):
        """Returns the version that each push finds, and its verdict."""
        pushes, clocks, rounds, outcomes = Counter(row["worker"] for row in trace), Counter(), defaultdict(int), []
        for row in trace:
            worker, base, version = self.workers[int(row["worker"])], int(row["base_version"]), len(self.versions) - 1
            vector = worker.push(int(row["steps"]), self.versions[base], self.rates[base])
            self.steps += int(row["steps"])
            rejected = vector and getattr(self, self.name)(vector, version - base, worker)
            outcomes.append((version, "rejected" if rejected else "accepted" if vector else "invalid"))
            clock = clocks[row["worker"]] = clocks[row["worker"]] + 1
            rounds[clock] += 1
            if self.name in ROUNDS and rounds[clock] == sum(count >= clock for count in pushes.values()):
                self.flush()
        self.flush()
        return outcomes
