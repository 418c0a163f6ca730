# A simulated cluster in which one worker of eight is ten times as slow as the rest. Compare the virtual times:
#   make
#   sspfw run backup_workers.yaml
#   sspfw run backup_workers.yaml --set policy=sync_avg
seed: 1
workers: 8
dataset: {plugin: synthetic, rows: 4000, features: 20, noise: 0.1, test_fraction: 0.2}
model: linear
policy: {plugin: ./backup_workers.so, backups: 1}
optimizer: {plugin: sgd, lr: 0.01}
train: {steps: 4000, partition: full}  # or the slow worker's rows would go unused
executor: {type: sim, step_time: 0.01, slowdown: [1, 1, 1, 1, 1, 1, 1, 10]}
