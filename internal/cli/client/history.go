package client

import (
	"context"
	"errors"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/protocol"
)

// User is the name that the API server gives the plugin's user. It is empty if the server does not say.
func (c Client) User(ctx context.Context) string {
	review, err := c.api.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

// NoteAction adds the client's action to the annotations of an object that it is about to change. It
// replaces a list that cannot be read, since the coordinator can make nothing of that either.
func (c Client) NoteAction(annotations map[string]string) {
	if c.Action == nil {
		return
	}
	if actions, err := protocol.DecodeActions(annotations[protocol.KeyActions]); !errors.Is(err, protocol.ErrNewerFormat) {
		annotations[protocol.KeyActions] = actions.With(*c.Action).Encode()
	}
}

// History reads all of it, and gives an error for each part that cannot be read.
func (c Client) History(ctx context.Context) (history.Records, []error, error) {
	return history.Read(ctx, c.api.CoreV1().ConfigMaps(c.Namespace))
}
