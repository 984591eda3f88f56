# The stand-in for Agenta's API runs in the test, which reads its rows. This container leads to it.
services:
  api:
    image: nameguard-test-tools
    init: true
    command: socat TCP-LISTEN:8000,fork,nodelay,backlog=1024 TCP:${API},nodelay
