# Fills 5 million keys, and then touches them at random.
name: large-state
params: {library: ../../build/bench/operators.so, log: /dev/null}
operators:
  rows:
    use: generate
    with:
      phases:
        - {rate: 1000000, for: 5s}
        - {rate: 100000, for: 1h}
      fields:
        id: if(n < 5000000, n, hash(n) % 5000000)
        due: due
  hold:
    use: "${library}:hold"
    from: rows
    key: [id]
  meter:
    use: "${library}:meter"
    from: hold
    parallelism: 1
    with: {log: "${log}"}
