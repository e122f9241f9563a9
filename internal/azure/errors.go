package azure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

// Kind sorts errors by what a caller should do about them.
type Kind int

// The kinds of error.
const (
	// Unavailable is a 5xx, a timeout or a broken connection. A write may have taken effect.
	Unavailable Kind = iota
	// Throttled asks for a wait.
	Throttled
	// Conflict means that somebody else is writing, or has written.
	Conflict
	// Gone means that the resource or its parent does not exist.
	Gone
	// Denied needs a person to grant something.
	Denied
	// Invalid will be refused again until the request changes.
	Invalid
)

// Error is a failed call. Azure's message can echo a request, so redact it
// before it goes anywhere.
type Error struct {
	Kind       Kind
	Status     int
	Code       string
	InnerCode  string // the cause behind Code, where a service gives one
	Message    string
	Target     string // what was refused, where Azure names it
	Permission string // the action that was denied
	RetryAfter time.Duration
	// WholeSubscription marks a throttle that any other call there would meet too.
	WholeSubscription bool
	// Causes are the innermost errors, where the answer wraps any.
	Causes []Cause
}

func (e *Error) Error() string {
	text := e.Message
	if e.Status != 0 {
		text = strings.TrimSpace(fmt.Sprintf("%d %s", e.Status, e.Code)) + ": " + text
	}
	if e.Permission != "" {
		text = fmt.Sprintf("the permission %s is missing (%s)", e.Permission, text)
	}
	return text
}

// AsError returns err's classification. Errors from elsewhere are Unavailable.
func AsError(err error) *Error { return classify(err, "") }

// classify drops the SDK's own text, which holds the URL and the whole body.
// action is the permission that the call needs.
func classify(err error, action string) *Error {
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified
	}
	if response, ok := errors.AsType[*azcore.ResponseError](err); ok && response.RawResponse != nil {
		return fromResponse(response.RawResponse, action)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // an operation's URL carries a signature
	}
	return &Error{Kind: Unavailable, Message: OneLine(err.Error())}
}

type errorBody struct {
	Code    string                `json:"code"`
	Message string                `json:"message"`
	Target  string                `json:"target"`
	Details []errorBody           `json:"details"`
	Error   *errorBody            `json:"error"`
	Inner   struct{ Code string } `json:"innererror"`
}

// throttlesSubscription tells the throttles of a whole subscription from those of one resource.
// Resource Manager has a code for its own. Compute names the limit in a detail.
func (b errorBody) throttlesSubscription() bool {
	return b.Code == "SubscriptionRequestsThrottled" || slices.ContainsFunc(b.Details, func(detail errorBody) bool {
		return detail.Code == "TooManyRequests" && strings.HasSuffix(detail.Target, "SubscriptionMaximum")
	})
}

var deniedAction = regexp.MustCompile(
	`(?:not have authorization|not have permission) to perform action(?:\(s\))? '([^']+)'`)

func fromResponse(response *http.Response, action string) *Error {
	var body errorBody
	payload, _ := runtime.Payload(response) // a body that breaks off leaves just the status
	_ = json.Unmarshal(payload, &body)      // and so does a gateway's page
	if body.Error != nil {
		body = *body.Error
	}
	e := &Error{
		Kind:              kindOf(response.StatusCode, body),
		Status:            response.StatusCode,
		Code:              body.Code,
		InnerCode:         body.Inner.Code,
		Message:           cmp.Or(body.Message, http.StatusText(response.StatusCode)),
		Target:            body.Target,
		RetryAfter:        retryAfter(response),
		WholeSubscription: body.throttlesSubscription(),
	}
	if len(body.Details) > 0 {
		e.Causes = body.causes()
	}
	// A 403 with a body but no code is a proxy's, which no role would change.
	lacksRole := len(payload) == 0 || e.Code == "AuthorizationFailed" || e.Code == "Forbidden"
	if match := deniedAction.FindStringSubmatch(body.Message); match != nil {
		e.Permission = match[1]
	} else if e.Status == http.StatusForbidden && lacksRole {
		e.Permission = action
	}
	return e
}

func kindOf(status int, body errorBody) Kind {
	switch code := body.Code; {
	case status == http.StatusTooManyRequests:
		return Throttled
	case status == http.StatusUnauthorized, status == http.StatusForbidden, code == "ScopeLocked",
		code == "SubscriptionNotFound":
		return Denied
	case strings.HasPrefix(code, "Artifact"), code == "PropertyChangeNotAllowed":
		return Invalid
	case status == http.StatusNotFound && !saysAbsent(code):
		return Unavailable // a proxy's page or an unknown route, which says nothing of the resource
	case status == http.StatusNotFound:
		return Gone
	case code == "InvalidParameter" && strings.EqualFold(body.Target, "instanceIds"):
		return Gone // the instance has been scaled in
	case status == http.StatusConflict, status == http.StatusPreconditionFailed:
		return Conflict
	case status >= 400 && status < 500 && status != http.StatusRequestTimeout:
		return Invalid
	}
	return Unavailable
}

// saysAbsent reports whether the code of a 404 is about the resource. Nothing exists in a namespace that a cloud lacks.
func saysAbsent(code string) bool {
	return strings.Contains(code, "NotFound") || strings.HasSuffix(code, "NotExist") ||
		code == "InvalidResourceNamespace"
}

// longestWait bounds a Retry-After that cannot be meant.
const longestWait = 6 * time.Hour

func retryAfter(response *http.Response) time.Duration {
	header := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longestWait)
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(at), 0), longestWait)
	}
	return 0
}

// OneLine makes outside text fit a log line or a terminal: no control
// characters, and at most 600 characters. Redact first, then shorten.
func OneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	runes := []rune(strings.Join(words, " "))
	if len(runes) > 600 {
		return string(runes[:599]) + "…"
	}
	return string(runes)
}
