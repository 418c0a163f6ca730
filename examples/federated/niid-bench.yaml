# NIID-Bench (Li et al. 2022) on Fashion-MNIST: ten clients with unevenly spread classes. docs/federated.md has the results.
#   sspfw run niid-bench.yaml                                # FedAvg
#   sspfw run niid-bench.yaml --set policy.mu=0.01           # FedProx
#   sspfw run niid-bench.yaml --set policy.plugin=scaffold   # SCAFFOLD
seed: 1
workers: 10
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist}
model:
  plugin: net
  layers:
    - {type: conv2d, out: 6, kernel: 5}
    - relu
    - {type: max_pool, kernel: 2}
    - {type: conv2d, out: 16, kernel: 5}
    - relu
    - {type: max_pool, kernel: 2}
    - flatten
    - {type: linear, out: 120}
    - relu
    - {type: linear, out: 84}
    - relu
    - linear
policy: {plugin: fedavg, local_epochs: 10}
optimizer: {plugin: sgd, lr: 0.01, momentum: 0.9, weight_decay: 1e-5}
train:
  batch_size: 64
  rounds: 50
  partition: {type: dirichlet, alpha: 0.5}
eval: {every: update}
