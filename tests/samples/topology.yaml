# The job whose stored forms are kept here. Its state has long keys, tails and patches.
name: sample
key_groups: 4
checkpoint: 100ms
operators:
  rows:
    use: generate
    with:
      count: 3000
      fields:
        id: n
        name: concat('a key that is too long to be inline, ', n % 100)
        label: lpad(cast(n as string), 5, '0')
  slow:
    use: delay
    from: rows
    parallelism: 1
    with: {per_row: "${env:SAMPLE_DELAY}"}
  totals:
    use: aggregate
    from: slow
    key: [name]
    parallelism: 2
    with:
      compute:
        rows: count()
        total: sum(id)
        latest: max(label)
      emit: end
  out:
    use: write
    from: totals
    with: {path: "-", format: jsonl}
