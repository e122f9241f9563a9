package demo

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/config"
)

const (
	// keyHeader carries IDENTITY_HEADER, which only a shell with dev's settings has.
	keyHeader  = "X-IDENTITY-HEADER"
	maxMessage = 1 << 20
)

// Action is something that a running dev is asked to do. It travels as JSON.
type Action interface {
	path() string
	// do runs while the workbench is locked. It returns lines that say what it did.
	do(context.Context, *workbench) ([]string, error)
}

// Ask has the dev that the settings name carry out an action, and returns the lines that say what it did.
func Ask(ctx context.Context, settings config.Settings, action Action) ([]string, error) {
	if settings.LocalAzure == "" {
		return nil, errors.New(
			"this acts on a local Azure: start holdfast dev > dev.env in another terminal, and load dev.env here")
	}
	session, err := azure.NewSession(settings)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(action)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, settings.LocalAzure+action.path(),
		bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set(keyHeader, os.Getenv("IDENTITY_HEADER"))
	response, err := session.Transport().Do(request)
	if err != nil {
		return nil, fmt.Errorf(
			"the local Azure does not answer; if dev has been restarted, load its settings again: %w",
			err)
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxMessage))
	if err != nil {
		return nil, err
	}
	text := strings.TrimSpace(string(answer))
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(text)
	}
	return strings.Split(text, "\n"), nil
}

func (w *workbench) routeActions(mux *http.ServeMux) {
	route[Fail](w, mux)
	route[Rotate](w, mux)
	route[Remove](w, mux)
	route[Add](w, mux)
	route[Skip](w, mux)
}

func route[A Action](w *workbench, mux *http.ServeMux) {
	var zero A
	mux.HandleFunc("POST "+zero.path(), func(reply http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get(keyHeader)), []byte(w.Identity.Header())) != 1 {
			http.Error(reply, "IDENTITY_HEADER is not this local Azure's; load its settings again",
				http.StatusUnauthorized)
			return
		}
		var action A
		var lines []string
		err := json.NewDecoder(io.LimitReader(r.Body, maxMessage)).Decode(&action)
		if err == nil {
			lines, err = w.perform(r.Context(), action)
		}
		if err != nil {
			http.Error(reply, err.Error(), http.StatusBadRequest)
			return
		}
		reply.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(reply, strings.Join(lines, "\n")) // it is done, whether or not anybody still listens
	})
}

func (w *workbench) perform(ctx context.Context, action Action) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	w.mu.Lock()
	defer w.mu.Unlock()
	lines, err := action.do(ctx, w)
	for _, line := range lines {
		w.log.line("you", line)
	}
	return lines, err
}
