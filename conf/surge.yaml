# The job behind `make demo`. One task of `work` handles about 900 rows a second, so the surge needs several.
name: surge
operators:
  orders:
    use: generate
    with:
      phases:
        - {rate: 400, for: 3s}
        - {rate: 2400, for: 10s}
        - {rate: 200, for: 17s}
      fields:
        id: n
        customer: n % 200
  work:
    use: delay
    from: orders
    key: [customer]
    with: {per_row: 1ms}
    scale: {min: 1, max: 4, out: {busy: 0.8}, in: {busy: 0.3}, for: 1s, cooldown: 1s}
  # With no key of its own this is chained to `work`, so its state moves whenever that scales.
  totals:
    use: aggregate
    from: work
    with:
      compute:
        orders: count()
        id_sum: sum(id)
      emit: end
  out:
    use: write
    from: totals
    with: {path: "-", format: csv}
