# Fashion-MNIST under synchronous SGD. An update averages four gradients, so the rate is four times as high.
seed: 1
workers: 4
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model: {plugin: mlp, hidden: [256, 128]}
policy: sync_avg
optimizer: {plugin: sgd, lr: 0.2}
schedule: {type: cosine, warmup: 200}
train: {batch_size: 64, epochs: 15}
