package policy

import (
	"errors"
	"fmt"
	"strings"
)

// FileErrors are all that is wrong with a policy, in the order of the file.
type FileErrors []error

// faultsInALine is how many faults fit in the one line that status has for them.
const faultsInALine = 3

func (f FileErrors) Error() string {
	var texts []string
	for _, fault := range f[:min(len(f), faultsInALine)] {
		texts = append(texts, fault.Error())
	}
	if len(f) > faultsInALine {
		texts = append(texts, fmt.Sprintf("%d more, which kubectl rota check-config lists", len(f)-faultsInALine))
	}
	return strings.Join(texts, "; and ")
}

// add appends a fault, or several. It ignores nil.
func (f *FileErrors) add(err error) {
	if several, ok := errors.AsType[FileErrors](err); ok {
		*f = append(*f, several...)
	} else if err != nil {
		*f = append(*f, err)
	}
}

// orNil keeps an empty list from being taken for an error.
func (f FileErrors) orNil() error {
	if len(f) == 0 {
		return nil
	}
	return f
}
