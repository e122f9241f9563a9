package azure

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
)

const (
	graphPath       = "/providers/Microsoft.ResourceGraph/resources"
	graphAPIVersion = "2024-04-01"
	graphPageSize   = 1000
	// graphPagesAtOnce bounds a process's memory, since a page takes some megabytes.
	graphPagesAtOnce = 2
	// graphWindow is the time in which an identity may make 15 queries.
	graphWindow = 5 * time.Second
	// graphTries is how often one page is asked for while the quota is spent.
	graphTries = 6
)

// Sleeper waits, or returns the context's error.
type Sleeper func(ctx context.Context, d time.Duration) error

type graphRequest struct {
	Subscriptions []string `json:"subscriptions"`
	Query         string   `json:"query"`
	Options       struct {
		Top          int    `json:"$top"`
		SkipToken    string `json:"$skipToken,omitempty"`
		ResultFormat string `json:"resultFormat"`
	} `json:"options"`
}

type graphPage[T any] struct {
	Data      []T
	SkipToken string `json:"$skipToken"`
}

// queryGraph hands visit every page of a query's rows, and keeps to Resource Graph's quota.
func queryGraph[T any](ctx context.Context, c *Compute, sleep Sleeper, request graphRequest, visit func([]T)) error {
	request.Options.Top = graphPageSize
	request.Options.ResultFormat = "objectArray"
	seen := map[string]bool{}
	for refusals := 0; ; {
		next, wait, err := visitGraphPage(ctx, c, request, visit)
		switch {
		case err != nil && AsError(err).Kind == Throttled && refusals+1 < graphTries:
			refusals++
		case err != nil:
			return err
		case next == "":
			return nil
		case seen[next]:
			return &Error{Kind: Unavailable, Message: "the pages of results link in a circle"}
		default:
			seen[next] = true
			request.Options.SkipToken = next
			refusals = 0
		}
		if wait == 0 {
			continue
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// visitGraphPage returns the token of the next page, or "".
func visitGraphPage[T any](
	ctx context.Context,
	c *Compute,
	request graphRequest,
	visit func([]T),
) (next string, wait time.Duration, err error) {
	if err := c.graphPages.Acquire(ctx, 1); err != nil {
		return "", 0, err
	}
	defer c.graphPages.Release(1)
	var page graphPage[T]
	if wait, err = c.postToGraph(ctx, request, &page); err != nil {
		return "", wait, err
	}
	if page.Data == nil {
		return "", wait, notAsAsked("an answer from Resource Graph")
	}
	visit(page.Data)
	return page.SkipToken, wait, nil
}

// postToGraph reads one page into body, and says how long to wait before the next query.
func (c *Compute) postToGraph(ctx context.Context, query graphRequest, body any) (wait time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	encoded, err := json.Marshal(query)
	if err != nil {
		return 0, err
	}
	request, err := runtime.NewRequest(ctx, http.MethodPost,
		c.Resources().url(Ref{ID: graphPath, APIVersion: graphAPIVersion}))
	if err != nil {
		return 0, err
	}
	if err := request.SetBody(streaming.NopCloser(bytes.NewReader(encoded)), "application/json"); err != nil {
		return 0, err
	}
	request.Raw().Header.Set("Accept", "application/json")
	response, err := c.reader.Pipeline().Do(request)
	if err != nil {
		return 0, classify(err, "")
	}
	defer func() { _ = response.Body.Close() }()
	wait = untilQuota(response)
	if response.StatusCode != http.StatusOK {
		return wait, fromResponse(response, "")
	}
	payload, err := runtime.Payload(response)
	if err != nil {
		return wait, classify(err, "")
	}
	return wait, reply{payload: payload}.decode(body)
}

// untilQuota is zero while queries are left, and never more than one window.
func untilQuota(response *http.Response) time.Duration {
	left, err := strconv.Atoi(response.Header.Get("X-Ms-User-Quota-Remaining"))
	if spent := err == nil && left <= 0; !spent && response.StatusCode != http.StatusTooManyRequests {
		return 0
	}
	resets, err := time.Parse(time.TimeOnly, response.Header.Get("X-Ms-User-Quota-Resets-After"))
	if err != nil {
		return graphWindow
	}
	return min(max(resets.Sub(resets.Truncate(24*time.Hour)), time.Second), graphWindow)
}
