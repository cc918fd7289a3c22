package lab_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

// awaitHistory waits until the history has exactly so many turns and actions, and returns them.
func awaitHistory(s *labtest.Story, turns, actions int) (records history.Records) {
	s.Await(func() (err error) {
		records, _, err = history.Read(s.Context(), s.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace))
		if err == nil && (len(records.Turns) != turns || len(records.Actions) != actions) {
			return fmt.Errorf("want %d turns and %d actions, but the history has %+v", turns, actions, records)
		}
		return err
	})
	return records
}

// awaitHistoryProblem waits for status to name a problem with the history, or with no mention to have none.
func awaitHistoryProblem(s *labtest.Story, mention string) {
	s.Await(func() error {
		status, err := s.Status(s.Context())
		if err == nil && (!strings.Contains(status.HistoryProblem, mention) || mention == "" && status.HistoryProblem != "") {
			return fmt.Errorf("the history's problem is %q, want %q", status.HistoryProblem, mention)
		}
		return err
	})
}

func turnIDs(records history.Records) (ids []protocol.TurnID) {
	for _, turn := range records.Turns {
		ids = append(ids, turn.ID)
	}
	return ids
}

func expectMentions(t *testing.T, printed string, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(printed, mention) {
			t.Errorf("no %q in:\n%s", mention, printed)
		}
	}
}

// rollOne gives a node one turn, and returns its id.
func rollOne(s *labtest.Story, node *lab.Node) protocol.TurnID {
	s.Stage(node)
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	return s.AwaitPhase(node, protocol.Done).ID
}

func TestHistoryHasEachRecordOnceAcrossCrashesAndOutlivesANode(t *testing.T) {
	s := start(t, 3)
	// The first coordinator dies as its turn ends, and the second once it has written all that it knows.
	ids := []protocol.TurnID{rollOne(s, s.Nodes[0])}
	s.CrashCoordinator()
	s.Run("hold", s.Nodes[0].Name, "--reason", "to be scrapped")
	ids = append(ids, rollOne(s, s.Nodes[1]))
	awaitHistory(s, 2, 1)
	s.Coordinators[1].Kill()
	s.Run("hold", s.Nodes[1].Name, "--reason", "while none ran")
	s.CrashCoordinator()
	awaitHistory(s, 2, 2)

	ids = append(ids, rollOne(s, s.Nodes[2]))
	s.Must(s.Client.CoreV1().Nodes().Delete(t.Context(), s.Nodes[0].Name, metav1.DeleteOptions{}))
	s.Annotate(s.Nodes[2], protocol.KeyHold, "by hand")
	records := awaitHistory(s, 3, 3)
	assert.Equal(t, "turns", turnIDs(records), ids)
	var actions []string
	for _, action := range records.Actions {
		actions = append(actions, fmt.Sprintf("%s %s (%s) by %q", action.Action, action.Target, action.Reason, action.By))
	}
	assert.Equal(t, "actions", actions, []string{
		`hold node-1 (to be scrapped) by "admin"`, `hold node-2 (while none ran) by "admin"`, `hold node-3 (by hand) by ""`,
	})
	expectMentions(t, s.Run("history", s.Nodes[0].Name), "Rebooted", lab.NextVersion, "to be scrapped")
}

func TestUnreadableHistoryIsReportedAndLeftAlone(t *testing.T) {
	s := start(t, 1)
	pages := s.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace)
	broken, err := pages.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: history.PageName(0), Labels: map[string]string{protocol.KeyHistory: "true"}},
		BinaryData: map[string][]byte{protocol.HistoryKey: []byte("not what Rota wrote")},
	}, metav1.CreateOptions{})
	s.Must(err)

	id := rollOne(s, s.Nodes[0])
	assert.Equal(t, "turns", turnIDs(awaitHistory(s, 1, 0)), []protocol.TurnID{id})
	awaitHistoryProblem(s, broken.Name+" cannot be read")
	expectMentions(t, s.Run("status"), broken.Name+" cannot be read")
	expectMentions(t, s.Run("history"), "warning: ConfigMap rota-system/"+broken.Name+" cannot be read", "Rebooted")
	after, err := pages.Get(t.Context(), broken.Name, metav1.GetOptions{})
	s.Must(err)
	assert.Equal(t, "the unreadable page's version", after.ResourceVersion, broken.ResourceVersion)

	s.Must(pages.Delete(t.Context(), broken.Name, metav1.DeleteOptions{}))
	s.Run("pause")
	awaitHistory(s, 1, 1)
	awaitHistoryProblem(s, "")
}

