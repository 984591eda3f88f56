# For a stack that sets AGENTA_API_INTERNAL_URL, where agents call the API without passing its proxy.
# All of these two containers' calls to the API then cross a gateway, and fail while none is up.
# `nameguard install` says when this file is needed, and how to apply it.
services:
  services: &through-the-gateway
    environment:
      AGENTA_API_INTERNAL_URL: http://nameguard:8700/api
  # From Agenta 0.114 the runner drops a run's credential unless the two have the same URL.
  runner: *through-the-gateway
