# Fashion-MNIST with a gradient server: Adam steps on the sum of every four pushes.
seed: 1
workers: 4
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model: {plugin: mlp, hidden: [256, 128]}
policy: {plugin: grad_server, reduce_batch: 4}
optimizer: {plugin: adam, lr: 1e-3}
schedule: {type: cosine, warmup: 200}
train: {batch_size: 64, epochs: 15}
