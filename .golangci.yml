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
        # Imports run one way, as in CONTRIBUTING.md's diagram. The compiler forbids the cycles; these rules forbid the rest.
        pure-decisions:
          files: ["**/internal/rollout/**", "!$test"]
          list-mode: strict
          allow: [cmp, errors, fmt, maps, math$, reflect, slices, strings, time, k8s.io/api/, k8s.io/apimachinery/,
                  github.com/rota/rota/internal/rollout/, github.com/rota/rota/internal/cluster$,
                  github.com/rota/rota/internal/phrase, github.com/rota/rota/internal/policy,
                  github.com/rota/rota/internal/protocol, github.com/rota/rota/pkg/drain]
        rollout-workload-and-ledger:
          files: ["**/internal/rollout/workload/**", "**/internal/rollout/ledger/**", "!$test"]
          deny:
            - {pkg: github.com/rota/rota/internal/rollout/workload, desc: the two are independent}
            - {pkg: github.com/rota/rota/internal/rollout/ledger, desc: the two are independent}
        rollout-admission-and-eviction:
          files: ["**/internal/rollout/admission/**", "**/internal/rollout/eviction/**", "!$test"]
          deny:
            - {pkg: github.com/rota/rota/internal/rollout/admission, desc: it is not in a lower layer}
            - {pkg: github.com/rota/rota/internal/rollout/eviction, desc: it is not in a lower layer}
            - {pkg: github.com/rota/rota/internal/rollout/taint, desc: it is not in a lower layer}
        rollout-turn-and-taint:
          files: ["**/internal/rollout/turn/**", "**/internal/rollout/taint/**", "!$test"]
          deny:
            - {pkg: github.com/rota/rota/internal/rollout/turn, desc: the two are independent}
            - {pkg: github.com/rota/rota/internal/rollout/taint, desc: the two are independent}
        plugin:
          files: ["**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/rota/rota/internal/coordinator, desc: the plugin reads the cluster through clustercache}
        small-agent:
          files: ["**/internal/agent/**", "**/internal/host/**", "**/internal/program/**", "**/cmd/node-agent/**", "!$test"]
          deny:
            - {pkg: github.com/rota/rota/internal/cluster, desc: the agent must stay small}
            - {pkg: github.com/rota/rota/internal/policy, desc: the agent must stay small}
            - {pkg: github.com/rota/rota/internal/rollout, desc: the agent must stay small}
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
        - pattern: ^time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTicker|NewTimer)$
          pkg: ^time$
          msg: a decision is given its time, and reads no clock
        - pattern: ^drain\.Pass$
          msg: a decision is given its answers, and makes no request
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      # Clean-up runs after t.Context is cancelled, and t.TempDir is too long for a socket.
      context-background: false
      os-mkdir-temp: false
  exclusions:
    rules:
      # The two rules of forbidigo about decisions apply only to the packages that make them.
      - linters: [forbidigo]
        text: a decision is given
        path-except: ^internal/(rollout|agent/updater|cluster|protocol|policy)/
      - linters: [forbidigo]
        text: a decision is given
        path: _test\.go$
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
