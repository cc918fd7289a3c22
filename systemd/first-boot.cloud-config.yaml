#cloud-config
# For Flatcar's cloud-init, coreos-cloudinit, which has units and no runcmd.
# Start kubelet with --node-labels=rota/managed=true.
coreos:
  units:
    - name: rota-first-boot.service
      enable: true
      command: start
      content: |
        [Unit]
        Description=Mask locksmithd until Rota takes this host over
        Before=locksmithd.service
        # Only once, so that a restored host stays restored.
        ConditionPathExists=!/var/lib/rota-first-boot.done

        [Service]
        Type=oneshot
        RemainAfterExit=yes
        StateDirectory=rota
        WorkingDirectory=/var/lib/rota
        # The record comes before the mask, and never claims a mask that someone else made.
        StandardInputText={"format":1,"units":["locksmithd.service"]}
        ExecStart=/bin/sh -ec '\
          if [ ! -e masked.json ] && systemctl show -p LoadState locksmithd.service | grep -q =loaded; then \
            cat >masked.new; sync masked.new; mv masked.new masked.json; sync .; \
          fi; \
          if grep -qs locksmithd masked.json; then systemctl mask --now locksmithd.service; fi; \
          sync -f /etc; touch /var/lib/rota-first-boot.done'

        [Install]
        WantedBy=multi-user.target
