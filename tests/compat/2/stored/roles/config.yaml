name: roles
seed: 1
workers: null
dataset: null
model: null
policy: null
optimizer: null
schedule: null
servers:
  line:
    model:
      plugin: linear
      bias: true
      loss: null
      inputs: [3]
      outputs: 1
      kernels: auto
    policy:
      plugin: old_diloco
      local_steps: 2
      outer:
        plugin: sgd
        lr: 0.7
        momentum: 0.9
        nesterov: true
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
    init: null
    init_skip: null
    init_schema: null
    freeze: null
    groups: null
    rank: null
  chain:
    model:
      plugin: linear
      bias: true
      loss: null
      inputs: [3]
      outputs: 1
      kernels: auto
    policy:
      plugin: model_server
      local_steps: 1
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
    init: null
    init_skip: null
    init_schema: null
    freeze: null
    groups: null
    rank: null
roles:
  sampler:
    count: 2
    worker:
      plugin: old_puppet
      acts:
        - {type: pull, name: line, from: 0}
        - {type: put, name: q, from: 0, count: 2, most: null}
    server: null
  learner:
    count: 2
    worker:
      plugin: old_puppet
      acts:
        - {type: learn, name: line, from: 0}
        - {type: take, name: q, from: 0, count: 1, most: null}
        - {type: learn_alone, name: chain, from: 0, optimizer: {plugin: sgd, lr: 0.01, momentum: 0.0, nesterov: false, weight_decay: 0.0, lazy: false}}
    server: null
queues:
  q:
    capacity: 3
    when_full: wait
train:
  batch_size: 32
  epochs: null
  steps_per_worker: null
  steps: 1000000000
  rounds: null
  seconds: null
  tolerance: null
  partition:
    type: split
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
  churn: null
  serialize: false
sweep: null
