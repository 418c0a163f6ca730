# A ResNet of 14 layers on Fashion-MNIST. Workers average their weights every 4 steps.
seed: 1
workers: 4
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model:
  plugin: net
  layers:
    - {type: conv2d, out: 16, kernel: 3, padding: 1, bias: false}
    - batch_norm
    - relu
    - {type: residual, out: 16}
    - {type: residual, out: 16}
    - {type: residual, out: 32, stride: 2}
    - {type: residual, out: 32}
    - {type: residual, out: 64, stride: 2}
    - {type: residual, out: 64}
    - global_avg_pool
    - flatten
    - linear
policy: {plugin: sync_avg, local_steps: 4}
optimizer: {plugin: sgd, lr: 0.2}
schedule: {type: cosine, warmup: 100}
train: {batch_size: 32, epochs: 10}
