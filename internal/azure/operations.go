package azure

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Progress is where a long-running operation stands.
type Progress int

// The states of an operation, in rising order of how much they matter when
// several are summed up.
const (
	// Succeeded means that Azure reports no fault.
	Succeeded Progress = iota
	// Unknown means that only a fresh read can tell what happened.
	Unknown
	// Preempted means that a later write cancelled this one.
	Preempted
	// Failed is no rollback: the write may be stored.
	Failed
	// Running means that it has not ended.
	Running
)

// Operation is one poll of a long-running operation.
type Operation struct {
	Progress   Progress
	RetryAfter time.Duration
	Code       string
	// Message is empty when an extension's handler failed. Azure then quotes
	// its output, which may hold a stranger's secret; Blamed names it instead.
	Message string
	Blamed  []string
}

type wireOperation struct {
	Status string
	Error  errorBody
}

var blamedExtension = regexp.MustCompile(`(?i)extension '([\w.-]+)'`)

// givesStatus reports whether a link is that of an operation's status. The other sort, from a Location
// header, is that of its result: 202 while it runs, and then nothing or the resource.
func givesStatus(link string) bool {
	route, query, _ := strings.Cut(strings.ToLower(link), "?")
	status := strings.Contains(route, "/operations/") || strings.Contains(route, "/operationstatus")
	return status && !slices.Contains(strings.Split(query, "&"), "monitor=true")
}

// Poll reads an operation. One that has expired, or that we may not read, is Unknown.
func (c *Compute) Poll(ctx context.Context, link string) (Operation, error) {
	got, err := c.fetch(ctx, link, "Microsoft.Compute/locations/operations/read")
	if err != nil {
		if e := AsError(err); e.Kind == Throttled || e.Kind == Unavailable && e.Status != http.StatusNotFound {
			return Operation{}, err
		}
		return Operation{Progress: Unknown}, nil
	}
	var body wireOperation
	if len(got.payload) > 0 {
		if err := got.decode(&body); err != nil {
			return Operation{}, err
		}
	}
	operation := Operation{RetryAfter: got.retryAfter, Code: body.Error.Code, Message: body.Error.Message}
	switch status := strings.ToLower(body.Status); {
	case status == "" && got.status == http.StatusAccepted:
		operation.Progress = Running
	case status == "" && (givesStatus(link) || !emptyOrResource(got.payload)):
		return Operation{}, notAsAsked("the status of an operation")
	case status == "", status == "succeeded":
		operation.Progress = Succeeded
	case status == "canceled", status == "cancelled":
		operation.Progress = Preempted
	case status == "failed":
		operation.Progress = Failed
	default:
		operation.Progress = Running
	}
	if isArcOperation(link) {
		// Its code and its message are the extension's own, and may hold what a script has printed.
		operation.Code = "see the extension's status"
		operation.Message = ""
		return operation, nil
	}
	for _, fault := range append(body.Error.Details, body.Error) {
		if !strings.HasPrefix(fault.Code, "VMExtension") {
			continue
		}
		operation.Message = ""
		match := blamedExtension.FindStringSubmatch(fault.Message)
		if match != nil && !slices.Contains(operation.Blamed, match[1]) {
			operation.Blamed = append(operation.Blamed, match[1])
		}
	}
	return operation, nil
}
