package coordinator

import (
	"context"
	"errors"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
)

func (k kubeAPI) CheckGates(context.Context, policy.Prometheus) error { return errors.ErrUnsupported }

func (k kubeAPI) CheckReplacements(context.Context, []*cluster.Pod) error {
	return errors.ErrUnsupported
}
