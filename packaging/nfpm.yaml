# The deb and rpm of the agent. make dist sets the variables, and runs nfpm from the root of the checkout.
name: rota-node-agent
version: ${PACKAGE_VERSION}
release: "1"
arch: ${PACKAGE_ARCH}
section: admin
maintainer: Rota maintainers <maintainers@users.noreply.rota.example>
homepage: https://github.com/rota/rota
license: Apache-2.0
description: |-
  Reboots this Kubernetes node in its turn
  Rota's agent stops the host from rebooting itself, reports when it needs a
  reboot, and reboots it once Rota's coordinator has drained it. It leaves the
  host alone until its Node has the label rota/managed.
disable_globbing: true

# Every mode is given, or it would come from the builder's umask.
contents:
  - src: ${PACKAGE_AGENT}
    dst: /usr/bin/rota-node-agent
    expand: true
    file_info: {mode: 0755}
  - src: systemd/rota-node-agent.service
    dst: /usr/lib/systemd/system/rota-node-agent.service
    file_info: {mode: 0644}
  - dst: /etc/rota
    type: dir
    file_info: {mode: 0755}
  - src: systemd/node-agent.yaml
    dst: /etc/rota/node-agent.yaml
    type: config|noreplace
    file_info: {mode: 0644}
  - src: LICENSE
    dst: /usr/share/doc/rota-node-agent/copyright
    packager: deb
    file_info: {mode: 0644}
  - dst: /usr/share/licenses/rota-node-agent
    type: dir
    packager: rpm
    file_info: {mode: 0755}
  - src: LICENSE
    dst: /usr/share/licenses/rota-node-agent/LICENSE
    type: license
    packager: rpm
    file_info: {mode: 0644}

rpm:
  buildhost: localhost

# No script unmasks anything: locksmithd would reboot into a staged update at once, undrained.
# None removes /var/lib/rota, which has the record of masks, and which the DaemonSet's pod shares.
overrides:
  deb:
    depends: [systemd, dbus | dbus-system-bus, init-system-helpers]
    scripts:
      postinstall: packaging/deb/postinst
      preremove: packaging/deb/prerm
      postremove: packaging/deb/postrm
  rpm:
    depends: [systemd]
    scripts:
      postinstall: packaging/rpm/post
      preremove: packaging/rpm/preun
      postremove: packaging/rpm/postun
