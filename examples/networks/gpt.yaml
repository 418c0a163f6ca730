# A GPT on the characters of The Devil's Dictionary, from Debian's dict-devil. Under DiLoCo each worker has its own AdamW,
# and they meet once in 10 steps.
seed: 1
workers: 2
dataset: {plugin: text, train: /usr/share/dictd/devil.dict.dz, context: 64, stride: 1, test_fraction: 0.1}
model: {plugin: gpt, layers: 4, heads: 4, width: 128, bias: false}
policy:
  plugin: diloco
  local_steps: 10
  outer: {plugin: sgd, lr: 1, momentum: 0.5, nesterov: true}    # in so short a run, the default of 0.9 learns more slowly
optimizer: {plugin: adamw, lr: 1e-3, betas: [0.9, 0.99], weight_decay: 0.1}
schedule: {type: cosine, warmup: 100}
train: {batch_size: 12, steps: 6000, clip_norm: 1}
eval: {every: 500}
