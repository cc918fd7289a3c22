package gate

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/api"
)

// castsDoubt reports whether a warning may mean that series are missing from the answer. Thanos and
// some releases of Prometheus list mere advice about the query among their warnings.
func castsDoubt(warning string) bool { return !strings.HasPrefix(warning, "PromQL info:") }

// wholeAnswers fails a request whose answer VictoriaMetrics marks as partial. It sends no warning
// then, only a field of its own, which the Prometheus client would drop.
type wholeAnswers struct{ api.Client }

func (c wholeAnswers) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	response, body, err := c.Client.Do(ctx, request)
	var answer struct{ IsPartial bool }
	if err == nil && json.Unmarshal(body, &answer) == nil && answer.IsPartial {
		err = errPartial
	}
	return response, body, err
}
