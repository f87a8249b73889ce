# What is timed: a running count per word.
name: words
params: {input: ../../build/bench/gcide.txt}
operators:
  lines:
    use: read
    with: {path: "${input}", format: text}
  words:
    use: split
    from: lines
    with: {field: line, as: word}
  counts:
    use: aggregate
    from: words
    key: [word]
    with:
      compute:
        n: count()
  out:
    use: discard
    from: counts
