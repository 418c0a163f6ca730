# From a click log to predictions: which items will a user click? The log is made up.
#   python3 make.py
#   sspfw run clicks.yaml --out runs/clicks
#   sspfw predict runs/clicks data/candidates.csv --keep user --keep item --probabilities
seed: 1
workers: 2
dataset:
  plugin: csv
  train: data/day-[1-6].csv
  test: data/day-7.csv
  target: click
  weight: weight
  categorical: [user, item]
  encode: sparse
model: {plugin: deepfm, factors: 8, hidden: [32]}
optimizer: {plugin: adagrad, lr: 0.05}
train: {batch_size: 256, epochs: 3}
