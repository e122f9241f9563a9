package handlers

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/message"
)

// outputs are a reply's bindings.
type outputs struct {
	Response *httpResponse `json:"res,omitempty"`
}

// httpRequest and httpResponse are the host's envelopes for an HTTP function.
// The host checks the function key before it calls.
type httpRequest struct {
	Query   map[string]json.RawMessage
	Headers map[string]json.RawMessage
	Body    json.RawMessage
}

type httpResponse struct {
	StatusCode int               `json:"statusCode"`
	Headers    map[string]string `json:"headers"`
	Body       string            `json:"body"`
}

func respond(code int, body json.RawMessage) reply {
	headers := map[string]string{
		"Content-Type":           "application/json",
		"X-Content-Type-Options": "nosniff",
		"Cache-Control":          "no-store",
	}
	return reply{Outputs: outputs{&httpResponse{StatusCode: code, Headers: headers, Body: string(body) + "\n"}}}
}

func refuse(log *zap.Logger, code int, err error) (reply, error) {
	cause := azure.OneLine(err.Error())
	log.Warn("request refused", zap.Int("code", code), zap.String("cause", cause))
	return respond(code, jsonvalue.Encode(map[string]string{"error": cause})), nil
}

func (c invocation) httpRequest() (request httpRequest, err error) {
	value, err := unwrap(lookUp(c.Data, "req"))
	if err == nil {
		err = json.Unmarshal(value, &request)
	}
	if err != nil {
		return request, &unreadable{fmt.Errorf(`the binding "req" is no HTTP request: %w`, err)}
	}
	return request, nil
}

// resync queues a re-sync, and does none of its work: a caller is cut off after 230 seconds.
func (s *server) resync(ctx context.Context, log *zap.Logger, call invocation) (reply, error) {
	request, err := call.httpRequest()
	if err != nil {
		return reply{}, err
	}
	body, err := unwrap(request.Body)
	switch {
	case err != nil:
		return refuse(log, http.StatusBadRequest,
			fmt.Errorf(`the body should be {"targets": […]} or {"all": true}, but %w`, err))
	case len(body) > message.MaxSize:
		return refuse(log, http.StatusRequestEntityTooLarge,
			fmt.Errorf("the body has %d bytes, and the limit is %d", len(body), message.MaxSize))
	}
	m, err := message.ParseResync(body)
	if err == nil {
		m.Targets, err = s.findTargets(ctx, m.Targets)
	}
	if err != nil {
		return refuse(log, http.StatusBadRequest, err)
	}
	correlation, err := s.app.QueueResync(ctx, m)
	if err != nil {
		return refuse(log, http.StatusServiceUnavailable, err)
	}
	log.Info("re-sync queued", zap.String("correlation", correlation), zap.Int("targets", len(m.Targets)),
		zap.Bool("all", m.All), zap.Bool("force", m.Force))
	return respond(http.StatusAccepted, jsonvalue.Encode(map[string]string{"correlation": correlation})), nil
}

// findTargets returns the targets' full names. Those that cannot be checked in time are left to the re-sync itself.
func (s *server) findTargets(ctx context.Context, names []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	found, mistakes := s.app.ResyncFinder().FindAll(ctx, names)
	return fleet.Texts(app.Targets(found)), mistakes
}
