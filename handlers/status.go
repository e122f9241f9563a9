package handlers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/report"
	"holdfast/internal/report/page"
	"holdfast/internal/report/status"
)

// statusFormats are by the value of the parameter "format".
var statusFormats = map[string]struct {
	contentType string
	write       func(io.Writer, status.Report) error
}{
	"json":     {"application/json", statusJSON},
	"html":     {"text/html; charset=utf-8", page.Write},
	"csv":      {"text/csv; charset=utf-8", report.StatusCSV},
	"markdown": {"text/markdown; charset=utf-8", report.StatusMarkdown},
}

func statusJSON(w io.Writer, found status.Report) error {
	_, err := w.Write(append(jsonvalue.Encode(found), '\n'))
	return err
}

func (s *server) status(ctx context.Context, log *zap.Logger, call invocation) (reply, error) {
	request, err := call.httpRequest()
	if err != nil {
		return reply{}, err
	}
	format, err := request.format()
	if err != nil {
		return request.refuse(log, http.StatusBadRequest, err)
	}
	found, code, err := s.readStatus(ctx, request, format)
	if err != nil {
		return request.refuse(log, code, err)
	}
	var body strings.Builder
	if err := statusFormats[format].write(&body, found); err != nil {
		return reply{}, err
	}
	return reply{
		Outputs: outputs{
			Response: &httpResponse{StatusCode: http.StatusOK, Headers: statusHeaders(format), Body: body.String()},
		},
	}, nil
}

// readStatus returns the code to answer an error with.
func (s *server) readStatus(
	ctx context.Context,
	request httpRequest,
	format string,
) (found status.Report, code int, err error) {
	names, err := request.targets()
	if err != nil {
		return found, http.StatusBadRequest, err
	}
	targets, err := app.Resolve(ctx, names, s.app.InRecords)
	if _, outage := errors.AsType[*app.StateError](err); outage {
		return found, http.StatusServiceUnavailable, err
	}
	if err != nil {
		return found, http.StatusBadRequest, err
	}
	if targets, err = s.app.WithPools(ctx, targets); err != nil {
		return found, http.StatusServiceUnavailable, err
	}
	read := status.Read
	if format == "html" {
		read = status.ReadWithHistory
	}
	found, err = read(ctx, s.app.Records, s.app.Vaults, targets, s.app.Now())
	if err == nil && format == "html" {
		err = found.ReadArchive(ctx, s.app.Records, page.Reach)
	}
	if err != nil {
		return found, http.StatusServiceUnavailable, err
	}
	found.Watch(s.app.Settings.Subscriptions)
	found.WatchGroups(s.app.Settings.ManagementGroups)
	if unknown := found.Unrecorded(); len(unknown) > 0 && len(found.Unreadable) == 0 {
		return found, http.StatusBadRequest, fmt.Errorf("nothing is on record for %s", unknown[0])
	}
	found.Describe(ctx, s.app.CurrentDeclarations)
	return found, http.StatusOK, nil
}

// refuse answers with a page if one was asked for, or if the caller is a browser that has not asked for JSON.
func (r httpRequest) refuse(log *zap.Logger, code int, cause error) (reply, error) {
	answer, err := refuse(log, code, cause)
	if format, _ := r.format(); err != nil || format == "json" || format != "html" && !r.prefersHTML() {
		return answer, err
	}
	refusal := page.WrongAddress
	if code != http.StatusBadRequest {
		refusal = page.NoState
	}
	var body strings.Builder
	if err := page.WriteRefusal(&body, refusal, azure.OneLine(cause.Error())); err != nil {
		return reply{}, err
	}
	answer.Outputs.Response = &httpResponse{StatusCode: code, Headers: statusHeaders("html"), Body: body.String()}
	return answer, nil
}

func statusHeaders(format string) map[string]string {
	headers := map[string]string{
		"Content-Type":           statusFormats[format].contentType,
		"X-Content-Type-Options": "nosniff",
		"Cache-Control":          "no-store",
		"Vary":                   "Accept",
		"Referrer-Policy":        "no-referrer", // the URL may hold the function key
	}
	switch format {
	case "html":
		headers["Content-Security-Policy"] = page.Policy()
	case "csv":
		headers["Content-Disposition"] = `attachment; filename="holdfast-status.csv"`
	}
	return headers
}

func (r httpRequest) parameter(name string) (text string, err error) {
	if value := lookUp(r.Query, name); value != nil && json.Unmarshal(value, &text) != nil {
		return "", errors.New(name + " must be text")
	}
	return text, nil
}

func (r httpRequest) targets() ([]string, error) {
	named, err := r.parameter("target")
	return strings.FieldsFunc(named, func(r rune) bool { return r == ',' }), err
}

// format is the one that is named, or else HTML for a caller that prefers it to JSON.
func (r httpRequest) format() (string, error) {
	name, err := r.parameter("format")
	if _, known := statusFormats[strings.ToLower(name)]; known || err != nil {
		return strings.ToLower(name), err
	}
	switch {
	case name != "":
		return "", fmt.Errorf("format is %.40q; use json, html, csv or markdown", name)
	case r.prefersHTML():
		return "html", nil
	}
	return "json", nil
}

func (r httpRequest) prefersHTML() bool {
	return r.accepts("text/html") > r.accepts("application/json")
}

// accepts returns the weight that the Accept header gives a type, by its name or else as */*.
func (r httpRequest) accepts(mediaType string) (weight float64) {
	var lines []string
	_ = json.Unmarshal(lookUp(r.Headers, "Accept"), &lines) // anything else states no preference
	for item := range strings.SplitSeq(strings.Join(lines, ","), ",") {
		name, parameters, _ := mime.ParseMediaType(item) // likewise
		q, err := strconv.ParseFloat(parameters["q"], 64)
		if err != nil {
			q = 1
		}
		switch name {
		case mediaType:
			return q
		case "*/*":
			weight = q
		}
	}
	return weight
}
