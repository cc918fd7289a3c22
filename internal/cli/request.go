package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"

	"github.com/rota/rota/internal/protocol"
)

const (
	defaultReason = "requested with kubectl rota"
	pausedNotice  = "Rota is paused, so no turn starts until the pause is lifted."
)

func newRequestCommand(connection connection) *cobra.Command {
	var typedReason string
	cmd := &cobra.Command{
		Use:   "request NODE...",
		Short: "Ask for nodes to be drained and rebooted, each in its turn",
		Long: `Ask for nodes to be drained and rebooted, each in its turn.

If any node is unknown or not managed, none is changed. A node that already has
a request keeps it, and reboots once.`,
		Example: `  kubectl rota request worker-1 worker-2 --reason "new kernel arguments"
  kubectl rota request $(kubectl get nodes -l pool=gpu -o name)`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name at least one node, as in: kubectl rota request worker-1")
			}
			reason, err := requestReason(typedReason)
			if err != nil {
				return err
			}
			cluster, err := connection.open()
			if err != nil {
				return err
			}
			return runRequest(cmd, cluster, nodeNames(args), reason)
		},
	}
	cmd.Flags().StringVar(&typedReason, "reason", "", "Why the reboot is needed; kept on the node with the request")
	return cmd
}

func runRequest(cmd *cobra.Command, cluster cluster, names []string, reason string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	if err := cluster.checkManaged(ctx, names); err != nil {
		return err
	}
	for i, name := range names {
		before, err := cluster.request(ctx, name, reason)
		if err != nil {
			return fmt.Errorf("%w; stopped after %d of %d nodes, and it is safe to run this again", err, i, len(names))
		}
		say(out, "%s: %s", name, describeRequest(before))
	}

	// The requests stand whether or not the status can be read.
	if status, err := cluster.status(ctx); err == nil && status.Paused {
		say(out, pausedNotice)
	}
	say(out, "Each node is drained and rebooted in its turn. To follow: kubectl rota status")
	say(out, "To withdraw a request: kubectl annotate node NAME %s-", protocol.KeyRequest)
	cluster.warnWithoutCoordinator(ctx, cmd.ErrOrStderr(), "the request may have to wait")
	return nil
}

func requestReason(typed string) (string, error) {
	if length := utf8.RuneCountInString(typed); length > protocol.MaxText {
		return "", fmt.Errorf("--reason has %d characters; shorten it to %d", length, protocol.MaxText)
	}
	reason := cmp.Or(plain(typed), defaultReason)
	if !protocol.ReadWish(protocol.KeyRequest, map[string]string{protocol.KeyRequest: reason}, nil).Set {
		return "", fmt.Errorf("--reason %q would read as no request at all; say why in a few words", reason)
	}
	return reason, nil
}

// nodeNames also takes names as "kubectl get -o name" prints them, and drops repeats.
func nodeNames(args []string) []string {
	var names []string
	for _, arg := range args {
		name := strings.TrimPrefix(protocol.Unquote(arg), "node/")
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// A nodeError is the fault of one node, as against that of the connection.
type nodeError string

func (e nodeError) Error() string { return string(e) }

// checkManaged names every node that cannot take a request, not just the first.
func (c cluster) checkManaged(ctx context.Context, names []string) error {
	var refusals refusalsError
	for _, name := range names {
		_, err := c.managedNode(ctx, name)
		if refusal, ok := errors.AsType[nodeError](err); ok {
			refusals = append(refusals, refusal)
		} else if err != nil {
			return err
		}
	}
	switch {
	case len(refusals) == 0:
		return nil
	case len(names) == 1:
		return refusals[0]
	}
	return append(refusals, errors.New("no node was changed"))
}

func (c cluster) managedNode(ctx context.Context, name string) (*corev1.Node, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nodeError(fmt.Sprintf("%q is not a node name; give names as kubectl get nodes shows them, with spaces between", name))
	}
	node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nodeError(fmt.Sprintf("there is no node %s; see kubectl get nodes", name))
	case err != nil:
		return nil, fmt.Errorf("reading node %s: %w", name, err)
	case !protocol.Mode(node.Labels[protocol.KeyManaged]).TakesTurns():
		return nil, nodeError(fmt.Sprintf("node %s is not managed by Rota; to opt it in: %s", name, optInCommand(name)))
	}
	return node, nil
}

// request sets the request unless there is one, and returns the node as it was.
func (c cluster) request(ctx context.Context, name, reason string) (before *corev1.Node, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if before, err = c.managedNode(ctx, name); err != nil || wish(before, protocol.KeyRequest).Set {
			return err
		}
		patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
			ResourceVersion: before.ResourceVersion,
			Annotations:     map[string]string{protocol.KeyRequest: reason},
		}})
		if err != nil {
			return err
		}
		if _, err := c.client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("annotating node %s: %w", name, err)
		}
		return nil
	})
	return before, err
}

func describeRequest(before *corev1.Node) string {
	line := "reboot requested"
	if earlier := wish(before, protocol.KeyRequest); earlier.Set {
		line = "already requested" + aside(earlier.Text) + ", so nothing changed"
	}
	if hold := wish(before, protocol.KeyHold); hold.Set {
		line += "; it is held" + aside(hold.Text) + ", and waits until " + protocol.KeyHold + " is removed"
	}
	if before.Annotations[protocol.KeyReport] == "" {
		line += "; it waits for its agent, which has not reported yet"
	}
	return line
}

func wish(node *corev1.Node, key string) protocol.Wish {
	return protocol.ReadWish(key, node.Annotations, node.Labels)
}

func aside(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
