ifeq ($(origin VERSION),undefined)
VERSION := $(shell git describe --tags --match 'v[0-9]*' --always --dirty 2>/dev/null || echo unknown)
endif
IMAGE ?= rota:dev
ifeq ($(origin PLATFORMS),undefined)
PLATFORMS := linux/amd64 linux/arm64 darwin/arm64 windows/amd64
# Each platform takes minutes to compile with an empty cache, so by default distcheck builds only this machine's.
distcheck: override PLATFORMS :=
endif
DIST = dist

# Recipes read these from the environment, so that neither make nor the shell interprets them.
override VERSION := $(value VERSION)
override IMAGE := $(value IMAGE)
override PLATFORMS := $(value PLATFORMS)
override DIST := $(value DIST)
export VERSION IMAGE PLATFORMS DIST

RELEASE = go run ./tools/release -image "$$IMAGE" -version "$$VERSION" -platforms "$$PLATFORMS" -dist "$$DIST" \
	-revision "$$(git rev-parse HEAD 2>/dev/null)" -committed "$$(git log -1 --no-show-signature --format=%ct 2>/dev/null || echo 0)"

# The race detector needs cgo, and so a C compiler. RACE= turns it off.
RACE ?= $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v $$(go env CC) >/dev/null && echo -race)

# These targets use the same build flags as the programs, so that they share
# compiled packages. That saves minutes when the build cache is empty.
STATIC = image manifests dist push distcheck e2e vm demo picture bench sim soak windows upgrade mutants lint generate
$(STATIC): export CGO_ENABLED := 0
$(STATIC): export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# Pin the CPU level. A higher one from the environment would make the release
# irreproducible, and it would not run on older CPUs.
image dist push: export GOAMD64 := v1
image dist push: export GOARM64 := v8.0

.PHONY: build image manifests dist push test distcheck e2e vm demo picture bench sim soak windows upgrade mutants lint generate rules help

build: ## Build the three static programs in bin/
	@case "$$VERSION" in ''|*[!0-9A-Za-z.+_-]*) echo "VERSION must be letters, digits and .+_- only, such as v1.2.3" >&2; exit 1;; esac
	CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-s -w -X github.com/rota/rota/internal/program.version=$$VERSION" \
		-o bin/ ./cmd/node-agent ./cmd/coordinator ./cmd/kubectl-rota

image: build ## Write dist/rota-image.tar, named IMAGE
	@$(RELEASE) image

manifests: ## Write dist/rota.yaml, the whole install, running IMAGE
	@$(RELEASE) manifests

dist: ## Write the release files of VERSION in dist/, for PLATFORMS and running IMAGE
	@$(RELEASE) dist

push: ## Push the image, for each Linux of PLATFORMS, to the registry that IMAGE names
	@$(RELEASE) push

# The lab tests start first, because they mostly wait and the other tests can use the CPU meanwhile.
test: ## Run the unit, script and lab tests
	go test $(RACE) -timeout 25m ./test/lab ./...

distcheck: ## Test the release files, and installs from git; RUN=regexp picks tests
	go test -tags distcheck -count 1 -timeout 25m -v -run '$(RUN)' ./test/distcheck

e2e: ## Test on nodes that really reboot; needs root; RUN=regexp picks tests
	go test -tags e2e -count 1 -timeout 25m -v -run '$(RUN)' ./test/e2e

vm: ## Test kernel upgrades on a Debian guest under QEMU; RUN=regexp picks tests
	go test -tags vm -count 1 -timeout 90m -v -run '$(RUN)' ./test/vm

# The demo is built and then run with exec, because "go run" would not pass signals on to it.
demo: ## Roll a throw-away local cluster; BAD=1 makes the update bad, and KEEP=1 leaves it up
	go build -o bin/demo ./test/demo
	BAD='$(BAD)' KEEP='$(KEEP)' exec bin/demo

picture: ## Redraw docs/status.svg from a roll of a throw-away cluster
	go run ./test/picture

ROUNDS ?= 3
bench: ## Measure speed, requests and memory; RUN=regexp picks scenarios
	go build -o bin/bench ./test/bench
	exec bin/bench --run '$(RUN)' --rounds $(ROUNDS)

SEED ?= 1
SEEDS ?= 2000
sim: ## Run SEEDS simulated clusters, from seed SEED
	go test -count 1 -timeout 0 -v -run TestSeeds ./test/sim -seed $(SEED) -seeds $(SEEDS)

DURATION ?= 30m
IDLE ?= 10m
OUTAGE ?= 5m
soak: ## Inject each fault into real servers, then mix faults from SEED for DURATION; RUN=regexp picks tests
	go test -tags soak -count 1 -timeout 0 -v -run '$(RUN)' ./test/soak \
		-seed $(SEED) -duration $(DURATION) -idle $(IDLE) -outage $(OUTAGE)

windows: ## Roll a lab through three real windows, against its forecast; mostly waits, for 5 or 6 minutes
	go test -tags soak -count 1 -timeout 25m -v -run TestRollEndsInTheWindowThatWasForecast ./test/lab

upgrade: ## Change between the last release and this checkout, in each phase of a turn; needs the git history
	go test -tags soak -count 1 -timeout 25m ./test/upgrade

mutants: ## Break each safety rule in turn, and require a test to notice
	test/mutants/run

# The linter caches findings by content, with absolute paths, and reads nolint comments from those paths.
# A finding from another checkout, or from this one before a move, would give a wrong verdict, so each path has its own cache.
lint: ## Run the linters, check the formatting, and look for known vulnerabilities
	linter=$$(go run ./test/tools/which golangci-lint) && GOLANGCI_LINT_CACHE="$$PWD/bin/lint-cache$$PWD" "$$linter" run
	@go run ./test/tools/vulncheck

generate: ## Rewrite the generated files in deploy/ from their sources
	go run ./tools/generate

rules: ## Check and unit-test the alert rules, with promtool from PATH
	@command -v promtool >/dev/null || { echo "promtool is missing: install your system's promtool or prometheus package" >&2; exit 1; }
	mkdir -p bin/rules && cp test/rules/cases.yaml bin/rules
	sed '1,/^spec:/d' deploy/monitoring/rules.yaml >bin/rules/rules.yaml
	promtool check rules bin/rules/rules.yaml && promtool test rules bin/rules/cases.yaml

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
