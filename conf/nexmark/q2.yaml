# Nexmark query 2: the bids on a few auctions.
name: q2
params: {count: 5000, rate: 0, spacing: 100us, tasks: 1, output: "-"}
operators:
  bids:
    use: nexmark
    with: {kind: bid, count: "${count}", rate: "${rate}", spacing: "${spacing}"}
    time: {field: date_time}
    parallelism: ${tasks}
  chosen:
    use: filter
    from: bids
    with:
      where: auction % 123 = 0
  prices:
    use: map
    from: chosen
    with: {keep: [auction, price]}
  out:
    use: write
    from: prices
    with: {path: "${output}", format: csv}
