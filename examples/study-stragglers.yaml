# Which policy reaches 83% on Fashion-MNIST soonest when one worker in eight is four times slower?
# Run it with `sspfw sweep`; docs/policies.md has the results. All times are virtual.
x-slow: &slow [1, 1, 1, 1, 1, 1, 1, 4]

seed: 1
workers: 8
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model: {plugin: mlp, hidden: [32]}
optimizer: {plugin: sgd, lr: 0.1}
executor: {type: sim, step_time: 0.008, slowdown: *slow, latency: 0.001}
train:
  batch_size: 32
  steps: 6000
  delay: {type: exponential, mean: 0.002, slowdown: *slow}
eval: {every: 250, target: &target {accuracy: 0.83}}
output: {events: false}

sweep:
  cases:
    - {name: sync_avg, policy: sync_avg}
    - {name: sync_avg with 8 local steps, policy: {plugin: sync_avg, local_steps: 8}}
    - {name: ssp, policy: {plugin: ssp, staleness: 3}}
    - {name: asgd, policy: asgd}
    - {name: ssp_reject, policy: {plugin: ssp_reject, staleness: 16}}
    - {name: grad_server, policy: grad_server}
    - {name: sa_asgd, policy: sa_asgd}
    - {name: asap, policy: asap}
    - {name: dasgd, policy: dasgd}
    - {name: dc_asgd, policy: {plugin: dc_asgd, adaptive: true, lambda: 2}}
    - {name: losp, policy: losp}
    - {name: easgd, policy: easgd}
    - {name: diloco, policy: {plugin: diloco, local_steps: 20}}
  grid:
    optimizer.lr: [0.03, 0.1, 0.3]
  best_of: [optimizer.lr]
  seeds: 3
  target: *target
