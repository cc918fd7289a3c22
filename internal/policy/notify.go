package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/yamldoc"
)

// A Target is where notifications go.
type Target struct {
	// Name is the key of Secret rota-notify that holds its URL.
	Name string
	// Kinds, if there are any, are the only ones that it gets.
	Kinds []protocol.NotificationKind
}

const (
	notifyPrefix  = "notify."
	keyTargetName = notifyPrefix + "name"
)

var (
	targetNameFormat = verbatim(parseTarget, identity)
	// kindSeparator does not split at the space in a kind of two words, such as "roll started".
	kindSeparator = regexp.MustCompile(`(?i)\b(?:roll|approval|not) +|` + wordSeparator.String())

	targetEntries = entries[Target]{
		name: "notify", required: []string{keyTargetName}, noun: "target", shape: "a name",
		keys: table[Target]{
			newKey(keyTargetName, "ops-chat", targetNameFormat, func(t *Target) *string { return &t.Name }),
			newKey(notifyPrefix+"kinds", "[Halted, Late]", list(oneOf(protocol.NotificationKinds()...), kindSeparator), func(t *Target) *[]protocol.NotificationKind { return &t.Kinds }),
		},
		shorthand: true,
	}

	// targetsFormat takes a bare name for a target that gets every kind, and writes one back that way.
	targetsFormat = format[[]Target]{read: readTargets, write: func(targets []Target) any {
		written := make([]any, len(targets))
		for i, target := range targets {
			if written[i] = target.Name; len(target.Kinds) > 0 {
				written[i] = targetEntries.keys.canonical(&target, notifyPrefix)
			}
		}
		return written
	}}
)

// readTargets drops a target that is listed again, which would otherwise get each message twice.
func readTargets(node *yaml.Node) (targets []Target, _ error) {
	listed, err := list(format[Target]{read: readTarget}, wordSeparator).read(node)
	if err != nil {
		return nil, err
	}
	for _, target := range listed {
		switch at := slices.IndexFunc(targets, func(t Target) bool { return t.Name == target.Name }); {
		case at < 0:
			targets = append(targets, target)
		case !slices.Equal(targets[at].Kinds, target.Kinds):
			return nil, valueError{node.Line, fmt.Sprintf("lists %q twice, with different kinds, so keep one entry for it", truncate(target.Name))}
		}
	}
	return targets, nil
}

func readTarget(item *yaml.Node) (Target, error) {
	if yamldoc.Resolve(item).Kind != yaml.MappingNode {
		name, err := targetNameFormat.read(item)
		return Target{Name: name}, err
	}
	targets, err := targetEntries.read(item)
	if err != nil {
		return Target{}, err
	}
	return targets[0], nil
}

// parseTarget validates the name of a notification target. Its error never quotes the text,
// because the likely mistake is to give the secret URL itself.
func parseTarget(text string) (string, error) {
	name := dropQuotes(text)
	if len(validation.IsConfigMapKey(name)) > 0 {
		return "", errors.New("must name keys of the Secret rota-notify; put each URL in that Secret, and its key here")
	}
	return name, nil
}
