# Is a point inside a circle? No straight line tells, so the hidden layer has work to do.
seed: 1
workers: 4
dataset: {plugin: csv, train: train.csv, target: place, test_fraction: 0.2}
model: {plugin: ./@NAME@.so, hidden: 16}

# Change this line to try another: asgd, ssp, ... `sspfw plugin list` has them all.
policy: sync_avg

optimizer: {plugin: adam, lr: 0.01}
train: {batch_size: 16, epochs: 100, partition: full}
