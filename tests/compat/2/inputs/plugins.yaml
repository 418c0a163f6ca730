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
  "steps": 1000000000
 },
 "eval": {
  "every": 2000
 },
 "output": {
  "trace_limit": 40
 },
 "workers": 3,
 "dataset": {
  "plugin": "csv",
  "train": "train.csv",
  "target": "kind"
 },
 "model": "old_model",
 "policy": {
  "plugin": "old_losp",
  "local_steps": 3
 },
 "optimizer": {
  "plugin": "old_optimizer",
  "lr": 0.001
 }
}
