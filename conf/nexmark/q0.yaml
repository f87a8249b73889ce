# Nexmark query 0: every bid, unchanged.
name: q0
params: {count: 20, rate: 0, spacing: 100us, tasks: 1, output: "-"}
operators:
  bids:
    use: nexmark
    with: {kind: bid, count: "${count}", rate: "${rate}", spacing: "${spacing}"}
    time: {field: date_time}
    parallelism: ${tasks}
  out:
    use: write
    from: bids
    with: {path: "${output}", format: csv}
