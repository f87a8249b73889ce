# The job behind `make demo`. One task of `totals` and `work` handles about 900 rows a second,
# so the surge needs several.
name: surge
operators:
  orders:
    use: generate
    with:
      phases:
        - {rate: 400, for: 3s}
        - {rate: 2400, for: 10s}
        - {rate: 200, for: 7s}
      fields:
        id: n
        customer: n % 200
  totals:
    use: aggregate
    from: orders
    key: [customer]
    with:
      compute:
        orders: count()
        id_sum: sum(id)
    scale: {min: 1, max: 4, out: {busy: 0.8}, in: {busy: 0.3}, for: 1s, cooldown: 1s}
  # This is chained to `totals`, so the two scale together, and the running totals move when they do.
  work:
    use: delay
    from: totals
    with: {per_row: 1ms}
  final:
    use: aggregate
    from: work
    key: [customer]
    with:
      compute:
        orders: last(orders)
        id_sum: last(id_sum)
      emit: end
  out:
    use: write
    from: final
    with: {path: "-", format: csv}
