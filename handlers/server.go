// Package handlers speaks the Azure Functions custom handler protocol: it
// turns an invocation into a request for the engine, and the outcome into a reply.
package handlers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/message"
	"holdfast/reconcile/sweep"
)

const (
	// deadline ends an invocation before functionTimeout in host.json, at which
	// the host would restart the process and every other invocation in it.
	deadline = 8 * time.Minute
	// maxInvocation allows for the host's escaping of a message, and for its copy of it in the metadata.
	maxInvocation = 12 * message.MaxSize
)

type server struct {
	app    *app.App
	engine *sweep.Engine
	log    *zap.Logger
}

// function handles one invocation. An error fails it, and the host then redelivers a queue message.
type function func(ctx context.Context, log *zap.Logger, call invocation) (reply, error)

// New returns the handler that the Functions host calls.
func New(a *app.App, engine *sweep.Engine, log *zap.Logger) http.Handler {
	s := &server{app: a, engine: engine, log: log}
	mux := http.NewServeMux()
	functions := map[string]function{
		"reconcile": s.reconcile,
		"sweep":     s.sweep,
		"resync":    s.resync,
		"status":    s.status,
		"metrics":   s.metrics,
	}
	for name, f := range functions {
		mux.Handle("POST /"+name, s.serve(name, f))
	}
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, reply{}) })
	return mux
}

func (s *server) serve(name string, f function) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := azure.OneLine(r.Header.Get("X-Azure-Functions-InvocationId"))
		log := s.log.With(zap.String("function", name), zap.String("invocation", id))
		defer func() {
			if cause := recover(); cause != nil {
				log.Error("panic", zap.String("cause", fmt.Sprint(cause)), zap.ByteString("stack", debug.Stack()))
				answer(w, http.StatusInternalServerError, reply{})
			}
		}()
		// A host that hangs up must not cut a write short.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), deadline)
		defer cancel()
		ctx, calls := azure.CountCalls(ctx)
		defer logCalls(log, calls)

		call, err := readInvocation(w, r)
		var result reply
		call.id = id
		if err == nil {
			result, err = f(ctx, log, call)
		}
		if err == nil {
			answer(w, http.StatusOK, result)
			return
		}
		// The host drops the logs of a failed invocation, so the reason goes to our own.
		status := http.StatusInternalServerError
		what := "the invocation failed"
		if _, bad := errors.AsType[*unreadable](err); bad {
			status = http.StatusBadRequest
			what = "the message cannot be read"
		}
		cause := azure.OneLine(err.Error())
		log.Error(what, zap.String("cause", cause), zap.String("messageId", azure.OneLine(call.metadata("MessageId"))),
			zap.String("delivery", azure.OneLine(call.metadata("DeliveryCount"))))
		result.Logs = []string{what + ": " + cause}
		answer(w, status, result)
	}
}

func logCalls(log *zap.Logger, calls *azure.Calls) {
	if reads, writes := calls.Reads.Load(), calls.Writes.Load(); reads+writes > 0 {
		log.Info("calls", zap.Int64("armReads", reads), zap.Int64("armWrites", writes),
			zap.Int64("armThrottled", calls.Throttled.Load()))
	}
}

// unreadable is a message that no redelivery will fix. It is refused all the
// same, since that is the only way to the dead-letter queue.
type unreadable struct{ error }

func readInvocation(w http.ResponseWriter, r *http.Request) (call invocation, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxInvocation))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = fmt.Errorf("the invocation is larger than %d bytes; the limit for a message is %d",
			maxInvocation, message.MaxSize)
	} else if err == nil {
		err = jsonvalue.Unmarshal(body, &call)
	}
	if err != nil {
		return call, &unreadable{err}
	}
	return call, nil
}

// reply always encodes as a JSON object: the host waits for ever on an empty body.
type reply struct {
	Outputs     outputs  `json:"Outputs"`
	Logs        []string `json:"Logs"`
	ReturnValue *results `json:"ReturnValue"`
}

func answer(w http.ResponseWriter, status int, body reply) {
	if body.Logs == nil {
		body.Logs = []string{}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(jsonvalue.Encode(body)) // if the host has gone, it will redeliver
}
