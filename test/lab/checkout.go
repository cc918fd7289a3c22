package lab

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Checkout is the root of a source tree. Its programs are in bin/.
type Checkout string

// FindCheckout returns the checkout around the working directory, and builds nothing.
func FindCheckout(ctx context.Context) (Checkout, error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout with go env: %w", err)
	}
	return Checkout(filepath.Dir(strings.TrimSpace(string(goMod)))), nil
}

// Build runs `make build` in the checkout around the working directory, so that
// the lab runs the very programs that ship.
func Build(ctx context.Context) (Checkout, error) {
	checkout, err := FindCheckout(ctx)
	if err != nil {
		return "", err
	}
	if out, err := exec.CommandContext(ctx, "make", "-C", string(checkout), "build").CombinedOutput(); err != nil {
		return "", fmt.Errorf("make build: %w\n%s", err, out)
	}
	return checkout, nil
}

// Program is the name of one of Rota's executables.
type Program string

// The three programs.
const (
	Agent       Program = "node-agent"
	Coordinator Program = "coordinator"
	Plugin      Program = "kubectl-rota"
)

// Path is where the built program is.
func (c Checkout) Path(program Program) string {
	return filepath.Join(string(c), "bin", string(program))
}
