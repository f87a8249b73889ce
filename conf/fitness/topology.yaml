# Fitness trackers feed five consumers, each of whom may see something else. `make demo-confidential` makes the keys
# in `dir` and takes it through four scenarios; docs/examples.md explains them.
name: fitness
params: {dir: .}
operators:
  trackers:
    use: generate
    with:
      rate: 300
      fields:
        id: n
        at: due
        user: concat('user', n % 60)
        district: concat('district', n % 3)
        steps: 500 + n % 7 * 100
        pulse: 60 + n * 37 % 101
        pressure: 980 + n * 13 % 50
    time: {field: at}
    place: {pin: phone}
  seal:
    use: encrypt
    from: trackers
    with:
      key: ${dir}/trackers.key
      authority: ${dir}/authority.pub
      policy: owner or physician
      fields:
        user: det
        pulse: ope
        steps: {scheme: hom, policy: owner or physician or insurer}
        pressure: {scheme: ope, policy: owner or physician or scientist}
        district: {scheme: det, policy: owner or physician or city}
      clear: [id, at]
      require: {trust: {trusted: 1, untrusted: 0.5}}

  # A user is told on reaching 10,000 steps. The cloud does not learn which user is asking.
  mine: {use: filter, from: seal, with: {where: user = 'user7'}, place: {pin: public1}}
  owner:
    use: decrypt
    from: mine
    with: {key: "${dir}/owner.key", providers: ["${dir}/trackers.key.pub"]}
    place: {pin: phone}
  walked: {use: aggregate, from: owner, key: user, with: {compute: {steps: sum(steps)}}, place: {pin: phone}}
  reached: {use: filter, from: walked, with: {where: steps >= 10000}}
  once: {use: dedup, from: reached, key: user, with: {within: 1d}, place: {pin: phone}}
  owner_out: {use: write, from: once, with: {path: "${dir}/owner.csv"}, place: {pin: phone}}

  # The physician may see everything, and watches for racing hearts.
  racing: {use: filter, from: seal, with: {where: pulse > 150}, place: {pin: public1}}
  physician:
    use: decrypt
    from: racing
    with: {key: "${dir}/physician.key", providers: ["${dir}/trackers.key.pub"]}
    place: {pin: practice}
  physician_out: {use: write, from: physician, with: {path: "${dir}/physician.csv"}, place: {pin: practice}}

  # The scientist asks for whole rows, and can open only the barometer.
  storms: {use: filter, from: seal, with: {where: pressure < 985}, place: {pin: public1}}
  scientist:
    use: decrypt
    from: storms
    with: {key: "${dir}/scientist.key", providers: ["${dir}/trackers.key.pub"]}
    place: {pin: lab}
  scientist_out: {use: write, from: scientist, with: {path: "${dir}/scientist.csv"}, place: {pin: lab}}

  # The server lets the insurer and the city have only aggregates of ten people or more.
  activity:
    use: aggregate
    from: seal
    with: {window: {tumble: 1s}, compute: {people: count(distinct user), mean_steps: avg(steps)}}
    place: {pin: public1}
  insurer:
    use: decrypt
    from: activity
    with: {key: "${dir}/insurer.key", providers: ["${dir}/trackers.key.pub"]}
    place: {pin: insurer}
  insurer_out: {use: write, from: insurer, with: {path: "${dir}/insurer.csv"}, place: {pin: insurer}}

  # This stands for costly work on locations, of which one task does about 900 rows a second. It keeps to trusted
  # workers until someone lowers its `min_satisfaction`.
  routes:
    use: delay
    from: seal
    with: {per_row: 1ms}
    place: {pin: [private, public2, public3], cores: 1, min_satisfaction: 1}
    scale: {min: 1, max: 3, out: {busy: 0.8}, in: {busy: 0.3}, for: 1s, cooldown: 1s}
  crowds:
    use: aggregate
    from: routes
    key: district
    with: {window: {tumble: 1s}, compute: {people: count(distinct user), readings: count()}}
    place: {pin: public1}
  city:
    use: decrypt
    from: crowds
    with: {key: "${dir}/city.key", providers: ["${dir}/trackers.key.pub"]}
    place: {pin: city}
  city_out: {use: write, from: city, with: {path: "${dir}/city.csv"}, place: {pin: city}}
