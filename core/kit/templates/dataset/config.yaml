# A small network learns which ring a point is on.
seed: 1
workers: 4
dataset: {plugin: ./@NAME@.so, rows: 2000, classes: 3}
model: {plugin: mlp, hidden: [32]}
policy: sync_avg
optimizer: {plugin: adam, lr: 0.01}
train: {batch_size: 16, epochs: 40}
