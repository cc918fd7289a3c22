package gate

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"

	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/rota/rota/internal/protocol"
)

var (
	errRedirect      = errors.New("the server redirects, and no redirect is followed")
	errNotPrometheus = errors.New("the answer is not a Prometheus API response")
	errWarnings      = errors.New("the answer comes with warnings, and may be partial")
	errPartial       = errors.New("the server says that its answer is partial")
)

// describe replaces an error with a fixed message for its kind. The original text is not used,
// because it can contain a local port, the time, or whatever a proxy has echoed.
func (s server) describe(err error) error {
	if answer, ok := errors.AsType[*prometheusv1.Error](err); ok {
		return s.describeAnswer(answer)
	}
	switch {
	case errors.Is(err, errRedirect):
		return errRedirect
	case errors.Is(err, errPartial):
		return errPartial
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("the server did not answer in time")
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("the server refuses the connection")
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the server speaks http, not https")
	case is[*net.DNSError](err):
		return errors.New("the server's name does not resolve")
	case is[x509.UnknownAuthorityError](err):
		return fmt.Errorf("the server's certificate is from an unknown CA; put that CA's certificate in key %s of Secret %s", KeyCA, protocol.PrometheusSecret)
	case is[x509.HostnameError](err):
		return errors.New("the server's certificate is for another name")
	case is[*tls.CertificateVerificationError](err):
		return errors.New("the server's certificate has expired or is not valid")
	case is[*http.MaxBytesError](err):
		return fmt.Errorf("the answer is over %d MiB", maxResponseBytes>>20)
	}
	return errors.New("the connection to the server failed")
}

// describeAnswer does the same for an error response from the server. Where it quotes the server's
// message, it removes the secrets.
func (s server) describeAnswer(answer *prometheusv1.Error) error {
	switch answer.Type {
	case prometheusv1.ErrBadResponse:
		return errNotPrometheus
	case prometheusv1.ErrBadData, prometheusv1.ErrClient, prometheusv1.ErrServer:
		if answer.Msg == "client error: 401" || answer.Msg == "client error: 403" {
			return fmt.Errorf("the server denies access (%s); put a valid %s, or %s and %s, and any %s that it needs, in Secret %s",
				answer.Msg, KeyToken, KeyUsername, KeyPassword, KeyTenant, protocol.PrometheusSecret)
		}
		return fmt.Errorf("the server answers %q", protocol.CleanTo(s.credentials.redact(answer.Msg), maxQuery))
	default:
		// The message of an execution error names whichever series came first, so it changes from
		// one try to the next.
		return errors.New("the server could not execute the query")
	}
}

func is[Fault error](err error) bool {
	_, ok := errors.AsType[Fault](err)
	return ok
}
