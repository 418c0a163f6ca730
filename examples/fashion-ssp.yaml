# Fashion-MNIST under stale synchronous parallel. The other fashion-*.yaml files differ in little but the policy.
seed: 1
workers: 4
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model: {plugin: mlp, hidden: [256, 128]}
policy: {plugin: ssp, staleness: 3}
optimizer: {plugin: sgd, lr: 0.05}
schedule: {type: cosine, warmup: 200}
train: {batch_size: 64, epochs: 15}
