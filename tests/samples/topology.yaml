# The job whose stored forms are kept here. Its state has long keys, blocks, patches and a sink's note.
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
  labels:
    use: map
    from: slow
    with: {keep: [label]}
  copy:
    use: write
    from: labels
    with: {path: "${env:SAMPLE_COPY}", format: text}
  windows:
    use: aggregate
    from: slow
    key: [name]
    with:
      window: {rows: 20, every: 10}
      compute:
        labels: count_distinct(label)
        middle: median(id)
  right:
    use: filter
    from: windows
    with:
      where: labels = 20 and middle = 100 * window_start + 950 + cast(split_part(name, ', ', 2) as int)
