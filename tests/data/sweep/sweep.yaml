# `stored` is what release 0.1.0 wrote for `sspfw sweep sweep.yaml --out stored`, less the files that a later sweep does not read.
name: study
workers: 2
executor: sim
dataset: {plugin: synthetic, rows: 40, features: 2, test_fraction: 0.25}
model: linear
policy: ssp
train: {steps: 20, batch_size: 4}
eval: {every: 10}
output: {trace: false, events: false}
checkpoint: {enabled: false}
sweep: {grid: {policy.staleness: [0, 2]}, seeds: [3]}
