package azure

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
)

// A proxy, a captive portal or a wrong endpoint can answer 200 with anything, and encoding/json reads `{}` and
// `null` as zero values. So each read checks that its reply is what it asked for, or it would pass for an empty one.

// reply is a response with a 2xx status.
type reply struct {
	status     int
	retryAfter time.Duration
	payload    []byte
}

// notAsAsked is the error for a reply of another shape. It never quotes the reply, which may hold anything.
func notAsAsked(what string) *Error {
	return &Error{
		Kind:    Unavailable,
		Message: "the reply is not " + what + "; check HOLDFAST_ARM_ENDPOINT and any proxy",
	}
}

// fetch makes a GET request. Links come from responses and from records too,
// so it sends the token to the configured endpoint and nowhere else.
func (c *Compute) fetch(ctx context.Context, link, action string) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	request, err := runtime.NewRequest(ctx, http.MethodGet, link)
	if err != nil || !sameOrigin(request.Raw().URL, c.session.endpoint) {
		return reply{}, &Error{Kind: Invalid, Message: "a link leads away from " + c.session.endpoint.Host}
	}
	request.Raw().Header.Set("Accept", "application/json")
	response, err := c.reader.Pipeline().Do(request)
	if err != nil {
		return reply{}, classify(err, action)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return reply{}, fromResponse(response, action)
	}
	payload, err := runtime.Payload(response)
	if err != nil {
		return reply{}, classify(err, action)
	}
	return reply{response.StatusCode, retryAfter(response), payload}, nil
}

func sameOrigin(a, b *url.URL) bool {
	host := func(u *url.URL) string { return strings.TrimSuffix(strings.ToLower(u.Host), ":443") }
	return a.Scheme == b.Scheme && host(a) == host(b)
}

func (r reply) decode(body any) error {
	if err := jsonvalue.Unmarshal(r.payload, body); err != nil {
		return notAsAsked(fmt.Sprintf("the JSON that was asked for (%.200v)", err))
	}
	return nil
}

// get reads link into each of the bodies. The caller checks what they then hold.
func (c *Compute) get(ctx context.Context, link, action string, bodies ...any) error {
	got, err := c.fetch(ctx, link, action)
	if err != nil {
		return err
	}
	if got.status != http.StatusOK {
		return notAsAsked(fmt.Sprintf("a finished read (its status is %d)", got.status))
	}
	for _, body := range bodies {
		if err := got.decode(body); err != nil {
			return err
		}
	}
	return nil
}

// envelope is what resources of every type have.
type envelope struct {
	ID         string
	Properties *struct{}
}

// describes reports whether the envelope is that of the resource with this id.
func (e envelope) describes(id string) bool {
	scope, _, _ := fleet.SplitID(id)
	// Subscriptions and providers have no properties.
	return sameResource(id, e.ID) && (e.Properties != nil || scope.Group == "")
}

// sameResource compares the subscription, group, type and name of two ids. It leaves out
// the parents, since Azure spells an instance in two ways.
func sameResource(asked, got string) bool {
	askedScope, _, _ := fleet.SplitID(asked)
	gotScope, _, _ := fleet.SplitID(got)
	askedScope.Name, gotScope.Name = "", ""
	name := strings.ToLower(typeAndName(asked))
	// A role's definition can be read at any scope, and its id need not repeat that one.
	anyScope := strings.HasPrefix(name, "roledefinitions/")
	return strings.EqualFold(name, typeAndName(got)) && (anyScope || askedScope.Key() == gotScope.Key())
}

func typeAndName(id string) string {
	id = path.Clean(id)
	return path.Base(path.Dir(id)) + "/" + path.Base(id)
}

func pages[T any](ctx context.Context, c *Compute, link, action string, visit func([]T) error) error {
	return linkedPages(ctx, c, link, action, func(page []T, _ string) error { return visit(page) })
}

// linkedPages reads every page of a list. Its caller checks the entries.
func linkedPages[T any](
	ctx context.Context,
	c *Compute,
	link, action string,
	visit func(page []T, next string) error,
) error {
	for seen := map[string]bool{}; link != ""; {
		var page struct {
			Value    []T
			NextLink string
			Error    *struct{}
		}
		if err := c.get(ctx, link, action, &page); err != nil {
			if len(seen) > 0 && AsError(err).Kind == Gone {
				// That does not show that what was being listed has gone.
				return &Error{Kind: Unavailable, Message: "a later page of results cannot be found"}
			}
			return err
		}
		if page.Value == nil || page.Error != nil {
			return notAsAsked("a list")
		}
		seen[link] = true
		if seen[page.NextLink] {
			return &Error{Kind: Unavailable, Message: "the pages of results link in a circle"}
		}
		if err := visit(page.Value, page.NextLink); err != nil {
			return err
		}
		link = page.NextLink
	}
	return nil
}
