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
  "target": "kind",
  "test_fraction": 0.2
 },
 "model": {
  "plugin": "net",
  "layers": [
   {
    "type": "linear",
    "out": 4
   },
   "batch_norm",
   "tanh",
   "linear"
  ]
 },
 "policy": {
  "plugin": "ssp",
  "staleness": 1
 },
 "optimizer": {
  "plugin": "sgd",
  "lr": 0.01,
  "momentum": 0.5
 }
}
