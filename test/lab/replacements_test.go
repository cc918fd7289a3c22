package lab_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
)

// What a dry run makes of each kind of owner and of admission is tested in internal/replacement.
func TestCheckReplacementsWithAndWithoutItsComponent(t *testing.T) {
	s := startUnder(t, 3, "drain.checkReplacements: true")
	unchecked, admitted, refused := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	for _, node := range s.Nodes {
		s.Deploy(on(node, "on-"+node.Name, 1))
	}
	expectRefused := func(node *lab.Node, mentions ...string) {
		s.Stage(node)
		s.AwaitReason(node, protocol.BackOff, mentions...)
		assert.Equal(t, "cause", s.AwaitPhase(node, protocol.Done).Cause.Reason, protocol.ReplacementRefused)
		s.ExpectNeverCordoned(node)
		s.Annotate(node, protocol.KeyHold, "done with")
	}
	expectRefused(unchecked, "may not get replicasets", "deploy/check-replacements")

	o := newOperator(t, s.Cluster)
	o.kubectl("apply", "-k", "deploy/check-replacements")
	t.Cleanup(func() { o.kubectl("delete", "-k", "deploy/check-replacements") })
	awaitRefusal := func(mention string) {
		s.Await(func() error {
			_, err := o.try("run", "trial", "--image=trial", "-n", s.Namespace, "--as=system:serviceaccount:rota-system:"+coordinatorName)
			if err == nil { // the policy is not yet in force
				o.kubectl("delete", "pod", "trial", "-n", s.Namespace, "--force", "--ignore-not-found")
			}
			if err == nil || !strings.Contains(err.Error(), mention) {
				return fmt.Errorf("want %q, got %w", mention, err)
			}
			return nil
		})
	}
	awaitRefusal("only as a dry run")
	s.Stage(admitted)
	s.ExpectRolled(admitted)

	restrictNamespace(s)
	awaitRefusal("violates PodSecurity")
	expectRefused(refused, "Nothing was evicted", s.Namespace+"/on-", "violates PodSecurity")
}
