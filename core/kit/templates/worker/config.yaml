# Four workers teach a small network the sine. With no dataset, the model is told its sizes.
seed: 1
roles:
  learner: {count: 4, worker: {plugin: ./@NAME@.so, rows: 32}}
model: {plugin: mlp, inputs: 1, outputs: 1, hidden: [32], activation: tanh}
policy: sync_avg
optimizer: {plugin: adam, lr: 0.01}
train: {steps: 4000}
