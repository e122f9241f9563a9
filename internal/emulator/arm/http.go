package arm

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"holdfast/internal/emulator/identity"
)

// maxBody is Resource Manager's limit on a request.
const maxBody = 4 << 20

// ServeHTTP answers a Resource Manager request.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	base := "https://" + hr.Host
	if hr.TLS == nil {
		base = "http://" + hr.Host
	}
	r := newRequest(hr.Method, base, hr.URL.Path, hr.URL.Query(), hr.Header)
	if r.path == "/metadata/endpoints" {
		body := metadata(base)
		if c.opts.Stack {
			body = stackMetadata(base)
		}
		r.send(w, response{status: http.StatusOK, body: body})
		return
	}
	if err := c.receive(r, w, hr); err != nil {
		answer := err.response()
		c.locked(func() { c.record(r, answer.status) })
		r.send(w, answer)
		return
	}
	answer, delivered := c.serve(r)
	if !delivered {
		panic(http.ErrAbortHandler) // how net/http drops a connection
	}
	r.send(w, answer)
}

// receive reads the caller and the body.
func (c *Cloud) receive(r *request, w http.ResponseWriter, hr *http.Request) *Error {
	var err error
	audiences := c.opts.Audiences
	if !c.opts.Stack {
		audiences = slices.Concat(audiences, []string{r.base})
	}
	r.claims, err = identity.Verify(hr, audiences...)
	switch {
	case errors.Is(err, identity.ErrNoToken):
		return refusal(http.StatusUnauthorized, "AuthenticationFailed", "Authentication failed: %v.", err)
	case errors.Is(err, identity.ErrAudience):
		return refusal(http.StatusUnauthorized, "InvalidAuthenticationTokenAudience", "Authentication failed: %v.", err)
	case err != nil:
		return refusal(http.StatusUnauthorized, "InvalidAuthenticationToken", "Authentication failed: %v.", err)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, hr.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refusal(http.StatusRequestEntityTooLarge, "RequestEntityTooLarge",
			"The request is larger than %d bytes.",
			maxBody)
	} else if err != nil {
		return unreadable(err)
	}
	r.body = body
	return nil
}

// serve runs a request between its hooks. It returns false if the caller is to get no answer.
func (c *Cloud) serve(r *request) (answer response, delivered bool) {
	var call Call
	var hooks []hook
	c.locked(func() {
		c.locate(r)
		call = c.describe(r, 0)
		hooks = matching(c.before, call)
	})
	if runHooks(hooks, call) == Drop {
		return response{}, false
	}
	c.locked(func() {
		var err *Error
		if answer, err = c.execute(r); err != nil {
			answer = err.response()
		}
		call = c.record(r, answer.status)
		hooks = matching(c.after, call)
	})
	dropped := r.fault != nil && r.fault.Effect == DropConnection
	return answer, runHooks(hooks, call) == Proceed && !dropped
}

func (r *request) send(w http.ResponseWriter, answer response) {
	h := w.Header()
	maps.Copy(h, answer.header)
	maps.Copy(h, r.remaining)
	h.Set("X-Ms-Correlation-Request-Id", r.correlationID)
	h.Set("X-Ms-Request-Id", uuid.NewString())
	if r.tokensLeft != nil {
		h.Set("X-Ms-Ratelimit-Remaining-Resource",
			fmt.Sprintf("Microsoft.Compute/%s;%d,Microsoft.Compute/VmssQueuedVMOperations;0",
				writePolicy, *r.tokensLeft))
	}
	if len(answer.body) > 0 {
		h.Set("Content-Type", "application/json; charset=utf-8")
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body)
}

// metadata describes this cloud to Terraform. Nothing in it leads off this server.
func metadata(base string) []byte {
	return encode(object{
		"name":                     "HoldfastLocal",
		"resourceManager":          base + "/",
		"microsoftGraphResourceId": base + "/graph/",
		"authentication": object{
			"loginEndpoint":    base + "/login",
			"audiences":        []string{Audience},
			"tenant":           "common",
			"identityProvider": "AAD",
		},
		"suffixes": object{"keyVaultDns": "vault.localhost", "storage": "storage.localhost"},
	})
}
