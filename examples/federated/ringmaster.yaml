# Half of 16 simulated workers are thirty times as slow as the rest. Compare the staleness and the losses:
#   make
#   sspfw run ringmaster.yaml
#   sspfw run ringmaster.yaml --set policy=asgd
seed: 1
workers: 16
dataset: {plugin: synthetic, rows: 4000, features: 20, noise: 0.1, test_fraction: 0.2}
model: linear
policy: {plugin: ./ringmaster.so, threshold: 8}
optimizer: {plugin: sgd, lr: 0.03}
train:
  steps: 1000
  partition: full  # or the slow workers' rows would go unused
  delay: {type: exponential, mean: 0.002}
executor: {type: sim, step_time: 0.01, slowdown: [1, 30]}
