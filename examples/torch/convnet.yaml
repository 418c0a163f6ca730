# A PyTorch module on Fashion-MNIST. `python3` must have PyTorch; or add --set model.python=/path/to/python.
seed: 1
workers: 2
dataset: {plugin: idx, dir: /usr/share/datasets/fashion-mnist, mean: 0.286, std: 0.353}
model: {plugin: torch, module: "convnet.py:ConvNet", args: {width: 16, dropout: 0.25}}
policy: {plugin: ssp, staleness: 3}
optimizer: {plugin: adam, lr: 0.001}
train: {batch_size: 64, epochs: 2}
