# Do buffered rounds reach 80% on Fashion-MNIST sooner than synchronous ones, on uneven devices that come and go?
# Run it with `sspfw sweep`; docs/federated.md has the results. All times are virtual.
seed: 1
workers: 500
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model: {plugin: mlp, hidden: [32]}
optimizer: {plugin: sgd, lr: 0.1}
executor:
  type: sim
  step_time: 0.5
  slowdown: [1, 1, 1, 2, 2, 3, 10]
  latency: 0.05
  churn: {online: 120, offline: 240}
train:
  batch_size: 16
  seconds: 3600
  partition: {type: dirichlet, alpha: 0.5}
eval: {every: 200, target: &target {accuracy: 0.8}}
checkpoint: {enabled: false}

sweep:
  cases:
    - {name: synchronous, policy: {plugin: fedavg, clients: 20}}
    - {name: with a deadline, policy: {plugin: fedavg, clients: 20, deadline: 10}}
    - {name: buffered, policy: {plugin: fedbuff, concurrency: 20, buffer: 10}}
  baseline: synchronous
  seeds: 8
  target: *target
