// Package command runs outside programs for the tests that have real nodes.
package command

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
)

// Output returns what the command printed. An error carries that and its complaints.
func Output(cmd *exec.Cmd) (string, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &complaints)
	}
	return strings.TrimSpace(string(out)), err
}
