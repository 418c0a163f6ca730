# Each of 20 clients has two classes of Fashion-MNIST, and a last layer of its own. Compare `train_loss` in metrics.csv:
#   make
#   sspfw run fedper.yaml
#   sspfw run fedper.yaml --set policy=fedavg
# The test scores are of the server's weights, whose last layer FedPer never trains.
seed: 1
workers: 20
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model: {plugin: mlp, hidden: [32]}
policy: {plugin: ./fedper.so, personal: "2.*"}
optimizer: {plugin: sgd, lr: 0.02}
train:
  batch_size: 128
  rounds: 10
  partition: {type: classes, each: 2}
