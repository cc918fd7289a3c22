VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LDFLAGS = -s -w -X github.com/rota/rota/internal/program.version=$(VERSION)

# The race detector needs cgo, and so a C compiler. RACE= turns it off.
RACE ?= $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v $$(go env CC) >/dev/null && echo -race)

.PHONY: build test demo lint help

build: ## Build the three static programs in bin/
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/ ./cmd/node-agent ./cmd/coordinator ./cmd/kubectl-rota

test: ## Run the unit, script and lab tests
	go test $(RACE) -timeout 20m ./...

# Not "go run", which would stand between the demo and its signals.
demo: ## Roll a throw-away local cluster; KEEP=1 leaves it up
	go build -o bin/demo ./test/demo
	KEEP='$(KEEP)' exec bin/demo

lint: ## Run the linters and check the formatting
	linter=$$(go run ./test/tools/which golangci-lint) && "$$linter" run

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "make %-6s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
