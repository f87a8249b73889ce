# For `spate coordinator --config FILE` and `spate up --config FILE`. Every key is optional, and a flag wins over
# the key of its name. Relative paths start at this file's folder. It is read at the start.

# Where the coordinator keeps its keys, topologies and logs.
# dir: /var/lib/spate

# The address to listen on; 0.0.0.0:7627 lets other machines join.
listen: 127.0.0.1:7627

# The address to put in key files, if members reach the coordinator by another.
# advertise: coordinator.example.com

# For standby coordinators, which also need `storage`; docs/standby.md explains it.
# etcd: [https://10.0.0.1:2379, https://10.0.0.2:2379, https://10.0.0.3:2379]
# etcd_prefix: /spate/
# etcd_ca: etcd-ca.pem
# etcd_cert: etcd-client.pem
# etcd_key: etcd-client.key
# etcd_user: spate
# etcd_password_file: etcd-password
# etcd_lease: 3s
# etcd_compact: 1m
# etcd_no_compact: false

# Where to serve the dashboard, the API and /metrics, or `off`; docs/api.md explains it. By default, a free port of 127.0.0.1.
# http: 0.0.0.0:7628
# http_cert: server.pem
# http_key: server.key
# http_name: [spate.example.com]

# How long a worker may be silent before it is lost.
worker_timeout: 10s

# The nodes and links, and what each offers; docs/placement.md explains it.
# infra: infra.yaml

# The workers that may hold keys and see protected fields, unless an infrastructure file says which.
# trust: [clinic, doctor]

# How long the solver may search for a placement.
plan_time: 2s

# What an operator's `scale` leaves out. These values are the built-in defaults; docs/scaling.md explains them.
scale:
  out: {busy: 0.8} # add tasks above any of these: busy, cpu, memory, latency, rate, backlog
  in: {busy: 0.3} # remove tasks below all of these
  for: 5s # how long a threshold must be crossed
  cooldown: 15s # the rest after a rescale
  catch_up: 30s # how soon a rescale aims to be rid of a backlog
  # target: 0.7 # the busy share that a rescale aims at
  # min: 1
  # max: 8

# Which consumers may get a provider's sealed rows; docs/access.md explains it. `spate reload` reads it again.
# access:
#   - {provider: clinic, consumers: doctor}
#   - {provider: clinic, consumers: insurer, min_distinct: {field: patient, k: 5}}

# Starts workers when none has room; provision/ has an example that runs.
# provision:
#   start: [./start-worker.sh]
#   release: [./release-worker.sh]
#   max_workers: 4
#   timeout: 5m
#   idle: 10m
#   backoff: 30s
#   prefix: auto
