# words.yaml, with its running counts summed up as word_loop sums its own.
name: words-checked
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
  totals:
    use: aggregate
    from: counts
    with:
      compute:
        words: count()
        keys: count(case when n = 1 then n end)
        checksum: sum(n)
      emit: end
  out:
    use: write
    from: totals
    with: {path: "-", format: jsonl}
