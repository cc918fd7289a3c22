package cli

import (
	"errors"
	"fmt"
)

// The exit codes of the commands that wait. As everywhere, 0 is success and 1 is an error.
const (
	exitNeedsPerson = 2
	exitTimedOut    = 3
)

// An exitError ends the program with an exit code other than 1.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

// A multiError is several errors, which Run prints on a line each.
type multiError []error

func (m multiError) Error() string { return errors.Join(m...).Error() }

// maxNamed is how many nodes a message names before it only counts the rest.
const maxNamed = 20

// noneChangedError reports why a command refused some of its nodes, and that it therefore changed none.
func noneChangedError(refusals multiError, nodes int) error {
	if more := len(refusals) - maxNamed; more > 0 {
		refusals = append(refusals[:maxNamed], fmt.Errorf("and %d more", more))
	}
	if nodes > 1 {
		refusals = append(refusals, errors.New("no node was changed"))
	}
	return refusals
}

func noSuchNodeError(name string) error {
	return fmt.Errorf("there is no node %q; see kubectl get nodes", name)
}

func notManagedError(name string) error {
	return fmt.Errorf("node %s is not managed by Rota; to opt it in: kubectl rota opt-in %[1]s", name)
}
