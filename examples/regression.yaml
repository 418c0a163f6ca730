# Over-parameterized linear regression: 110 features and only 100 rows, so the training loss can reach zero.
# Each worker has all rows, and leaves once its batch loss is below the tolerance.
seed: 1
workers: 10
dataset: {plugin: synthetic, rows: 100, features: 110, test_fraction: 0}
model: linear
policy: {plugin: ssp_reject, staleness: 50}
optimizer: {plugin: sgd, lr: 0.005}
train:
  batch_size: 10
  partition: full
  delay: {type: exponential, mean: 0.0009}
  tolerance: 1e-8
  steps_per_worker: 30000
