// Package post sends a message to a receiver. The URL is a secret, so no error holds any part of it, or of the answer.
package post

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/report/notify"
	"holdfast/internal/secret"
	"holdfast/internal/spec"
)

const (
	// Timeout bounds one try, the reads of its secrets included.
	Timeout = 15 * time.Second
	// longestWait bounds what a receiver may ask for, so that the alert on it stays open.
	longestWait = 30 * time.Minute
)

// Client sends requests, and follows no redirect.
type Client interface {
	Do(*http.Request) (*http.Response, error)
}

// Sender reads a receiver's secrets afresh for each message, so a new version needs no restart.
type Sender struct {
	Vaults *azure.Vaults
	Client Client
	Now    func() time.Time
}

// Refusal is an answer that is no success.
type Refusal struct {
	Status int
	// RetryAfter is the wait that the receiver has asked for, or zero.
	RetryAfter time.Duration
}

func (r *Refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", r.Status, http.StatusText(r.Status)))
}

// Send makes one try.
func (s *Sender) Send(ctx context.Context, receiver *spec.Receiver, m notify.Message) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	request, err := s.request(ctx, receiver, m)
	if err != nil {
		return err
	}
	response, err := s.Client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	_ = response.Body.Close() // the status says all
	if response.StatusCode >= 200 && response.StatusCode < 300 {
		return nil
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // anything else asks for no wait
	seconds = min(max(seconds, 0), int(longestWait.Seconds()))
	return &Refusal{Status: response.StatusCode, RetryAfter: time.Duration(seconds) * time.Second}
}

func (s *Sender) request(ctx context.Context, receiver *spec.Receiver, m notify.Message) (*http.Request, error) {
	address, err := s.secret(ctx, receiver.URL)
	if err != nil {
		return nil, err
	}
	var body []byte
	var headers map[string]string
	switch receiver.Type {
	case spec.Teams:
		body = notify.Teams(m)
	case spec.Slack:
		body = notify.Slack(m)
	case spec.Webhook:
		body = jsonvalue.Encode(m)
		key, err := s.secret(ctx, receiver.SigningKey)
		if err != nil {
			return nil, err
		}
		headers, err = notify.Sign(key, m.ID, s.Now(), body)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", receiver.SigningKey, err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.Reveal(), bytes.NewReader(body))
	if err != nil || request.URL.Scheme != "https" || request.URL.Host == "" {
		return nil, fmt.Errorf("%s does not hold an https URL", receiver.URL)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "holdfast")
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	return request, nil
}

// secret drops what comes with a value that was set from a file: a byte order mark, and the end of its line.
func (s *Sender) secret(ctx context.Context, ref spec.SecretRef) (secret.Value, error) {
	found, err := s.Vaults.Secret(ctx, ref)
	if err != nil {
		return secret.Value{}, fmt.Errorf("%s cannot be read: %w", ref, err)
	}
	return secret.New(strings.Trim(found.Value.Reveal(), "\ufeff \t\r\n")), nil
}

// withoutURL says what sort of fault a request met. The client's own words would quote the URL.
func withoutURL(err error) error {
	_, unknownHost := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, confined := errors.AsType[*azure.Error](err)
	failure, _ := errors.AsType[*url.Error](err)
	switch {
	case confined:
		return errors.New("nothing beyond the local Azure is called under its settings")
	case unknownHost:
		return errors.New("the receiver's host name cannot be resolved")
	case untrusted:
		return errors.New("the receiver's certificate is not trusted; HOLDFAST_CA_FILE adds an authority")
	case failure != nil && failure.Timeout():
		return errors.New("the receiver did not answer in time")
	}
	return errors.New("the receiver cannot be reached")
}
