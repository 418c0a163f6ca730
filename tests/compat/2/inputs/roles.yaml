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
 "servers": {
  "line": {
   "model": {
    "plugin": "linear",
    "inputs": 3,
    "outputs": 1
   },
   "policy": {
    "plugin": "old_diloco",
    "local_steps": 2
   }
  },
  "chain": {
   "model": {
    "plugin": "linear",
    "inputs": 3,
    "outputs": 1
   },
   "policy": "model_server"
  }
 },
 "queues": {
  "q": {
   "capacity": 3
  }
 },
 "roles": {
  "sampler": {
   "count": 2,
   "worker": {
    "plugin": "old_puppet",
    "acts": [
     {
      "type": "pull",
      "name": "line"
     },
     {
      "type": "put",
      "name": "q",
      "count": 2
     }
    ]
   }
  },
  "learner": {
   "count": 2,
   "worker": {
    "plugin": "old_puppet",
    "acts": [
     {
      "type": "learn",
      "name": "line"
     },
     {
      "type": "take",
      "name": "q"
     },
     {
      "type": "learn_alone",
      "name": "chain",
      "optimizer": {
       "plugin": "sgd",
       "lr": 0.01
      }
     }
    ]
   }
  }
 }
}
