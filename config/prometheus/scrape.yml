# For a Prometheus on Agenta's Compose network, where the name `nameguard` gives both gateways.
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: nameguard
    dns_sd_configs:
      - names: [nameguard]
        type: A
        port: 8701
