package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/secret"
)

// Resources reads and writes any resource by its id, through the SDK's
// pipeline. It cannot delete.
type Resources struct{ compute *Compute }

// Resources returns a client that shares this one's connections and token.
func (c *Compute) Resources() *Resources { return &Resources{c} }

// Ref names a resource, a collection or an action, and the API version to speak.
type Ref struct {
	ID, APIVersion string
	Query          url.Values
}

// Get reads a resource into body.
func (r *Resources) Get(ctx context.Context, ref Ref, body any) error {
	var found envelope
	if err := r.compute.get(ctx, r.url(ref), ref.action("read"), &found, body); err != nil {
		return err
	}
	if !found.describes(ref.ID) {
		return notAsAsked("the resource that was asked for")
	}
	return nil
}

// List reads every page of a collection.
func List[T any](ctx context.Context, r *Resources, ref Ref) (all []T, err error) {
	err = pages(ctx, r.compute, r.url(ref), ref.action("read"), func(page []listEntry[T]) error {
		for _, entry := range page {
			if !entry.identified {
				return notAsAsked("a list of resources")
			}
			all = append(all, entry.value)
		}
		return nil
	})
	return all, err
}

// listEntry is an entry of any list, with whether it says what it is.
type listEntry[T any] struct {
	value      T
	identified bool
}

func (e *listEntry[T]) UnmarshalJSON(data []byte) error {
	var head struct {
		ID string
		// The entries of a list of permissions have actions, and no id.
		Actions json.RawMessage
	}
	if err := jsonvalue.Unmarshal(data, &head); err != nil {
		return err
	}
	e.identified = head.ID != "" || head.Actions != nil
	return jsonvalue.Unmarshal(data, &e.value)
}

// Request is a write's body, and its conditions.
type Request struct {
	// Body is JSON, which may hold secrets.
	Body secret.Value
	// IfMatch is an etag. IfAbsent asks that the write only create.
	IfMatch  string
	IfAbsent bool
}

// JSON returns the request that sends a value.
func JSON(body any) (Request, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return Request{}, &Error{Kind: Invalid, Message: "a request cannot be written as JSON"}
	}
	return Request{Body: secret.New(string(encoded))}, nil
}

// Put creates or replaces a resource.
func (r *Resources) Put(ctx context.Context, ref Ref, request Request) (Receipt, error) {
	return r.send(ctx, http.MethodPut, ref, request)
}

// Patch changes what the request mentions.
func (r *Resources) Patch(ctx context.Context, ref Ref, request Request) (Receipt, error) {
	return r.send(ctx, http.MethodPatch, ref, request)
}

func (r *Resources) send(ctx context.Context, method string, ref Ref, write Request) (Receipt, error) {
	action := ref.action("write")
	if method == http.MethodDelete {
		action = ref.action("delete")
	}
	request, err := runtime.NewRequest(policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1}), method,
		r.url(ref))
	if err == nil && !write.Body.IsZero() {
		err = request.SetBody(streaming.NopCloser(strings.NewReader(write.Body.Reveal())), "application/json")
	}
	if err != nil {
		return Receipt{}, &Error{Kind: Invalid, Message: "cannot make a request for " + OneLine(ref.ID)}
	}
	header := request.Raw().Header
	header.Set("Accept", "application/json")
	if write.IfMatch != "" {
		header.Set("If-Match", write.IfMatch)
	}
	if write.IfAbsent {
		header.Set("If-None-Match", "*")
	}
	response, err := r.compute.reader.Pipeline().Do(request)
	if err != nil {
		return Receipt{}, classify(err, action)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return Receipt{}, fromResponse(response, action)
	}
	return receipt(response)
}

// receipt reads the response to a write. One without an operation says that the write has finished,
// and is believed only if it is empty or holds a resource.
func receipt(response *http.Response) (Receipt, error) {
	accepted := Receipt{
		Operation:   cmp.Or(response.Header.Get("Azure-AsyncOperation"), response.Header.Get("Location")),
		Correlation: response.Header.Get("x-ms-correlation-request-id"),
		RetryAfter:  retryAfter(response),
	}
	if accepted.Operation != "" {
		return accepted, nil
	}
	payload, err := runtime.Payload(response)
	if err != nil || !emptyOrResource(payload) {
		return Receipt{}, notAsAsked("an answer to a write")
	}
	return accepted, nil
}

func emptyOrResource(payload []byte) bool {
	var found envelope
	return len(payload) == 0 || jsonvalue.Unmarshal(payload, &found) == nil && found.ID != ""
}

func (r *Resources) url(ref Ref) string {
	query := url.Values{"api-version": {ref.APIVersion}}
	for name, values := range ref.Query {
		query[name] = values
	}
	link := *r.compute.session.endpoint
	link.Path += ref.ID
	link.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return link.String()
}

// action is the permission for a verb on the resource, for a refusal that names none.
func (ref Ref) action(verb string) string {
	const providers = "/providers/"
	at := strings.LastIndex(strings.ToLower(ref.ID), providers)
	if at < 0 {
		return "Microsoft.Resources/subscriptions/resourceGroups/" + verb
	}
	parts := strings.Split(ref.ID[at+len(providers):], "/")
	action := parts[0]
	for i := 1; i < len(parts); i += 2 {
		action += "/" + parts[i]
	}
	return action + "/" + verb
}
