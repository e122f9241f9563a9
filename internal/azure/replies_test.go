package azure

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/test/testenv/assert"
)

func errorOf[T any](_ T, err error) error { return err }

// everyRead makes each kind of read of one server, which is Resource Manager and a vault.
func everyRead(ctx context.Context, session *Session, s *server) map[string]func() error {
	c := assert.Must(session.Compute())
	uniform, flexible := &fleet.Resource{ID: web}, &fleet.Resource{ID: web, Flexible: true}
	group := fleet.ID{Subscription: web.Subscription, Group: web.Group}
	machine := machinesBeside(web) + "/web_0"
	networks := group.String() + "/providers/Microsoft.Network/virtualNetworks"
	return map[string]func() error{
		"scale set":       func() error { return errorOf(c.ScaleSet(ctx, web)) },
		"scale sets":      func() error { return c.ScaleSets(ctx, group, func([]*fleet.Resource) error { return nil }) },
		"extensions":      func() error { return errorOf(c.Extensions(ctx, web)) },
		"rolling upgrade": func() error { return errorOf(c.RollingUpgrade(ctx, web)) },
		"instances":       func() error { return errorOf(c.Instances(ctx, uniform)) },
		"outdated":        func() error { return errorOf(c.OutdatedInstances(ctx, web)) },
		"members":         func() error { return errorOf(c.Instances(ctx, flexible)) },
		"machine":         func() error { return errorOf(c.VirtualMachine(ctx, machine)) },
		"nodes":           func() error { return errorOf(c.Nodes(ctx, uniform)) },
		"member nodes":    func() error { return errorOf(c.Nodes(ctx, flexible)) },
		"node":            func() error { return errorOf(c.Node(ctx, group, "web_0")) },
		"run command":     func() error { return errorOf(c.RunCommand(ctx, &Node{ID: machine}, "check")) },
		"collection rule": func() error { return errorOf(c.HasCollectionRule(ctx, web, "")) },
		"catalogue": func() error {
			return errorOf(c.ExtensionVersions(ctx, web.Subscription, "eastus", agent.ExtensionType))
		},
		"grants":    func() error { return errorOf(c.OwnGrants(ctx, web.Subscription)) },
		"resource":  func() error { return c.Resources().Get(ctx, Ref{ID: networks + "/hub"}, &struct{}{}) },
		"resources": func() error { return errorOf(List[*struct{}](ctx, c.Resources(), Ref{ID: networks})) },
		"operation": func() error { return errorOf(c.Poll(ctx, s.URL+"/operations/1")) },
		"secret": func() error {
			return errorOf(session.Vaults().Secret(ctx, spec.SecretRef{Host: s.host(), Name: "token"}))
		},
	}
}

func sessionOn(t *testing.T, handler http.Handler) (*Session, *server) {
	s := serve(t, handler)
	return open(t, config.Settings{ARMEndpoint: s.URL, VaultHosts: config.List{s.host()}}), s
}

func TestNoReadTakesAStrangeReplyForAnEmptyOne(t *testing.T) {
	for _, body := range []string{
		"", "null", "{}", `"` + canary + `"`, "<html>" + canary, `{"error":{"code":"X","message":"` + canary + `"}}`,
		`{"value":null}`, `{"value":{}}`, `{"value":[null]}`, `{"value":[{}]}`, `{"value":[],"error":{"code":"X"}}`, `{"value":[`,
		`{"id":"` + web.String() + `"}`,
		`{"id":"` + web.String() + `","properties":{}}`,
		`{"id":"` + web.String() + `","properties":{"provisioningState":"Succeeded","virtualMachineProfile":[]}}`,
		`{"id":"` + machinesBeside(web) + `/web_0"}`,
		`{"id":"` + machinesBeside(web) + `/web_0/runCommands/check"}`,
		`{"id":"` + web.String() + `-other","properties":{"provisioningState":"Succeeded"}}`,
		`{"id":"` + strings.Replace(machinesBeside(web), web.Group, "other", 1) + `/web_0","properties":{"provisioningState":"Succeeded"}}`,
		`{"id":"https://ops.invalid/secrets/other/1","value":"` + canary + `"}`,
	} {
		session, s := sessionOn(t, answers(http.StatusOK, body))
		for name, read := range everyRead(t.Context(), session, s) {
			err := read()
			if err == nil || AsError(err).Kind != Unavailable || strings.Contains(err.Error(), canary) {
				t.Errorf("%s, answered with %s: %v", name, body, err)
			}
		}
	}
}

func TestOnlyA404AboutTheResourceSaysThatItIsAbsent(t *testing.T) {
	for _, body := range []string{"<html>", `{"error":{"code":"InvalidResourceType"}}`, `{"code":"404"}`} {
		session, s := sessionOn(t, answers(http.StatusNotFound, body))
		reads := everyRead(t.Context(), session, s)
		delete(reads, "operation") // which is then Unknown
		for name, read := range reads {
			if err := read(); err == nil || AsError(err).Kind != Unavailable {
				t.Errorf("%s, answered with %s: %v", name, body, err)
			}
		}
	}
}

