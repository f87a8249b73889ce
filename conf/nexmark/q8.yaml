# Nexmark query 8: who joined and opened an auction within the same 10 seconds?
name: q8
params: {count: 2000, rate: 0, spacing: 100us, tasks: 1, output: "-"}
operators:
  people:
    use: nexmark
    with: {kind: person, count: "${count}", rate: "${rate}", spacing: "${spacing}"}
    time: {field: date_time}
    parallelism: ${tasks}
  auctions:
    use: nexmark
    with: {kind: auction, count: "${count}", rate: "${rate}", spacing: "${spacing}"}
    time: {field: date_time}
    parallelism: ${tasks}
  newcomers:
    use: map
    from: people
    with: {keep: [id, name]}
  sellers:
    use: aggregate
    from: auctions
    key: [seller]
    parallelism: ${tasks}
    with:
      window: {tumble: 10s}
      compute:
        auctions: count()
  pairs:
    use: join
    from: [{op: newcomers, key: id}, {op: sellers, key: seller}]
    parallelism: ${tasks}
    with:
      window: {tumble: 10s}
  new_sellers:
    use: map
    from: pairs
    with: {keep: [id, name, window_start]}
  out:
    use: write
    from: new_sellers
    with: {path: "${output}", format: csv}
