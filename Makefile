VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LDFLAGS = -s -w -X github.com/rota/rota/internal/program.version=$(VERSION)

# Recipes read it from the environment, so that the shell does not interpret it.
export IMAGE ?= rota:dev

# The race detector needs cgo, and so a C compiler. RACE= turns it off.
RACE ?= $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v $$(go env CC) >/dev/null && echo -race)

# Built as the programs are, everything else shares their compiled packages,
# which spares a cold machine minutes.
STATIC = image manifests e2e demo picture bench sim soak mutants lint
$(STATIC): export CGO_ENABLED := 0
$(STATIC): export GOFLAGS := $(shell go env GOFLAGS) -trimpath

.PHONY: build image manifests test e2e demo picture bench sim soak mutants lint rules help

build: ## Build the three static programs in bin/
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/ ./cmd/node-agent ./cmd/coordinator ./cmd/kubectl-rota

image: build ## Write dist/rota-image.tar, named IMAGE
	go run ./tools/release -image "$$IMAGE" -version '$(VERSION)' -revision "$$(git rev-parse HEAD 2>/dev/null)" image

manifests: ## Write dist/rota.yaml, the whole install, running IMAGE
	go run ./tools/release -image "$$IMAGE" manifests

# The lab comes first, since it mostly waits while the rest compute.
test: ## Run the unit, script and lab tests
	go test $(RACE) -timeout 25m ./test/lab ./...

e2e: ## Test on nodes that really reboot; needs root; RUN=regexp picks tests
	go test -tags e2e -count 1 -timeout 25m -v -run '$(RUN)' ./test/e2e

# Not "go run", which would stand between the demo and its signals.
demo: ## Roll a throw-away local cluster; KEEP=1 leaves it up
	go build -o bin/demo ./test/demo
	KEEP='$(KEEP)' exec bin/demo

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
soak: ## Strike real servers with each fault, then mix faults from SEED for DURATION; RUN=regexp picks tests
	go test -tags soak -count 1 -timeout 0 -v -run '$(RUN)' ./test/soak \
		-seed $(SEED) -duration $(DURATION) -idle $(IDLE) -outage $(OUTAGE)

mutants: ## Break each safety rule in turn, and require a test to notice
	test/mutants/run

lint: ## Run the linters, check the formatting, and look for known vulnerabilities
	linter=$$(go run ./test/tools/which golangci-lint) && "$$linter" run
	@go run ./test/tools/vulncheck

rules: ## Check and unit-test the alert rules, with promtool from PATH
	@command -v promtool >/dev/null || { echo "promtool is missing: install your system's promtool or prometheus package" >&2; exit 1; }
	mkdir -p bin/rules && cp test/rules/cases.yaml bin/rules
	sed '1,/^spec:/d' deploy/monitoring/rules.yaml >bin/rules/rules.yaml
	promtool check rules bin/rules/rules.yaml && promtool test rules bin/rules/cases.yaml

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
