# Has zincati ask Rota before it reboots, from the host's first boot on. See docs/fedora-coreos.md.
# Replace the address with the clusterIP of the Service rota-fleetlock.
variant: fcos
version: 1.5.0
storage:
  files:
    - path: /etc/zincati/config.d/55-rota.toml
      mode: 0644
      contents:
        inline: |
          [updates]
          strategy = "fleet_lock"
          [updates.fleet_lock]
          base_url = "http://10.96.0.15/"
