# Nexmark query 1: every bid, with its price in euros.
name: q1
params: {count: 20, rate: 0, spacing: 100us, tasks: 1, output: "-"}
operators:
  bids:
    use: nexmark
    with: {kind: bid, count: "${count}", rate: "${rate}", spacing: "${spacing}"}
    time: {field: date_time}
    parallelism: ${tasks}
  euros:
    use: map
    from: bids
    with:
      set:
        price: 0.908 * price
      keep: [auction, bidder, price, date_time, extra]
  out:
    use: write
    from: euros
    with: {path: "${output}", format: csv}
