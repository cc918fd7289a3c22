package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"

	"github.com/rota/rota/internal/protocol"
)

const sendTimeout = 10 * time.Second

// sender makes one try. A URL is a secret, and other packages' errors can quote
// it, so no error here wraps one.
type sender func(context.Context, Notification) error

// addressOf reads a Secret's value, which may have been a file saved by any editor.
func addressOf(value []byte) string {
	return protocol.Unquote(strings.TrimPrefix(string(value), "\ufeff"))
}

func newSender(address string) (sender, error) {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Scheme == "":
		return nil, errors.New("its value is not a URL")
	case isWebhook(parsed):
		if parsed.Host == "" {
			return nil, errors.New("its URL has no host")
		}
		return func(ctx context.Context, notification Notification) error { return post(ctx, address, notification) }, nil
	}
	if _, err := new(router.ServiceRouter).NewService(parsed.Scheme); err != nil && !strings.HasPrefix(parsed.Scheme, "generic+") {
		return nil, errors.New("its URL is neither https:// nor that of a service that shoutrrr knows")
	}
	// Some services log in as they are set up, so that happens at each try, off everyone's path.
	return func(_ context.Context, notification Notification) error {
		service, err := newShoutrrrRouter(address)
		if err != nil {
			return err
		}
		service.Timeout = sendTimeout
		if errors.Join(service.Send(notification.Text, nil)...) != nil {
			return fmt.Errorf("%s did not take the message", parsed.Scheme)
		}
		return nil
	}, nil
}

func newShoutrrrRouter(address string) (*router.ServiceRouter, error) {
	service, err := router.New(nil, address)
	if err != nil {
		scheme, _, _ := strings.Cut(address, ":")
		return nil, fmt.Errorf("shoutrrr cannot use its %s URL", scheme)
	}
	return service, nil
}

// vet finds what is wrong with an address that newSender took, short of sending. It may block.
func validateAddress(address string) error {
	if parsed, err := url.Parse(address); err == nil && isWebhook(parsed) {
		return nil
	}
	_, err := newShoutrrrRouter(address)
	return err
}

func isWebhook(address *url.URL) bool { return address.Scheme == "https" || address.Scheme == "http" }

// A redirect would turn the POST into a GET, which then passes for a delivery.
var webhooks = &http.Client{
	Timeout:       sendTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func post(ctx context.Context, address string, notification Notification) error {
	body, err := json.Marshal(notification)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("its value is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := webhooks.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return errors.New("its certificate is not trusted")
	} else if err != nil {
		return errors.New("it does not answer")
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answers with status %d", response.StatusCode)
	}
	return nil
}
