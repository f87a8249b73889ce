# Fifteen nodes on six sites. Prices and delays are fitted to the published results, not the authors' own.
categories: {runtime: [isolation], physical: [tenancy], network: [encryption, ip]}
node_configs:
  process-shared: {offers: {isolation: process, tenancy: shared}, speed: 1}
  process-dedicated: {offers: {isolation: process, tenancy: dedicated}, speed: 1, exclusive: true}
  container-shared: {offers: {isolation: container, tenancy: shared}, speed: 0.95, launcher: [../launchers/container.sh]}
  container-dedicated: {offers: {isolation: container, tenancy: dedicated}, speed: 0.95, exclusive: true, launcher: [../launchers/container.sh]}
  vm-shared: {offers: {isolation: vm, tenancy: shared}, speed: 0.9}
  vm-dedicated: {offers: {isolation: vm, tenancy: dedicated}, speed: 0.9, exclusive: true}
link_configs:
  plain-v4: {offers: {encryption: plain, ip: v4}, overhead: 1}
  plain-v6: {offers: {encryption: plain, ip: v6}, overhead: 1.02}
  encrypted-v4: {offers: {encryption: encrypted, ip: v4}, overhead: 1.1}
  encrypted-v6: {offers: {encryption: encrypted, ip: v6}, overhead: 1.122}
nodes:  # without `configs`, a node has them all
  e1: {site: edge1, cores: 2, price: 1.3, speed: 0.8, configs: [process-shared, container-shared]}
  e2: {site: edge1, cores: 4, price: 0.7, speed: 0.8, configs: [process-shared, container-shared]}
  e3: {site: edge2, cores: 6, price: 0.6, speed: 0.8, configs: [process-shared, container-shared]}
  fa1: {site: fogA, cores: 4, price: 0.35, speed: 0.9}
  fa2: {site: fogA, cores: 4, price: 0.35, speed: 0.9}
  fb1: {site: fogB, cores: 13, price: 0.1, speed: 0.9}
  fb2: {site: fogB, cores: 13, price: 0.1, speed: 0.9}
  c1: {site: cloud1, cores: 32, price: 0.05, speed: 1}
  c2: {site: cloud1, cores: 32, price: 0.05, speed: 1}
  c3: {site: cloud1, cores: 32, price: 0.05, speed: 1}
  c4: {site: cloud1, cores: 32, price: 0.05, speed: 1}
  c5: {site: cloud2, cores: 32, price: 0.05, speed: 1}
  c6: {site: cloud2, cores: 32, price: 0.05, speed: 1}
  c7: {site: cloud2, cores: 32, price: 0.05, speed: 1}
  c8: {site: cloud2, cores: 32, price: 0.05, speed: 1}
links:
  - {between: [edge1, edge2], delay: 4ms}
  - {between: [edge1, fogA], delay: 1ms}
  - {between: [edge1, fogB], delay: 6ms}
  - {between: [edge1, cloud1], delay: 9ms}
  - {between: [edge1, cloud2], delay: 12ms}
  - {between: [edge2, fogA], delay: 3ms}
  - {between: [edge2, fogB], delay: 6ms}
  - {between: [edge2, cloud1], delay: 9ms}
  - {between: [edge2, cloud2], delay: 12ms}
  - {between: [fogA, fogB], delay: 5ms}
  - {between: [fogA, cloud1], delay: 8ms}
  - {between: [fogA, cloud2], delay: 11ms}
  - {between: [fogB, cloud1], delay: 3ms}
  - {between: [fogB, cloud2], delay: 6ms}
  - {between: [cloud1, cloud2], delay: 3ms}
