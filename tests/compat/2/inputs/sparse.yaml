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
  "plugin": "libsvm",
  "train": "train.svm"
 },
 "model": "linear",
 "policy": {
  "plugin": "sync_avg",
  "local_steps": 2
 },
 "optimizer": {
  "plugin": "adagrad",
  "lr": 0.1
 }
}
