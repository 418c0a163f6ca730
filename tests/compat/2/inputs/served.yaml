{
 "seed": 1,
 "executor": "auto",
 "train": {
  "steps": 1000000000
 },
 "eval": {
  "every": 600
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
  "plugin": "sync_avg",
  "local_steps": 2
 },
 "optimizer": {
  "plugin": "sgd",
  "lr": 0.01
 }
}
