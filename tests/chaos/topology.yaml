# The job that the faults strike. All rows of a key come from one lane of `generate` or from one file, so
# every running result is the same on each run, and shows any row that was lost, repeated or reordered.
name: chaos
params: {count: 0, rate: 1000000, file_rate: 1000000, out: output, file_is_shared: false}
checkpoint: 500ms
restart: {limit: 10000, backoff: 50ms, max_backoff: 200ms}
operators:
  numbers:
    use: generate
    parallelism: 2
    with:
      count: ${count}
      rate: ${rate}
      fields:
        key: n % 4096
        id: n
        amount: uniform(1, 1000)
  records:
    use: read
    parallelism: 2
    with:
      shared: true
      path: input/*.csv
      rate: ${file_rate}
      fields: {key: int, id: int, amount: int}
  totals:
    use: aggregate
    from: [numbers, records]
    key: [key]
    parallelism: 2
    with:
      compute:
        id: last(id)
        total: sum(amount)
        ballast: first(rpad(cast(id as string), 1500, '.'))
  accounts:
    use: map
    from: totals
    with:
      set:
        account: concat('a', key)
        bucket: key % 97
        ballast: hash(ballast) % 10000
  history:
    use: aggregate
    from: accounts
    key: [account]
    parallelism: 2
    with:
      compute:
        step: count()
        id: last(id)
        sum_of_totals: sum(total)
        ballast: last(ballast)
  file:
    use: write
    from: history
    parallelism: 1
    with: {path: "${out}/history.csv", shared: "${file_is_shared}"}
  folder:
    use: write
    from: history
    parallelism: 2
    with: {path: "${out}/history/", format: csv, shared: true}
  buckets:
    use: aggregate
    from: accounts
    key: [bucket]
    with: {compute: {seen: count()}}
  chained_folder:
    use: write
    from: buckets
    with: {path: "${out}/buckets/", format: csv, shared: true}
