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
)

const sendTimeout = 10 * time.Second

// sender makes one attempt to deliver a notification. Its errors never wrap those of other
// packages, which can quote the URL, and the URL is a secret.
type sender func(context.Context, Notification) error

func newSender(address string) (sender, error) {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Scheme == "":
		return nil, errors.New("its value in the Secret is not a URL")
	case isWebhook(parsed):
		if parsed.Host == "" {
			return nil, errors.New("its URL has no host")
		}
		encode := func(notification Notification) ([]byte, error) { return json.Marshal(notification) }
		if isTeamsWorkflow(parsed) {
			parsed.Scheme = "https"
			address, encode = parsed.String(), encodeTeamsCard
		}
		return func(ctx context.Context, notification Notification) error {
			body, err := encode(notification)
			if err != nil {
				return err
			}
			return post(ctx, address, body)
		}, nil
	}
	if _, err := new(router.ServiceRouter).NewService(parsed.Scheme); err != nil && !strings.HasPrefix(parsed.Scheme, "generic+") {
		return nil, errors.New("its URL has an unknown scheme; use https://, or a service that shoutrrr supports")
	}
	// Some services log in when they are set up, which can block. So each attempt sets the service
	// up, in the target's own goroutine.
	return func(_ context.Context, notification Notification) error {
		service, err := newShoutrrrRouter(address)
		if err != nil {
			return err
		}
		service.Timeout = sendTimeout
		if errors.Join(service.Send(notification.Text, mailSubject(parsed, notification))...) != nil {
			return fmt.Errorf("sending the message to %s failed", parsed.Scheme)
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

// validateAddress checks an address that newSender has accepted, as far as is possible without
// sending a message. It may block.
func validateAddress(address string) error {
	if parsed, err := url.Parse(address); err == nil && isWebhook(parsed) {
		return nil
	}
	_, err := newShoutrrrRouter(address)
	return err
}

// isWebhook reports whether Rota posts to an address itself, without shoutrrr.
func isWebhook(address *url.URL) bool {
	return address.Scheme == "https" || address.Scheme == "http" || isTeamsWorkflow(address)
}

// webhooks follows no redirect. A redirect would turn the POST into a GET, whose success would be
// mistaken for a delivery.
var webhooks = &http.Client{
	Timeout:       sendTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func post(ctx context.Context, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("its value in the Secret is not a URL")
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
