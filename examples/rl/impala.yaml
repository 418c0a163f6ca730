# IMPALA on CartPole: samplers fill a queue, and two learners train in rounds and publish to a model server.
#
# To run an edited copy of the worker, build it beside this file, and write `plugin: ./impala.so` below:
#     cc -O2 -shared -fPIC $(pkg-config --cflags sspfw) impala.c -o impala.so -lm
seed: 1
servers:
  actor:  # the published copy of `policy`, with which the samplers play
    model: {plugin: mlp, inputs: 4, outputs: 2, hidden: [64]}
    policy: model_server
  policy:
    model: {plugin: mlp, inputs: 4, outputs: 2, hidden: [64]}
    policy: sync_avg
    optimizer: {plugin: adam, lr: 2e-3}
  critic:
    model: {plugin: mlp, inputs: 4, outputs: 1, hidden: [64]}
    policy: sync_avg
    optimizer: {plugin: adam, lr: 1e-2}
queues:
  trajectories: {capacity: 16, when_full: wait}
roles:
  sampler: {count: 4, worker: {plugin: impala, job: sample}}
  learner: {count: 2, worker: {plugin: impala, job: learn, judge_every: 50}}
train: {steps: 200000, seconds: 50}
eval: {every: 200}
