# Do the staleness-aware rules find the solution that one worker finds, when many solutions fit?
# Linear regression with 110 features and 100 training rows. The data is the same for every seed.
# Run it with `sspfw sweep`; docs/policies.md has the results. All times are virtual.
seed: 1
workers: 10
dataset: {plugin: synthetic, rows: 1000, features: 110, test_fraction: 0.9, seed: 1}
model: linear
optimizer: {plugin: sgd, lr: 0.002}
executor: {type: sim, step_time: 0.0001}
train:
  batch_size: 10
  partition: full
  steps: 100000
  delay: {type: exponential, mean: 0.0009}
eval: {every: 2000}
output: {events: false, trace_limit: 2000}

sweep:
  cases:
    - {name: one worker, workers: 1, policy: asgd}
    - {name: asgd, policy: asgd}
    - {name: ssp_reject, policy: {plugin: ssp_reject, staleness: 20}}
    - {name: sa_asgd, policy: sa_asgd}
    - {name: asap, policy: asap}
    - {name: dasgd, policy: dasgd}
    - {name: dc_asgd, policy: dc_asgd}
  grid:
    optimizer.lr: [0.002, 0.006, 0.018]
  seeds: 3
