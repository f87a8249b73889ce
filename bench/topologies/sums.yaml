# A job that keeps both cores busy with little state, for long enough to take several checkpoints.
name: sums
params: {count: 120000000}
operators:
  rows:
    use: generate
    with:
      count: ${count}
      fields:
        id: n * 7919 % 100000
        amount: n
  sums:
    use: aggregate
    from: rows
    key: [id]
    with:
      compute:
        total: sum(amount)
  out:
    use: discard
    from: sums
