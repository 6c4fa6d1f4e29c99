# A topology on 1,000 supervisors of two classes, one of which fails. The costs are invented.
kind: topology
duration: 12s
warmup: 1s
workers: 998
slots: 2
placement: round-robin
supervisors:
  - {name: new, count: 600, class: new, slots: 2}
  - {name: old, count: 400, class: old, slots: 2}
links:
  remote: {mean: 300us, sd: 150us, shape: lognormal}
failures:
  - {supervisor: new-500, at: 4s}
components:
  - name: frames
    kind: spout
    parallelism: 100
    live: true
    deadline: 250ms
    arrivals: {rate: 50000}
  - name: decode
    parallelism: 998
    inputs: [{from: frames, grouping: key}]
    cost: {mean: 8ms, sd: 2ms}
    speeds: {old: 0.8}
  - name: detect
    parallelism: 998
    inputs: [{from: decode}]
    cost: {mean: 12ms, sd: 4ms, shape: lognormal}
    speeds: {old: 0.8}
  - name: alert
    kind: sink
    parallelism: 20
    inputs: [{from: detect, grouping: key, tuples: 0.02}]
    cost: {mean: 1ms}
