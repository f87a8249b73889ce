# Counts words with a spout and a bolt in Python, which speak Storm's multilang protocol.
#
#   spate run conf/multilang/topology.yaml
name: multilang
operators:
  sentences:
    use: shell
    with:
      command: [python3, sentences.py]
      files: [multilang.py]
      conf: {rounds: 100}
      fields: {sentence: string}
  words:
    use: shell
    from: sentences
    parallelism: 2
    with:
      command: [python3, split.py]
      files: [multilang.py]
      fields: {word: string}
  counts:
    use: aggregate
    from: words
    key: [word]
    with:
      compute: {count: count()}
      emit: end
  commonest:
    use: top
    from: counts
    with: {n: 3, by: count desc, emit: end}
  out:
    use: write
    from: commonest
    with: {path: "-", format: csv}
