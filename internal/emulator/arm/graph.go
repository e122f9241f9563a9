package arm

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	graphPath = "/providers/Microsoft.ResourceGraph/resources"
	// GraphAction is the Action of a query in the log of calls. No role needs it.
	GraphAction = "Microsoft.ResourceGraph/resources/read"

	graphQuota         = 15
	graphWindow        = 5 * time.Second
	graphMostRows      = 1000
	graphMostBytes     = 16 << 20
	graphSubscriptions = 1000
)

// graphState is Resource Graph's own.
type graphState struct {
	// frozen, unless nil, has the rows by lower-case subscription as they were.
	frozen map[string][]object
	hidden list[string]
	quotas map[string]*graphQuotaState // by object id
	// answers spare later pages the work of a query while nothing has changed.
	answers   map[string][]object
	answersAt int
}

type graphQuotaState struct {
	used   int
	resets time.Time
}

type graphRequest struct {
	Subscriptions    []string `json:"subscriptions"`
	ManagementGroups []string `json:"managementGroups"`
	Query            string   `json:"query"`
	Options          struct {
		Top          int    `json:"$top"`
		SkipToken    string `json:"$skipToken"`
		ResultFormat string `json:"resultFormat"`
	} `json:"options"`
}

func (r *request) onGraph() bool {
	return r.method == http.MethodPost && strings.EqualFold(r.path, graphPath)
}

// FreezeGraph has Resource Graph lag: it answers as it would now, until it is thawed.
func (c *Cloud) FreezeGraph() (thaw func()) {
	set := func(rows func() map[string][]object) {
		c.locked(func() {
			stateOf[graphState](c).frozen = rows()
			c.changes++
		})
	}
	set(c.allGraphRows)
	return func() { set(func() map[string][]object { return nil }) }
}

// HideFromGraph leaves a resource, a group or a subscription, and all under it, out of every answer, without a sign.
func (c *Cloud) HideFromGraph(id string) (restore func()) {
	var hidden *list[string]
	c.locked(func() { hidden = &stateOf[graphState](c).hidden })
	return register(c, hidden, id)
}

func (c *Cloud) queryGraph(r *request) (response, *Error) {
	if err := c.chargeGraph(r); err != nil {
		return response{}, err
	}
	var sent graphRequest
	if err := decodeStrict(r.body, &sent); err != nil {
		return response{}, unreadable(err)
	}
	switch options := sent.Options; {
	case len(sent.ManagementGroups) > 0 || len(sent.Subscriptions) == 0:
		return response{}, badRequest("The local Azure answers only queries that list their subscriptions.")
	case len(sent.Subscriptions) > graphSubscriptions:
		return response{}, badRequest("A query may list at most %d subscriptions.", graphSubscriptions)
	case options.Top < 0 || options.Top > graphMostRows:
		return response{}, invalid("$top")
	case options.ResultFormat != "" && options.ResultFormat != "objectArray":
		return response{}, invalid("resultFormat")
	}
	asked := derivedID(r.claims.ObjectID+sent.Query, strings.Join(sent.Subscriptions, " "))
	from, err := graphOffset(sent.Options.SkipToken, asked)
	if err != nil {
		return response{}, err
	}
	rows, err := c.graphAnswer(r, sent, asked)
	if err != nil {
		return response{}, err
	}
	return graphPage(rows, min(from, len(rows)), cmp.Or(sent.Options.Top, graphMostRows), asked)
}

func (c *Cloud) graphAnswer(r *request, sent graphRequest, asked string) ([]object, *Error) {
	g := stateOf[graphState](c)
	if g.answers == nil || g.answersAt != c.changes {
		g.answers, g.answersAt = map[string][]object{}, c.changes
	}
	if rows, known := g.answers[asked]; known && sent.Options.SkipToken != "" {
		return rows, nil
	}
	query, err := parseKQL(sent.Query)
	if err != nil {
		refused := badRequest("The local Azure cannot run this query.")
		refused.Details = []*Error{{Code: "InvalidQuery", Message: err.Error()}}
		return nil, refused
	}
	rows := query.run(c.visibleGraphRows(r, sent.Subscriptions))
	if len(g.answers) >= 8 {
		clear(g.answers)
	}
	g.answers[asked] = rows
	return rows, nil
}

// graphOffset reads a token, which holds only with the same query and scope.
// It is an offset, so rows can shift between pages.
func graphOffset(token, asked string) (int, *Error) {
	if token == "" {
		return 0, nil
	}
	plain, _ := base64.StdEncoding.DecodeString(token)
	number, fits := strings.CutPrefix(string(plain), asked+" ")
	offset, err := strconv.Atoi(number)
	if !fits || err != nil || offset < 0 {
		return 0, invalid("$skipToken")
	}
	return offset, nil
}

func graphPage(rows []object, from, size int, asked string) (response, *Error) {
	shown := append([]object{}, rows[from:min(from+size, len(rows))]...)
	body := object{
		"totalRecords":    len(rows),
		"count":           len(shown),
		"data":            shown,
		"facets":          []any{},
		"resultTruncated": "false",
	}
	if next := from + len(shown); next < len(rows) {
		if shown[0]["id"] == nil {
			body["resultTruncated"] = "true" // only rows with an id can be paged
		} else {
			body["$skipToken"] = base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s %d", asked, next))
		}
	}
	answer := encode(body)
	if len(answer) > graphMostBytes {
		return response{}, refusal(http.StatusBadRequest, "ResponsePayloadTooLarge",
			"The answer is larger than %d bytes.",
			graphMostBytes)
	}
	return response{status: http.StatusOK, body: answer}, nil
}

// chargeGraph takes one of the caller's queries. Its refusal has no Retry-After: the quota's headers say how long.
func (c *Cloud) chargeGraph(r *request) *Error {
	if c.opts.NoThrottle {
		return nil
	}
	g := stateOf[graphState](c)
	quota := g.quotas[r.claims.ObjectID]
	if quota == nil || !c.now.Before(quota.resets) {
		if g.quotas == nil {
			g.quotas = map[string]*graphQuotaState{}
		}
		quota = &graphQuotaState{resets: c.now.Add(graphWindow)}
		g.quotas[r.claims.ObjectID] = quota
	}
	quota.used++
	seconds := (quota.resets.Sub(c.now) + time.Second - 1) / time.Second
	r.remaining = http.Header{
		"X-Ms-User-Quota-Remaining":    {strconv.Itoa(max(graphQuota-quota.used, 0))},
		"X-Ms-User-Quota-Resets-After": {fmt.Sprintf("00:00:%02d", seconds)},
	}
	if quota.used > graphQuota {
		return refusal(http.StatusTooManyRequests, "RateLimiting", "Too many queries have been made.")
	}
	return nil
}
