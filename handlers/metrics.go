package handlers

import (
	"context"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"holdfast/internal/report/metrics"
	"holdfast/internal/report/status"
)

// metrics answers a scrape from the records and the declarations.
// If the records cannot be read, the scrape fails, and shows no zeros.
func (s *server) metrics(ctx context.Context, log *zap.Logger, _ invocation) (reply, error) {
	found, err := status.ReadWithHistory(ctx, s.app.Records, nil, nil, s.app.Now())
	if err != nil {
		return refuse(log, http.StatusServiceUnavailable, err)
	}
	found.Watch(s.app.Settings.Subscriptions)
	found.WatchGroups(s.app.Settings.ManagementGroups)
	found.Describe(ctx, s.app.CurrentDeclarations)
	var body strings.Builder
	if err := metrics.Write(ctx, &body, s.app.Records, found); err != nil {
		return refuse(log, http.StatusServiceUnavailable, err)
	}
	headers := map[string]string{
		"Content-Type":           metrics.ContentType,
		"X-Content-Type-Options": "nosniff",
		"Cache-Control":          "no-store",
	}
	return reply{
		Outputs: outputs{Response: &httpResponse{StatusCode: http.StatusOK, Headers: headers, Body: body.String()}},
	}, nil
}
