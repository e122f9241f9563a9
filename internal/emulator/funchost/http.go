package funchost

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// callerTimeout is when Azure's front end gives up on an HTTP trigger.
const callerTimeout = 230 * time.Second

// URL returns the host's loopback address. HTTP triggers are at
// URL() + "/api/<function>".
func (h *Host) URL() string { return h.url }

// FunctionKey returns the key that HTTP triggers want, in the x-functions-key
// header or the code parameter.
func (h *Host) FunctionKey() string { return h.opts.FunctionKey }

func (h *Host) listen(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("listen for HTTP triggers: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{function}", h.serveTrigger)
	h.url = "http://" + listener.Addr().String()
	h.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	h.running.Go(func() { _ = h.server.Serve(listener) })
	return nil
}

func (h *Host) serveTrigger(w http.ResponseWriter, r *http.Request) {
	// A wrong method is a 404, not a 405, as reported in azure-functions-host#10098.
	f := h.find(r.PathValue("function"), httpTrigger)
	if f == nil || !f.allows(r.Method) {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	key := cmp.Or(r.Header.Get("x-functions-key"), r.URL.Query().Get("code"))
	keyed := subtle.ConstantTimeCompare([]byte(key), []byte(h.opts.FunctionKey)) == 1
	if !keyed && f.trigger.AuthLevel != "anonymous" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodySize))
	if err != nil {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		return
	}
	call, err := encodeRequest(f, r, body, keyed, h.now())
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), callerTimeout)
	defer cancel()
	switch out, err := h.dispatch(ctx, call, func() {}); {
	case err != nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	case out.Err != nil:
		w.WriteHeader(http.StatusInternalServerError)
	case f.response == "$return":
		relay(w, out.result.ReturnValue)
	default:
		relay(w, out.result.Outputs[f.response])
	}
}

func (f *function) allows(method string) bool {
	return len(f.trigger.Methods) == 0 ||
		slices.ContainsFunc(f.trigger.Methods, func(m string) bool { return strings.EqualFold(m, method) })
}

func encodeRequest(f *function, r *http.Request, body []byte, keyed bool, now time.Time) (Call, error) {
	headers := r.Header.Clone()
	headers.Set("Host", r.Host)
	query := joined(r.URL.Query())
	request := object{
		"Url": "http://" + r.Host + r.URL.RequestURI(), "Method": r.Method,
		"Query": query, "Headers": headers, "Params": object{}, "Identities": identities(keyed),
	}
	if len(body) > 0 {
		request["Body"] = string(body)
	}
	metadata := object{"Query": query, "Headers": joined(headers), "Params": object{}}
	return newCall(f.name, object{f.trigger.Name: request}, metadata, now)
}

func joined(values map[string][]string) map[string]string {
	flat := make(map[string]string, len(values))
	for name, list := range values {
		flat[name] = strings.Join(list, ",")
	}
	return flat
}

// identities describes the caller as a .NET ClaimsIdentity.
func identities(keyed bool) []object {
	if !keyed {
		return []object{}
	}
	return []object{{
		"AuthenticationType": "WebJobsAuthLevel", "IsAuthenticated": true,
		"Actor": nil, "BootstrapContext": nil, "Label": nil, "Name": nil,
		"NameClaimType": "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/name",
		"RoleClaimType": "http://schemas.microsoft.com/ws/2008/06/identity/claims/role",
		"Claims": []object{{
			"Type": "http://schemas.microsoft.com/2017/07/functions/claims/authlevel", "Value": "Function",
			"ValueType": "http://www.w3.org/2001/XMLSchema#string",
			"Issuer":    "LOCAL AUTHORITY", "OriginalIssuer": "LOCAL AUTHORITY", "Properties": object{},
		}},
	}}
}

// relay answers the caller from the HTTP output binding's value.
func relay(w http.ResponseWriter, output json.RawMessage) {
	var response struct {
		StatusCode json.Number
		Headers    map[string]string
		Body       json.RawMessage
	}
	if len(output) > 0 && json.Unmarshal(output, &response) != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	status, err := strconv.Atoi(cmp.Or(response.StatusCode.String(), "200"))
	if err != nil || status < 200 || status > 599 {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	body := []byte(response.Body)
	contentType := "application/json; charset=utf-8"
	var text string
	if len(body) == 0 || json.Unmarshal(body, &text) == nil {
		body = []byte(text)
		contentType = "text/plain; charset=utf-8"
	}
	w.Header().Set("Content-Type", contentType)
	for name, value := range response.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
