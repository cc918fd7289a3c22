package cli

// Several people may hold one node, or pause Rota, each for a reason of their own. The annotation lists all the reasons.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rota/rota/internal/protocol"
)

const reasonSeparator = "; also: "

// addReason gives the value of a hold or a pause that is already set, with one more reason. It is the same value if that has nothing to add.
func addReason(stored string, why reasonFlag) string {
	if why == "" || slices.Contains(strings.Split(stored, reasonSeparator), string(why)) {
		return stored
	}
	return stored + reasonSeparator + string(why)
}

// dropReason gives the value without one of its reasons. It is empty if no other is left.
func dropReason(stored string, only reasonFlag) (string, error) {
	reasons := strings.Split(stored, reasonSeparator)
	at := slices.Index(reasons, string(only))
	if at < 0 {
		return "", fmt.Errorf("%q is not among the reasons, which are: %s", only, protocol.Clean(stored))
	}
	return strings.Join(slices.Delete(reasons, at, at+1), reasonSeparator), nil
}
