# Merge the spec into each instance group: kops edit instancegroup NAME
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  nodeLabels:
    rota/managed: "true" # or frozen
  hooks:
    # Keep this name. It replaces kops's own unit, which would mask locksmithd
    # with no record, and again after a restore.
    - name: update-service.service
      useRawManifest: true
      manifest: |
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
