# Its sample has rows that the table has, rows that wait in the checkpoint, and rows still to come.
name: database
checkpoint: 50ms
key_groups: 4
operators:
  rows:
    use: generate
    with:
      count: 300
      rate: ${env:SAMPLE_RATE}
      fields:
        n: n
        half: n / 2.0
        even: n % 2 == 0
        label: cast(nullif(n, 7) as string)
  out: {use: sqlite-write, from: rows, key: [n], with: {path: out.db, table: t}}
