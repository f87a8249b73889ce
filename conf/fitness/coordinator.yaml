access:
  - {provider: trackers, consumers: owner or physician or scientist}
  - {provider: trackers, consumers: insurer, min_distinct: {field: user, k: 10}}
  - {provider: trackers, consumers: city, min_distinct: {field: user, k: 10}}
