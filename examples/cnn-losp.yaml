# Two convolutions and two dense layers on Fashion-MNIST. Workers go on computing while each round is averaged.
seed: 1
workers: 4
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model:
  plugin: net
  layers:
    - {type: conv2d, out: 32, kernel: 3}
    - relu
    - {type: conv2d, out: 64, kernel: 3}
    - relu
    - {type: max_pool, kernel: 2}
    - {type: dropout2d, p: 0.25}
    - flatten
    - {type: linear, out: 128}
    - relu
    - {type: dropout, p: 0.5}
    - linear
policy: {plugin: losp, local_steps: 4}
optimizer: {plugin: sgd, lr: 0.1}
schedule: {type: cosine, warmup: 100}
train: {batch_size: 32, epochs: 15}
