# Counts the words of a text file: spate run conf/wordcount.yaml -D input=FILE
name: wordcount
params: {input: ../README.md}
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
    parallelism: 2
    with:
      compute:
        n: count()
      emit: end
  out:
    use: write
    from: counts
    with: {path: "-", format: csv}
