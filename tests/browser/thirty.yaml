# Thirty operators, with branches, merges and streams that skip layers.
name: thirty
operators:
  web:      {use: generate, with: {rate: 300, fields: {user: n % 50, cents: n * 379 % 900}}}
  mobile:   {use: generate, with: {rate: 200, fields: {user: n % 70, cents: n * 379 % 700}}}
  stores:   {use: generate, with: {rate: 80, fields: {user: n % 30, cents: n * 379 % 800}}}
  refunds:  {use: generate, with: {rate: 10, fields: {user: n % 20, cents: n % 300}}}
  web-valid:    {use: filter, from: web, with: {where: cents > 20}}
  mobile-valid: {use: filter, from: mobile, with: {where: cents > 30}}
  orders:   {use: map, from: [web-valid, mobile-valid, stores], with: {keep: [user, cents]}, parallelism: 2}
  sizes:    {use: route, from: orders, with: {streams: {large: cents > 600, small: cents < 100}}}
  fraud-check: {use: delay, from: sizes.large, key: user, with: {per_row: 7ms}}
  suspects: {use: filter, from: fraud-check, with: {where: user % 7 = 0}}
  first-alert: {use: dedup, from: suspects, key: user, with: {within: 1s}}
  alerts:   {use: discard, from: first-alert}
  cleared:  {use: filter, from: fraud-check, with: {where: user % 7 <> 0}}
  rounded:  {use: map, from: sizes.small, with: {set: {cents: cents - cents % 10}}}
  credits:  {use: map, from: refunds, with: {set: {cents: 0 - cents}}}
  ledger:   {use: map, from: [cleared, sizes, rounded, credits], with: {keep: [user, cents]}}
  balances: {use: aggregate, from: ledger, key: user, with: {compute: {cents: sum(cents)}}, parallelism: 3}
  overdrawn: {use: filter, from: balances, with: {where: cents < 0}}
  reminders: {use: discard, from: overdrawn}
  balances-out: {use: discard, from: balances}
  revenue-by-second: {use: aggregate, from: ledger, with: {window: {tumble: 1s}, compute: {cents: sum(cents)}}}
  revenue-out: {use: discard, from: revenue-by-second}
  visits:   {use: aggregate, from: [web, mobile], key: user, with: {compute: {visits: count()}}}
  regulars: {use: filter, from: visits, with: {where: visits % 10 = 0}}
  offers:   {use: delay, from: regulars, with: {per_row: 4ms}}
  mail:     {use: discard, from: offers}
  audit:    {use: discard, from: [stores, ledger]}
  large-count: {use: aggregate, from: sizes.large, with: {compute: {orders: count()}}}
  large-out: {use: discard, from: large-count}
  refunds-out: {use: discard, from: refunds}
