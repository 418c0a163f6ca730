# A ResNet of 14 layers on CIFAR-10. Workers average their weights every 4 steps.
# Unpack CIFAR-10's binary version beside this file, or say where it is: --set dataset.dir=FOLDER
seed: 1
workers: 4
dataset:
  plugin: cifar
  dir: cifar-10-batches-bin
  mean: [0.491, 0.482, 0.447]
  std: [0.247, 0.243, 0.262]
  crop: 4
  flip: true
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
train: {batch_size: 32, epochs: 40}
