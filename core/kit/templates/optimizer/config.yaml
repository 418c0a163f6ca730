# A regression whose noise leaves a test loss of about 0.01.
seed: 1
workers: 4
dataset: {plugin: synthetic, rows: 4000, features: 20, noise: 0.1, test_fraction: 0.2}
model: linear
policy: sync_avg

# To compare with a bundled optimizer: sspfw run config.yaml --set optimizer=adagrad
optimizer: {plugin: ./@NAME@.so, lr: 0.003, beta: 0.9}

train: {epochs: 20}
