package cli

import (
	"cmp"
	"errors"
	"fmt"
	"unicode/utf8"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// setWish makes an annotation the only form of a person's key.
func setWish(node *state.Node, key, value string) {
	node.RemoveKey(key)
	node.Annotations[key] = value
}

// dropWishes removes keys, and names those that counted as set.
func dropWishes(node *state.Node, keys ...string) (dropped []string) {
	for _, key := range keys {
		if node.UserAnnotation(key).Set {
			dropped = append(dropped, key)
		}
		node.RemoveKey(key)
	}
	return dropped
}

// A reason is a value of --reason, which is stored as the value of a person's key.
type reason string

func (r *reason) String() string { return string(*r) }
func (*reason) Type() string     { return "string" }

func (r *reason) Set(typed string) error {
	if length := utf8.RuneCountInString(typed); length > protocol.MaxText {
		return fmt.Errorf("it has %d characters; shorten it to %d", length, protocol.MaxText)
	}
	if *r = reason(plain(typed)); !protocol.ReadUserAnnotation("", map[string]string{"": string(*r)}, nil).Set {
		return errors.New("that would read as not set at all; say why in a few words")
	}
	return nil
}

// replaces reports whether a wish is to be written. With no reason given, an earlier one stands.
func (r reason) replaces(earlier protocol.UserAnnotation) bool {
	return !earlier.Set || r != "" && string(r) != earlier.Text
}

func (r reason) or(fallback string) string { return cmp.Or(string(r), fallback) }

func mentionHold(node *state.Node) (clauses []string) {
	if hold := node.UserAnnotation(protocol.KeyHold); hold.Set {
		clauses = append(clauses, fmt.Sprintf("it is held%s until: kubectl rota unhold %s", protocol.Parenthesize(hold.Text), node.Name))
	}
	return clauses
}

func takesTurns(node *state.Node) bool { mode, _ := node.Mode(); return mode.TakesTurns() }

// needsTurn reports whether the node gets a turn without a request.
func needsTurn(node *state.Node) bool {
	mode, _ := node.Mode()
	return mode == protocol.ModeManaged && node.Report != nil && node.Report.Need != ""
}
