# Nexmark query 11: how many bids did each person make in each session? Ten quiet seconds end one.
name: q11
params: {count: 500, rate: 0, spacing: 100us, tasks: 1, output: "-"}
operators:
  bids:
    use: nexmark
    with: {kind: bid, count: "${count}", rate: "${rate}", spacing: "${spacing}"}
    time: {field: date_time}
    parallelism: ${tasks}
  sessions:
    use: aggregate
    from: bids
    key: [bidder]
    parallelism: ${tasks}
    with:
      window: {session: 10s}
      compute:
        bids: count()
  out:
    use: write
    from: sessions
    with: {path: "${output}", format: csv}
