# The topology of this example on four kinds of machine, for gale plan.
# The rates are invented: calls a second, on one slot.
supervisors:
  - {name: quick, class: fast-cpu, slots: 2}
  - {name: old, class: slow-cpu, slots: 2}
  - {name: big, class: high-memory, slots: 2}
  - {name: graphics, class: gpu, slots: 2}
components:
  - name: download
    parallelism: 2
    rates: {fast-cpu: 250, slow-cpu: 225, high-memory: 250, gpu: 250}
  - name: analyse
    parallelism: 2
    inputs: [download]
    rates: {fast-cpu: 200, slow-cpu: 65, high-memory: 125, gpu: 125}
  - name: features
    parallelism: 2
    tuples_per_root: 2
    inputs: [analyse]
    rates: {fast-cpu: 125, slow-cpu: 50, high-memory: 80, gpu: 400}
  - name: keywords
    tuples_per_root: 3
    inputs: [analyse]
    rates: {fast-cpu: 650, slow-cpu: 400, high-memory: 2000, gpu: 650}
  - name: pictures
    tuples_per_root: 2
    inputs: [features]
    rates: {fast-cpu: 650, slow-cpu: 400, high-memory: 2000, gpu: 650}
  - name: stories
    inputs: [analyse]
    rates: {fast-cpu: 650, slow-cpu: 400, high-memory: 2000, gpu: 650}
