# A coordinator that starts workers as processes on its own machine, and ends them when they are not needed:
#   spate coordinator --dir cluster --config conf/provision/coordinator.yaml
provision:
  start: [./local.sh, start, --slots, "2"]
  release: [./local.sh, release]
  max_workers: 4
  timeout: 30s
  idle: 1m