func TestWithoutTheRightToWriteTheHistoryTurnsGoOnAndAreRecordedLater(t *testing.T) {
	s := start(t, 2)
	s.Run("pause")
	s.Run("resume")
	awaitHistory(s, 0, 2)
	restore := dropRules(s, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.ResourceNames, history.PageName(0)) })

	ids := []protocol.TurnID{rollOne(s, s.Nodes[0])}
	awaitHistoryProblem(s, `cannot update resource "configmaps"`)
	ids = append(ids, rollOne(s, s.Nodes[1]))
	for _, id := range ids {
		awaitLogged(s, s.Coordinators[0], "History turn="+string(id))
	}
	awaitHistory(s, 0, 2)
	expectMentions(t, s.Run("history"), "warning: The history cannot be written")

	// The coordinator dies with both turns unwritten, so the next one has only the Lease to go by.
	s.Coordinators[0].Kill()
	restore()
	s.CrashCoordinator()
	assert.Equal(t, "turns", turnIDs(awaitHistory(s, 2, 2)), ids)
	awaitHistoryProblem(s, "")
}

// emptyRing gives a test the ConfigMaps of a namespace of its own, with no Rota running.
func emptyRing(t *testing.T) corev1client.ConfigMapInterface {
	t.Helper()
	t.Parallel()
	cluster := labtest.Cluster(t)
	return cluster.Client.CoreV1().ConfigMaps(cluster.Namespace)
}

var historyBegan = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// numberedTurns are a minute apart. The last is the one before end.
func numberedTurns(first, end int) (records history.Records) {
	for i := first; i < end; i++ {
		at := historyBegan.Add(time.Duration(i) * time.Minute)
		records.Turns = append(records.Turns, protocol.TurnRecord{ID: protocol.TurnID(fmt.Sprintf("t%d", i)), Node: "node-1", StartedAt: at, EndedAt: at})
	}
	return records
}

func readRing(t *testing.T, ring corev1client.ConfigMapInterface) history.Records {
	t.Helper()
	records, unreadable, err := history.Read(t.Context(), ring)
	assert.NoError(t, errors.Join(append(unreadable, err)...))
	return records
}

func TestTwoWritersOfTheHistoryWriteEachTurnOnce(t *testing.T) {
	ring := emptyRing(t)
	// The two overlap in all but their first and last turns, and race past the end of a page.
	const step, total = 100, history.PageRecords + 500
	var writing errgroup.Group
	for _, offset := range []int{0, step / 2} {
		writing.Go(func() error {
			writer := history.Writer{API: ring}
			for first := offset; first+step <= total; first += step {
				err := writer.Append(t.Context(), numberedTurns(first, first+step), time.Now())
				// Each race that one writer loses is one of the other's writes, and those are few.
				for lost := 0; lost < total/step*2 && (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)); lost++ {
					err = writer.Append(t.Context(), numberedTurns(first, first+step), time.Now())
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	assert.NoError(t, writing.Wait())
	assert.Equal(t, "turns", slices.Sorted(slices.Values(turnIDs(readRing(t, ring)))), slices.Sorted(slices.Values(turnIDs(numberedTurns(0, total)))))
}

func TestAFullHistoryDropsItsOldestPage(t *testing.T) {
	ring := emptyRing(t)
	// The ring has gone round before, so its oldest page is not the first by name. Only the newest page needs to be full.
	const oldest, total = 7, history.Pages - 1 + history.PageRecords
	dropped := protocol.ActionRecord{ID: "a-1", Action: protocol.CommandHold, Target: "node-1", At: historyBegan}
	for age := range history.Pages {
		page := protocol.HistoryPage{Sequence: 40 + age, Turns: numberedTurns(age, age+1).Turns}
		switch age {
		case 0:
			page.Actions = []protocol.ActionRecord{dropped}
		case history.Pages - 1:
			page.Turns = numberedTurns(age, total).Turns
		}
		_, err := ring.Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: history.PageName((oldest + age) % history.Pages), Labels: map[string]string{protocol.KeyHistory: "true"}},
			BinaryData: map[string][]byte{protocol.HistoryKey: page.Encode()},
		}, metav1.CreateOptions{})
		assert.NoError(t, err)
	}

	writer := history.Writer{API: ring}
	assert.NoError(t, writer.Append(t.Context(), numberedTurns(total, total+1), time.Now()))
	assert.Equal(t, "turns", turnIDs(readRing(t, ring)), turnIDs(numberedTurns(1, total+1)))

	// A Node still lists the dropped action, and the next coordinator finds it there.
	writer = history.Writer{API: ring}
	assert.NoError(t, writer.Append(t.Context(), history.Records{Actions: []protocol.ActionRecord{dropped}}, time.Now()))
	assert.Equal(t, "actions", len(readRing(t, ring).Actions), 0)

	end := total + history.PageRecords + 1
	assert.NoError(t, writer.Append(t.Context(), numberedTurns(total+1, end), time.Now()))
	assert.Equal(t, "turns after one more page", turnIDs(readRing(t, ring)), turnIDs(numberedTurns(2, end)))
}
