# Fashion-MNIST with a model server. It rejects about three pushes in four, so every worker needs all rows.
seed: 1
workers: 4
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model: {plugin: mlp, hidden: [256, 128]}
policy: {plugin: model_server, local_steps: 10}
optimizer: {plugin: sgd, lr: 0.1}
schedule: {type: cosine, warmup: 200}
train: {batch_size: 64, epochs: 4, partition: full}
