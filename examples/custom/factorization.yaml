# Ratings of which one in twenty is wild. The test rows have those too, so the test RMSE stays high, yet the
# predictions come close to the true ratings of ratings.awk. With `--set model.delta=1000` they do not.
#   make
#   sspfw run factorization.yaml --out runs/ratings
#   sspfw predict runs/ratings unrated.csv
seed: 1
workers: 4
dataset: {plugin: csv, train: ratings.csv, task: regression, standardize: false, test_fraction: 0.1}
model: {plugin: ./factorization.so, users: 200, items: 80, factors: 2, delta: 0.5}
policy: ssp
optimizer: {plugin: adagrad, lr: 0.3}
train: {batch_size: 16, epochs: 40}
