# Rows of three fields through a `lua` bolt. With -D hog=true each row passes a limit, and so starts a sandbox.
name: lua
params: {count: 3000000, hog: false}
operators:
  rows:
    use: generate
    with:
      count: ${count}
      fields: {id: n, price: n / 4.0, word: "'abc'"}
  code:
    use: lua
    from: rows
    parallelism: 1
    with:
      code: |
        return function(row)
          if ${hog} then string.rep("x", 1 << 30) end
          row.price = row.price * 2
          return row
        end
  out:
    use: discard
    from: code
