# AlexNet for 32 x 32 images, on CIFAR-10. Workers go on computing while each round is averaged.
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
    - {type: conv2d, out: 64, kernel: 11, stride: 4, padding: 5}
    - relu
    - {type: dropout2d, p: 0.3}
    - {type: max_pool, kernel: 2}
    - {type: conv2d, out: 192, kernel: 5, padding: 2}
    - relu
    - {type: dropout2d, p: 0.3}
    - {type: max_pool, kernel: 2}
    - {type: conv2d, out: 384, kernel: 3, padding: 1}
    - relu
    - {type: dropout2d, p: 0.3}
    - {type: conv2d, out: 256, kernel: 3, padding: 1}
    - relu
    - {type: dropout2d, p: 0.3}
    - {type: conv2d, out: 256, kernel: 3, padding: 1}
    - relu
    - {type: dropout2d, p: 0.3}
    - {type: max_pool, kernel: 2}
    - flatten
    - linear
policy: {plugin: losp, local_steps: 4}
optimizer: {plugin: sgd, lr: 0.05}
schedule: {type: cosine, warmup: 100}
train: {batch_size: 32, epochs: 60}
