# Its keys are beside it. While it is stopped, `totals` holds ciphertext and `tally` protected state.
name: confidential
checkpoint: 50ms
operators:
  rows:
    use: generate
    with:
      count: 600
      splits: 1
      fields: {id: n, name: "concat('p', n)", ward: n % 3, pulse: n, steps: n, cost: "case when n % 100 = 0 then n end"}
  slow: {use: delay, from: rows, with: {per_row: "${env:SAMPLE_DELAY}"}}
  tally: {use: aggregate, from: slow, with: {emit: end, compute: {rows: count()}}}
  tally_out: {use: write, from: tally, with: {path: "-", format: text}}
  seal:
    use: encrypt
    from: slow
    with:
      key: keys/clinic.key
      authority: keys/authority.pub
      policy: doctor or (nurse and icu)
      fields: {name: rnd, ward: {scheme: det, secret: keys/domain.key}, pulse: ope, steps: hom, cost: paillier}
      clear: [id]
  few: {use: filter, from: seal, with: {where: id < 2}}
  few_out: {use: write, from: few, with: {path: "${env:SAMPLE_COPY}", format: sealed}}
  totals:
    use: aggregate
    from: seal
    key: ward
    with: {emit: end, compute: {name: first(name), pulse: max(pulse), steps: sum(steps), cost: sum(cost)}}
  open: {use: decrypt, from: totals, with: {key: keys/nurse.key, providers: [keys/clinic.key.pub]}}
  out: {use: write, from: open, with: {path: "-", format: text}}
