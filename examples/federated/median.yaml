# Of 100 clients, 15 send -10 times their change. The median still learns, and the mean does not:
#   make
#   sspfw run median.yaml
#   sspfw run median.yaml --set policy.aggregate=mean
seed: 1
workers: 100
dataset: {plugin: synthetic, rows: 8000, features: 20, noise: 0.1, test_fraction: 0.2}
model: linear
policy: {plugin: ./median.so, clients: 20, faulty: 15}
optimizer: {plugin: sgd, lr: 0.03}
train: {batch_size: 16, rounds: 50}
executor: sim
