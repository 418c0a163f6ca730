# Augmented random search on CartPole: workers try perturbations of a linear policy, and a manager publishes updates.
#
# To run an edited copy of the worker, build it beside this file, and write `plugin: ./ars.so` below:
#     cc -O2 -shared -fPIC $(pkg-config --cflags sspfw) ars.c -o ars.so -lm
seed: 1
servers:
  actor:
    model: {plugin: linear, inputs: 4, outputs: 2, bias: false}
    policy: model_server
queues:
  directions: {capacity: 64}
  results: {capacity: 64}
roles:
  worker: {count: 4, worker: {plugin: ars, job: try}}
  manager: {count: 1, worker: {plugin: ars, job: manage, judge_every: 5}}
train: {steps: 50000, seconds: 50}
eval: {every: 17}
