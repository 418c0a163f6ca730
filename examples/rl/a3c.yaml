# A3C on CartPole: four agents push gradients to two gradient servers, each with its own optimizer.
#
# To run an edited copy of the worker, build it beside this file, and write `plugin: ./a3c.so` below:
#     cc -O2 -shared -fPIC $(pkg-config --cflags sspfw) a3c.c -o a3c.so -lm
seed: 1
servers:
  actor:
    model: {plugin: mlp, inputs: 4, outputs: 2, hidden: [64]}
    policy: {plugin: grad_server, reduce_batch: 4}
    optimizer: {plugin: adam, lr: 1e-3}
  critic:
    model: {plugin: mlp, inputs: 4, outputs: 1, hidden: [64]}
    policy: {plugin: grad_server, reduce_batch: 1}
    optimizer: {plugin: adam, lr: 5e-3}
roles:
  agent: {count: 4, worker: {plugin: a3c, judge_every: 100}}
train: {steps: 200000, seconds: 50}
eval: {every: 100}
