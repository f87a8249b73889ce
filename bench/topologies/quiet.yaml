# A keyed job over all workers that gets one row, and then waits for the next.
name: quiet
operators:
  rare:
    use: generate
    with:
      rate: 0.001
      fields:
        id: n
  counts:
    use: aggregate
    from: rare
    key: [id]
    parallelism: 2
    with:
      compute:
        n: count()
  out:
    use: discard
    from: counts
