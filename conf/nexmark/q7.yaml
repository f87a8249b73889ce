# Nexmark query 7: the highest bids of every 10 seconds.
name: q7
params: {count: 500000, rate: 0, spacing: 100us, tasks: 1, output: "-"}
operators:
  bids:
    use: nexmark
    with: {kind: bid, count: "${count}", rate: "${rate}", spacing: "${spacing}"}
    time: {field: date_time}
    parallelism: ${tasks}
  highest:
    use: top
    from: bids
    with: {n: 1, by: price desc, ties: true, window: {tumble: 10s}}
  winners:
    use: map
    from: highest
    with: {keep: [auction, bidder, price, date_time, extra]}
  out:
    use: write
    from: winners
    with: {path: "${output}", format: csv}
