package lab

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Checkout is the root of a source tree whose programs are built.
type Checkout string

// Build runs `make build` in the checkout around the working directory, so that
// the lab runs the very programs that ship.
func Build(ctx context.Context) (Checkout, error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout with go env: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	if out, err := exec.CommandContext(ctx, "make", "-C", root, "build").CombinedOutput(); err != nil {
		return "", fmt.Errorf("make build: %w\n%s", err, out)
	}
	return Checkout(root), nil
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
