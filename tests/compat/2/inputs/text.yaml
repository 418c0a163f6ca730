{
 "seed": 1,
 "executor": {
  "type": "sim",
  "latency": 0.0007,
  "bandwidth": 1000000.0,
  "slowdown": [
   1,
   1,
   2
  ]
 },
 "train": {
  "steps": 1000000000,
  "batch_size": 4
 },
 "eval": {
  "every": 200
 },
 "output": {
  "trace_limit": 40
 },
 "workers": 2,
 "dataset": {
  "plugin": "text",
  "train": "train.txt",
  "context": 4,
  "test_fraction": 0.2
 },
 "model": {
  "plugin": "gpt",
  "layers": 1,
  "heads": 2,
  "width": 8,
  "dropout": 0.1
 },
 "policy": "sync_avg",
 "optimizer": {
  "plugin": "sgd",
  "lr": 0.01
 }
}
