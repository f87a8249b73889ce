# An endless, fast spout into slow bolts on other workers.
name: pressure
operators:
  fast:
    use: generate
    with:
      fields:
        id: n
        text: cast(n as string) || ' and enough text for a row to take about a hundred bytes, as those of most real streams do'
  slow:
    use: delay
    from: fast
    parallelism: 2
    with: {per_row: 100us}
  out:
    use: discard
    from: slow
