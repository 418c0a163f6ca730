# A regression on a simulated cluster, where one worker in four is slow and so its pushes are stale.
seed: 1
workers: 8
dataset: {plugin: synthetic, rows: 4000, features: 20, noise: 0.1, test_fraction: 0.2}
model: linear

# To compare with a bundled policy: sspfw run config.yaml --set policy=asgd
policy: {plugin: ./@NAME@.so, damping: 0.5, limit: 20}

optimizer: {plugin: sgd, lr: 0.003}
train: {steps: 4000, delay: {type: exponential, mean: 0.001, slowdown: [1, 1, 1, 4]}}

# `threads` runs the same policy in real time.
executor: sim
