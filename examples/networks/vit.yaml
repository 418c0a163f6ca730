# The vision transformer of vit.c on Fashion-MNIST. Run `make` here first.
seed: 1
workers: 2
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model: ./vit.so
policy: sync_avg
optimizer: {plugin: adamw, lr: 2e-3, weight_decay: 0.05}
schedule: {type: cosine, warmup: 100}
train: {batch_size: 64, epochs: 8}
