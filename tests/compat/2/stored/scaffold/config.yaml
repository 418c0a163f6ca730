name: scaffold
seed: 1
workers: 6
dataset:
  plugin: csv
  train: /tmp/sspfw-opce0d4l/train.csv
  test: null
  test_fraction: 0.2
  stratify: false
  task: null
  target: kind
  weight: null
  ignore: []
  categorical: []
  dates: null
  standardize: true
  encode: dense
  min_count: 1
  max_categories: null
  missing: null
  cache: null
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
  plugin: scaffold
  clients: 3
  local_epochs: 1
  local_steps: 2
  outer:
    plugin: sgd
    lr: 1.0
    momentum: 0.0
    nesterov: false
    weight_decay: 0.0
    lazy: false
optimizer:
  plugin: sgd
  lr: 0.01
  momentum: 0.0
  nesterov: false
  weight_decay: 0.0
  lazy: false
schedule:
  type: constant
  warmup: 0
  unit: null
servers: null
roles: null
queues: null
train:
  batch_size: 32
  epochs: null
  steps_per_worker: null
  steps: 1000000000
  rounds: null
  seconds: null
  tolerance: null
  partition:
    type: dirichlet
    alpha: 9.0
  shuffle: true
  drop_last: false
  clip_norm: null
  init: null
  init_skip: null
  init_schema: null
  class_weights: null
  freeze: null
  groups: null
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
  server_time: 0.0
  shards: 1
  conditions: null
  churn:
    online: 0.05
    offline: 0.02
  serialize: false
sweep: null
