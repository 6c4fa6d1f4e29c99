# Orders are parsed, priced by two models that race, and stored. The costs are invented.
kind: topology
duration: 20s
warmup: 2s
workers: 2
slots: 2
links:
  local: {mean: 10us}
  remote: {mean: 150us, sd: 50us, shape: lognormal}
components:
  - name: orders
    kind: spout
    live: true
    deadline: 50ms
    guarantee: 0.95
    arrivals: {rate: 1000}
    classes:
      - {name: express, share: 5, priority: 10}
      - {name: standard, share: 95}
  - name: parse
    parallelism: 2
    inputs: [{from: orders}]
    cost: {mean: 300us, sd: 50us}
  - name: price
    kind: race
    inputs: [{from: parse}]
    returns: [{from: rules}, {from: model}]
  - name: rules
    parallelism: 2
    inputs: [{from: price, branch: 0}]
    cost: {mean: 500us, shape: exponential}
  - name: model
    parallelism: 2
    inputs: [{from: price, branch: 1}]
    cost: {mean: 700us, sd: 100us}
    elastic: true
  - name: store
    kind: sink
    inputs: [{from: price, grouping: key}]
    cost: {mean: 4ms, sd: 2ms, shape: lognormal}
    waits: 64
