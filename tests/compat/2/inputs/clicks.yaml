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
  "class_weights": "balanced"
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
  "target": "kind",
  "test_fraction": 0.2,
  "encode": "sparse",
  "cache": "train.cache"
 },
 "policy": "ssp_reject",
 "model": {
  "plugin": "deepfm",
  "factors": 2,
  "hidden": [
   3
  ]
 },
 "optimizer": {
  "plugin": "sgd",
  "lr": 0.001
 }
}
