# Ape-X on CartPole: four samplers explore at different rates, and a learner replays their experience by priority.
#
# To run an edited copy of the worker, build it beside this file, and write `plugin: ./apex.so` below:
#     cc -O2 -shared -fPIC $(pkg-config --cflags sspfw) apex.c -o apex.so -lm
seed: 1
servers:
  actor:
    model: {plugin: mlp, inputs: 4, outputs: 2, hidden: [32, 32]}
    policy: {plugin: model_server, local_steps: 4}  # the learner publishes after every fourth update
    optimizer: {plugin: adam, lr: 3e-3}
queues:
  experience: {capacity: 256, when_full: wait}
roles:
  sampler: {count: 4, worker: {plugin: apex, job: sample, lookahead: 5}}
  learner: {count: 1, worker: {plugin: apex, job: learn, judge_every: 100}}
train: {steps: 100000, seconds: 50}
eval: {every: 100}
