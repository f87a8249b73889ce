# Runs until it is stopped, for trying the dashboard. One task of `score` handles about 450 rows a second, so raise the
# rate of `orders` to see it scale out.
name: shop
operators:
  orders:
    use: generate
    with:
      rate: 200
      fields:
        id: n
        at: due
        customer: n % 500
        product: concat('product', zipf(50, 1.1))
        cents: 500 + n * 37 % 9500
    time: {field: at}
  score:
    use: delay
    from: orders
    key: [customer]
    with: {per_row: 2ms}
    scale: {min: 1, max: 4, out: {busy: 0.8}, in: {busy: 0.3}, for: 2s, cooldown: 3s}
  large: {use: filter, from: score, with: {where: cents > 9900}}
  alerts: {use: write, from: large, with: {path: "-", format: csv}}
  sales:
    use: aggregate
    from: score
    key: [product]
    with: {window: {tumble: 1s}, compute: {orders: count(), cents: sum(cents)}}
  archive: {use: discard, from: sales}
