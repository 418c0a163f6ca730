# From a table to predictions: will a parcel be late? The data is made up, by make.py.
#   sspfw run deliveries.yaml --out runs/deliveries
#   sspfw predict runs/deliveries new.csv --probabilities
seed: 1
workers: 2
dataset: {plugin: csv, train: deliveries.csv, target: outcome, ignore: [parcel], test_fraction: 0.2}
model: {plugin: mlp, hidden: [16]}
optimizer: {plugin: adam, lr: 0.01}
train:
  batch_size: 16
  epochs: 200
  early_stopping: {patience: 10, fraction: 0.2}
