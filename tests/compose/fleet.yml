# Two gateways on three Redis servers with Sentinel. The addresses are fixed, so that they outlive
# a restart, and come from the range that is reserved for tests.
name: nameguard-test-fleet

x-gateway: &gateway
  image: nameguard:local
  environment:
    NAMEGUARD_UPSTREAM: http://198.18.87.2:8000
    NAMEGUARD_REDIS: redis+sentinel://198.18.87.30,198.18.87.31,198.18.87.32/names
  read_only: true
  cap_drop: [ALL]

x-redis: &redis
  image: redis:8
  # The file keeps the role that Sentinel gives it across a restart.
  command:
    - sh
    - -c
    - |
      [ -e redis.conf ] || printf 'appendonly yes\nrepl-diskless-sync-delay 0\nprotected-mode no\n%s\n' "$$ROLE" >redis.conf
      exec redis-server redis.conf

x-replica: &replica
  <<: *redis
  environment:
    ROLE: replicaof 198.18.87.20 6379

x-sentinel: &sentinel
  image: redis:8
  command:
    - sh
    - -c
    - |
      printf 'sentinel %s\n' 'monitor names 198.18.87.20 6379 2' 'down-after-milliseconds names 2000' \
        'failover-timeout names 5000' >sentinel.conf
      exec redis-server sentinel.conf --sentinel

services:
  api:
    extends: { file: api.yml, service: api }
    networks: { default: { ipv4_address: 198.18.87.2 } }
  gateway-0: { <<: *gateway, networks: { default: { ipv4_address: 198.18.87.10 } } }
  gateway-1: { <<: *gateway, networks: { default: { ipv4_address: 198.18.87.11 } } }
  redis-0: { <<: *redis, networks: { default: { ipv4_address: 198.18.87.20 } } }
  redis-1: { <<: *replica, networks: { default: { ipv4_address: 198.18.87.21 } } }
  redis-2: { <<: *replica, networks: { default: { ipv4_address: 198.18.87.22 } } }
  sentinel-0: { <<: *sentinel, networks: { default: { ipv4_address: 198.18.87.30 } } }
  sentinel-1: { <<: *sentinel, networks: { default: { ipv4_address: 198.18.87.31 } } }
  sentinel-2: { <<: *sentinel, networks: { default: { ipv4_address: 198.18.87.32 } } }

networks:
  default:
    ipam:
      config:
        - subnet: 198.18.87.0/24
