# The LSTM of lstm.c on the characters of The Devil's Dictionary, from Debian's dict-devil. Run `make` here first.
seed: 1
workers: 2
dataset: {plugin: text, train: /usr/share/dictd/devil.dict.dz, context: 64, stride: 1, test_fraction: 0.1}
model: {plugin: ./lstm.so, hidden: 256}
policy: sync_avg
optimizer: {plugin: adam, lr: 5e-3}
schedule: cosine
train: {batch_size: 16, steps: 4000}
