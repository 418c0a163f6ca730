name: bundled
seed: 1
workers: 3
dataset:
  plugin: csv
  train: /tmp/sspfw-knt6g_ml/train.csv
  test: null
  test_fraction: 0.2
  task: null
  target: kind
  ignore: []
  categorical: []
  standardize: true
  max_categories: 1000
  missing: null
  delimiter: null
  decimal: null
  header: null
  skip: null
  ragged: false
  encoding: Windows-1252
model:
  plugin: net
  layers:
    - {type: linear, out: 4, bias: true}
    - {type: batch_norm}
    - {type: tanh}
    - {type: linear, out: null, bias: true}
  loss: null
  inputs: null
  outputs: null
  kernels: auto
  winograd: true
policy:
  plugin: ssp
  staleness: 1
optimizer:
  plugin: sgd
  lr: 0.01
  momentum: 0.5
  nesterov: false
  weight_decay: 0.0
  lazy: false
schedule:
  type: constant
  warmup: 0
servers: null
roles: null
queues: null
train:
  batch_size: 32
  epochs: null
  steps_per_worker: null
  steps: 1000000000
  seconds: null
  tolerance: null
  partition:
    type: split
  shuffle: true
  drop_last: false
  clip_norm: null
  init: null
  delay: null
  early_stopping: null
compression:
  type: none
eval:
  every: 2000
  target: null
checkpoint:
  enabled: true
  every_seconds: 60.0
output:
  trace: true
  trace_limit: 40
  events: true
executor:
  type: sim
  step_time: 0.001
  slowdown: [1.0, 1.0, 2.0]
  latency: 0.0007
  bandwidth: 1000000.0
  shards: 1
  serialize: false
sweep: null
