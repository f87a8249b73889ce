# Nexmark query 5: which auctions had the most bids in the last 10 seconds? It is answered every 2.
name: q5
params: {count: 200000, rate: 0, spacing: 100us, tasks: 1, output: "-"}
operators:
  bids:
    use: nexmark
    with: {kind: bid, count: "${count}", rate: "${rate}", spacing: "${spacing}"}
    time: {field: date_time}
    parallelism: ${tasks}
  counts:
    use: aggregate
    from: bids
    key: [auction]
    parallelism: ${tasks}
    with:
      window: {slide: 10s, every: 2s}
      compute:
        bids: count()
  # A window of `counts` ends every 2 seconds, so each window here holds the results of exactly one.
  hottest:
    use: top
    from: counts
    with: {n: 1, by: bids desc, ties: true, window: {tumble: 2s}}
  items:
    use: map
    from: hottest
    with: {keep: [window_end, auction, bids]}
  out:
    use: write
    from: items
    with: {path: "${output}", format: csv}