func TestAListOfOtherResourcesIsRefused(t *testing.T) {
	const state = `"provisioningState":"Succeeded"`
	other := strings.Replace(web.String(), web.Group, "other", 1)
	for _, row := range []struct{ read, entry string }{
		{"scale sets", `{"id":"` + other + `","properties":{` + state + `}}`},
		{"extensions", `{"id":"` + web.String() + `/extensions/agent"}`},
		{"instances", `{"id":"` + other + `/virtualMachines/0","instanceId":"0","properties":{` + state + `}}`},
		{"instances", `{"id":"` + web.String() + `/virtualMachines/0","instanceId":"0"}`},
		{"member nodes", `{"name":"db","properties":{` + state + `}}`},
		{"member nodes", `{"name":"db","properties":{` + state + `,"virtualMachineScaleSet":{"id":"` + other + `"}}}`},
	} {
		session, s := sessionOn(t, answers(http.StatusOK, `{"value":[`+row.entry+`]}`))
		if err := everyRead(t.Context(), session, s)[row.read](); err == nil {
			t.Errorf("%s took %s", row.read, row.entry)
		}
	}
}

func TestAnOperationsResultNeedsNoStatus(t *testing.T) {
	for _, link := range []string{"/operations/1?monitor=true", "/operationResults/1"} {
		for body, ended := range map[string]bool{"": true, `{"id":"any"}`: true, "{}": false, `{"error":{"code":"X"}}`: false} {
			c, s := computeOn(t, answers(http.StatusOK, body))
			got, err := c.Poll(t.Context(), s.URL+link)
			if (err == nil && got.Progress == Succeeded) != ended {
				t.Errorf("%s, answered with %q: %+v, %v", link, body, got, err)
			}
		}
	}
}

func TestAStrangeReplyToAWriteIsNoAcceptance(t *testing.T) {
	for _, body := range []string{"<html>", "{}", `{"error":{"code":"X"}}`} {
		c, _ := computeOn(t, answers(http.StatusOK, body))
		for _, write := range writes(t, c) {
			_ = expectKind(t, errorOf(write()), Unavailable)
		}
	}
}

func TestAProxysRefusalIsNoMissingPermission(t *testing.T) {
	if got := classified(t, Denied, answers(http.StatusForbidden, "<html>")); got.Permission != "" {
		t.Error(got)
	}
}

// Each server answers only once its caller has gone, so a read that outlived its context would hang the test.
func TestEveryReadEndsWithItsContext(t *testing.T) {
	stalls := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, handler := range map[string]http.HandlerFunc{
		"before the reply": stalls,
		"within the reply": func(w http.ResponseWriter, r *http.Request) {
			answers(http.StatusOK, `{"value":[`)(w, r)
			w.(http.Flusher).Flush()
			stalls(w, r)
		},
		"between tries": answers(http.StatusTooManyRequests, "", "Retry-After", "59"),
	} {
		session, s := sessionOn(t, handler)
		for read := range everyRead(t.Context(), session, s) {
			ctx, cancel := context.WithTimeout(Patient(t.Context()), 10*time.Millisecond)
			if err := everyRead(ctx, session, s)[read](); err == nil {
				t.Errorf("%s, stalled %s, gives no error", read, name)
			}
			cancel()
		}
	}
}

func TestACallerNeedNotWaitForAnothersSignIn(t *testing.T) {
	localIdentity(t)
	asked := make(chan struct{}, 4)
	tokens := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(tokens.Close)
	t.Setenv("IDENTITY_ENDPOINT", tokens.URL+identity.Path)
	t.Setenv("AZURE_CLIENT_ID", "7e4a4700-0000-4000-8000-00000000dead") // for which the process has no cached token
	c := assert.Must(assert.Must(NewSession(config.Settings{ARMEndpoint: bystander(t).URL})).Compute())

	stalled, release := context.WithCancel(t.Context())
	first := make(chan error, 1)
	go func() { first <- errorOf(c.Principal(stalled)) }()
	<-asked
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_ = expectKind(t, errorOf(c.Principal(ended)), Unavailable)
	if len(first) > 0 {
		t.Error("the second caller waited until the first had given up")
	}
	release()
	<-first
}

func TestARolesDefinitionIsReadAtAnyScope(t *testing.T) {
	const role = "/providers/Microsoft.Authorization/roleDefinitions/7e4a4700"
	c, _ := computeOn(t, answers(http.StatusOK, `{"id":"`+role+`","properties":{}}`))
	for _, scope := range []string{"", "/subscriptions/" + web.Subscription, web.String()} {
		if err := c.Resources().Get(t.Context(), Ref{ID: scope + role}, &struct{}{}); err != nil {
			t.Errorf("at %q: %v", scope, err)
		}
	}
}
