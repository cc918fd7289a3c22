version: "2"

run:
  timeout: 15m
  build-tags:
    - distcheck
    - e2e
    - soak
    - vm

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        real-api-server:
          deny:
            - pkg: k8s.io/client-go/kubernetes/fake
              desc: it enforces no resourceVersion, budget or admission rule; use test/lab
            - pkg: k8s.io/client-go/dynamic/fake
              desc: it enforces no resourceVersion, budget or admission rule; use test/lab
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^dbus\.(New|NewWithContext|NewSystemdConnection|NewSystemdConnectionContext)$
          pkg: ^github\.com/coreos/go-systemd/
          msg: it can reach this machine's PID 1; connect to an explicit bus address
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      # Clean-up runs after t.Context is cancelled, and t.TempDir is too long for a socket.
      context-background: false
      os-mkdir-temp: false
  exclusions:
    presets:
      - comments
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/rota/rota

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
