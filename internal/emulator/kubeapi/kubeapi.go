// Package kubeapi stands in for a Kubernetes API server. It stores any
// namespaced object, and runs no controller. The tests that use it also run
// against a real kube-apiserver, which keeps it honest.
package kubeapi

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

type object = map[string]any

// Server is one cluster's API. Serve it over TLS.
type Server struct {
	// Token is the one credential that it takes.
	Token string

	mu      sync.Mutex
	objects map[string]object // by path
	version int
}

// New returns an empty cluster.
func New() *Server { return &Server{Token: rand.Text(), objects: map[string]object{}} }

// Kubeconfig returns a kubeconfig with one context, for any API server.
func Kubeconfig(url string, authority []byte, token string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: local
contexts: [{name: local, context: {cluster: local, user: local}}]
clusters: [{name: local, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: local, user: {token: %q}}]
`, url, base64.StdEncoding.EncodeToString(authority), token)
}

// AddIdle adds a deployment, daemonset or statefulset that has no pods, and so is always up to date.
func (s *Server) AddIdle(namespace, kind, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.create("/apis/apps/v1/namespaces/"+namespace+"/"+kind+"s", object{
		"metadata": object{"name": name},
		"status":   object{"observedGeneration": math.MaxInt32},
	})
}

// Secret returns one key of a Secret, or "".
func (s *Server) Secret(namespace, name, key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, _ := s.objects["/api/v1/namespaces/"+namespace+"/secrets/"+name]["data"].(object)
	encoded, _ := data[key].(string)
	value, _ := base64.StdEncoding.DecodeString(encoded) // what is not base64 is nothing
	return string(value)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body object
	writes := r.Method == http.MethodPost || r.Method == http.MethodPatch
	malformed := writes && json.NewDecoder(r.Body).Decode(&body) != nil

	s.mu.Lock()
	defer s.mu.Unlock()
	code, answer := http.StatusMethodNotAllowed, object(nil)
	switch name := r.URL.Path; {
	case r.Header.Get("Authorization") != "Bearer "+s.Token:
		code = http.StatusUnauthorized
	case malformed:
		code = http.StatusBadRequest
	case r.Method == http.MethodPost:
		code, answer = s.create(name, body)
	case r.Method == http.MethodPatch:
		code, answer = s.patch(strings.TrimSuffix(name, "/status"), body)
	case r.Method == http.MethodGet:
		code, answer = s.read(name)
	case r.Method == http.MethodDelete:
		code, answer = s.read(name)
		delete(s.objects, name)
	}
	if answer == nil {
		answer = object{"kind": "Status", "code": code, "message": http.StatusText(code)}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer) // the client has gone
}

func (s *Server) read(name string) (int, object) {
	if found := s.objects[name]; found != nil {
		return http.StatusOK, found
	} else if !strings.HasSuffix(path.Dir(path.Dir(name)), "/namespaces") {
		return http.StatusNotFound, nil
	}
	items := []object{}
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if path.Dir(key) == name {
			items = append(items, s.objects[key])
		}
	}
	return http.StatusOK, object{"items": items}
}

func (s *Server) create(collection string, body object) (int, object) {
	metadata, _ := body["metadata"].(object)
	name, _ := metadata["name"].(string)
	if name == "" {
		return http.StatusUnprocessableEntity, nil
	} else if s.objects[collection+"/"+name] != nil {
		return http.StatusConflict, nil
	}
	s.version++
	metadata["resourceVersion"], metadata["generation"] = strconv.Itoa(s.version), 1
	s.objects[collection+"/"+name] = body
	return http.StatusCreated, body
}

func (s *Server) patch(name string, patch object) (int, object) {
	old := s.objects[name]
	if old == nil {
		return http.StatusNotFound, nil
	}
	before := old["metadata"].(object)
	patched := merged(old, merged(object{"metadata": object{}}, patch))
	metadata := patched["metadata"].(object)
	switch {
	case metadata["resourceVersion"] != before["resourceVersion"]:
		return http.StatusConflict, nil
	case old["immutable"] == true && !reflect.DeepEqual(old["data"], patched["data"]):
		return http.StatusUnprocessableEntity, nil
	case !reflect.DeepEqual(old["spec"], patched["spec"]):
		metadata["generation"] = before["generation"].(int) + 1
	}
	s.version++
	metadata["resourceVersion"] = strconv.Itoa(s.version)
	s.objects[name] = patched
	return http.StatusOK, patched
}

// merged applies a JSON merge patch to a copy.
func merged(target, patch object) object {
	result := object{}
	maps.Copy(result, target)
	for key, value := range patch {
		if inner, is := value.(object); is {
			old, _ := result[key].(object)
			result[key] = merged(old, inner)
		} else if value == nil {
			delete(result, key)
		} else {
			result[key] = value
		}
	}
	return result
}
