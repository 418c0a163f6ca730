# Fashion-MNIST under asynchronous SGD: each gradient is applied as it arrives.
seed: 1
workers: 4
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model: {plugin: mlp, hidden: [256, 128]}
policy: asgd
optimizer: {plugin: sgd, lr: 0.05}
schedule: {type: cosine, warmup: 200}
train: {batch_size: 64, epochs: 15}
