package arm

import (
	"fmt"
	"net/http"
	"time"
)

// Error is a refusal, or the reason why an operation failed. The Go methods
// return it where a client would get it as a response.
type Error struct {
	Status     int           `json:"-"`
	RetryAfter time.Duration `json:"-"`
	Code       string        `json:"code"`
	Message    string        `json:"message"`
	Target     string        `json:"target,omitempty"`
	Details    []*Error      `json:"details,omitempty"`
}

func (e *Error) Error() string { return fmt.Sprintf("%d %s: %s", e.Status, e.Code, e.Message) }

// orNil keeps a nil *Error from becoming a non-nil error.
func (e *Error) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

func (e *Error) at(target string) *Error {
	e.Target = target
	return e
}

func refusal(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) *Error {
	return refusal(http.StatusBadRequest, "BadRequest", format, args...)
}

func invalid(target string) *Error {
	return refusal(http.StatusBadRequest, "InvalidParameter", "The value of parameter %s is invalid.",
		target).at(target)
}

func inactiveInstance(id string) *Error {
	return refusal(http.StatusBadRequest, "InvalidParameter",
		"The id %s is not an active instanceId of this scale set.",
		id).at(
		"instanceIds")
}

func notAllowed(format string, args ...any) *Error {
	return refusal(http.StatusConflict, "OperationNotAllowed", format, args...)
}

func unchangeable(property string) *Error {
	return refusal(http.StatusConflict, "PropertyChangeNotAllowed", "Changing property '%s' is not allowed.",
		property).at(property)
}

func markedForDeletion(name string) *Error {
	return notAllowed("Operation 'PUT' is not allowed on '%s' since it is marked for deletion.", name)
}

func locationRequired() *Error {
	return refusal(http.StatusBadRequest, "LocationRequired", "The location property is required for this definition.")
}

func concurrentRequest() *Error {
	return refusal(http.StatusConflict, "Conflict", "The request failed due to conflict with a concurrent request.")
}

func notRunning() *Error {
	return notAllowed("Cannot modify extensions in the VM when the VM is not running.")
}

func agentSilent(name string) *Error {
	return &Error{
		Code:    "VMAgentStatusCommunicationError",
		Message: fmt.Sprintf("VM '%s' has not reported status for VM agent or extensions.", name),
	}
}

func noRollingUpgrade(name string) *Error {
	return notAllowed("There is no rolling upgrade in progress on '%s'.", name)
}

func preconditionFailed(format string, args ...any) *Error {
	return refusal(http.StatusPreconditionFailed, "PreconditionFailed", format, args...)
}

func alreadyExists() *Error {
	return preconditionFailed("The resource named by the if-none-match header exists.")
}

func parentNotFound(name string) *Error {
	return refusal(http.StatusNotFound, "ParentResourceNotFound",
		"Can not perform requested operation on nested resource. Parent resource '%s' not found.", name)
}

func (c *Cloud) notFound(what string) *Error {
	code := "ResourceNotFound"
	if c.opts.Switches.ShortNotFoundCode {
		code = "NotFound"
	}
	return refusal(http.StatusNotFound, code, "The resource '%s' was not found.", what)
}

func preempted() *Error {
	return &Error{Code: "OperationPreempted", Message: "Operation has been preempted by a more recent operation."}
}
