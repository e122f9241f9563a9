// Package doctor checks what a deployment depends on, and says how to fix
// what it finds. Unless it is to send a test, it changes nothing but one document of its own in the state.
package doctor

import (
	"context"
	"slices"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/config"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// Status is the outcome of a check.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Warning is worth knowing, and stops nothing from working.
	Warning Status = "warning"
	Failed  Status = "failed"
	// Unchecked is a check that was tried, and could not be made.
	Unchecked Status = "unchecked"
	// Skipped is a check that has nothing to look at, or rests on another, which did not pass.
	Skipped Status = "skipped"
)

// The names of the checks.
const (
	settingsCheck     = "settings"
	credentialCheck   = "credential"
	stateCheck        = "state"
	declarationsCheck = "declarations"
	vaultCheck        = "vault"
	permissionsCheck  = "permissions"
	handlersCheck     = "handlers"
	eventsCheck       = "events"
	queueCheck        = "queue"
	receiversCheck    = "receivers"
)

// Finding is one result of a check. Its text is on one line, and safe for a terminal.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Report is the output of `holdfast doctor`.
type Report struct {
	Version int `json:"version"`
	// Healthy is false if a check failed, or could not be made.
	Healthy bool `json:"healthy"`
	// Identity is the object id that the checks were made as.
	Identity string    `json:"identity"`
	Findings []Finding `json:"findings"`
}

// Options ask for more than the checks.
type Options struct {
	// Notify names the receivers that are sent a test.
	Notify []string
}

// exam is one run. Each check leaves what the later ones need, or else nothing.
type exam struct {
	Report
	Options
	app     *app.App
	manager *azure.Compute
	check   string

	signedIn     bool
	shared       *state.Fleet
	declarations *spec.Declarations
	watched      []string
	// filled adds to the declarations a copy for each scale set after which a secret is named.
	filled  *spec.Declarations
	queueID string
	// senders are the system topics that deliver to the queue as their own identity.
	senders []*azure.SystemTopic
}

// Run makes every check, with the settings in the environment.
func Run(ctx context.Context, options Options) (Report, error) {
	e := &exam{Report: Report{Version: 1}, Options: options, check: settingsCheck}
	opened := e.open()
	if opened {
		defer e.app.Close()
	}
	for _, step := range []struct {
		name string
		run  func(context.Context)
	}{
		{credentialCheck, e.credential}, {stateCheck, e.state}, {declarationsCheck, e.source}, {groupsCheck, e.groups},
		{vaultCheck, e.vault},
		{permissionsCheck, e.permissions}, {handlersCheck, e.handlers}, {eventsCheck, e.events}, {queueCheck, e.queue},
	} {
		e.check = step.name
		if opened {
			step.run(ctx)
		} else if step.name != groupsCheck {
			e.skip("the settings cannot be used")
		}
	}
	if opened {
		e.check = receiversCheck
		e.receivers(ctx)
	}
	e.Healthy = !slices.ContainsFunc(e.Findings, func(f Finding) bool {
		return f.Status == Failed || f.Status == Unchecked
	})
	return e.Report, ctx.Err()
}

func (e *exam) add(status Status, detail, remedy string) {
	e.Findings = append(e.Findings, Finding{
		Check:  e.check,
		Status: status,
		Detail: azure.OneLine(detail),
		Remedy: azure.OneLine(remedy),
	})
}

func (e *exam) ok(detail string)   { e.add(OK, detail, "") }
func (e *exam) skip(reason string) { e.add(Skipped, reason, "") }

// mayCall reports whether there is a credential, and skips the check if not.
func (e *exam) mayCall() bool {
	if !e.signedIn {
		e.skip("there is no credential")
	}
	return e.signedIn
}

func (e *exam) open() bool {
	const remedy = "use the settings that the deployment, or holdfast dev, printed"
	settings, err := config.Load()
	if err == nil {
		e.app, err = app.Open(settings)
	}
	if err == nil {
		e.manager, err = e.app.Compute()
	}
	switch {
	case err != nil:
		e.add(Failed, err.Error(), remedy)
	case !settings.HasScope():
		e.add(Failed, "HOLDFAST_SUBSCRIPTIONS is not set, nor is HOLDFAST_MANAGEMENT_GROUPS", remedy)
	default:
		e.ok("the mode is " + string(settings.Mode))
	}
	return err == nil
}

func (e *exam) credential(ctx context.Context) {
	var err error
	if e.Identity, err = e.manager.Principal(ctx); err != nil {
		e.add(Failed, err.Error(),
			"run az login, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and a secret or certificate; "+
				"for a managed identity, check that AZURE_CLIENT_ID names one that is assigned")
		return
	}
	e.signedIn = true
	e.ok("signed in as " + e.who() + "; access is checked for this identity, unless a line says otherwise")
}

func (e *exam) who() string {
	if e.Identity == "" {
		return "an identity that its token does not name"
	}
	return "principal " + e.Identity
}

// subscriptions are those that can be examined. If there are none, it skips the check.
func (e *exam) subscriptions() []string {
	if !e.mayCall() {
		return nil
	}
	switch {
	case !e.app.Settings.HasScope():
		e.skip("HOLDFAST_SUBSCRIPTIONS is not set")
	case len(e.watched) == 0:
		e.skip("no subscription is known to lie in the management groups")
	}
	return e.watched
}

// unread reports a read of Resource Manager that failed, and so shows nothing either way.
func (e *exam) unread(what string, err error) {
	e.add(Unchecked, what+" could not be read: "+err.Error(), remedyFor(err))
}

func remedyFor(err error) string {
	switch failure := azure.AsError(err); {
	case failure.Permission != "":
		return "assign a role with " + failure.Permission + " to the identity that runs doctor"
	case failure.Kind == azure.Denied || failure.Kind == azure.Gone:
		return "check the subscription's id, HOLDFAST_CLOUD, and that the identity is in its tenant and has a role there"
	}
	return "check the network, HOLDFAST_CLOUD and HOLDFAST_ARM_ENDPOINT, and run doctor again"
}
