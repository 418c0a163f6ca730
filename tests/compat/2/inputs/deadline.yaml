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
  ],
  "churn": {
   "online": 0.05,
   "offline": 0.02
  },
  "conditions": "train.conditions.csv",
  "server_time": 0.0001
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
 "workers": 6,
 "dataset": {
  "plugin": "csv",
  "train": "train.csv",
  "target": "kind",
  "test_fraction": 0.2
 },
 "model": "linear",
 "optimizer": {
  "plugin": "sgd",
  "lr": 0.01
 },
 "compression": "bf16",
 "policy": {
  "plugin": "fedavg",
  "clients": 3,
  "local_steps": 3,
  "deadline": 0.007
 }
}
