# A micro-batch job whose two middle steps can overlap. The costs are invented.
kind: batch
batches: 10000
interval: 5s
concurrent_jobs: 2
arrivals: {mean_gap: 2s}
nodes: {count: 2, cores: 2, memory_mb: 4096}
containers: {count: 4, cores: 1, memory_mb: 1536}
jobs:
  - {name: read, cost: {mean: 1s, sd: 0.1s}, empty_cost: {mean: 0.1s}}
  - {name: count, after: [read], cost: {mean: 2s, sd: 0.3s}, empty_cost: {mean: 0.1s}}
  - {name: rank, after: [read], cost: {mean: 3s, sd: 0.5s}, empty_cost: {mean: 0.1s}}
  - {name: write, after: [count, rank], cost: {mean: 0.5s}}
