package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
	"holdfast/internal/report/status"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// isOperator reports whether handlers do the work, as another identity than this one.
func (e *exam) isOperator() bool {
	return e.shared != nil && e.shared.Handlers != nil && e.shared.Handlers.Principal != e.Identity
}

func (e *exam) permissions(ctx context.Context) {
	for _, subscription := range e.subscriptions() {
		grants, err := e.manager.OwnGrants(azure.Patient(ctx), "/subscriptions/"+subscription)
		switch {
		case err != nil:
			e.unread("the permissions in subscription "+subscription, err)
		case e.isOperator():
			e.weigh(e.who(), grants, subscription, spec.Audit, "to plan", catalogue)
		default:
			e.weigh(e.who(), grants, subscription, e.app.Settings.Mode, "for "+string(e.app.Settings.Mode)+" mode",
				catalogue)
		}
	}
	e.prerequisites(ctx)
}

// weigh reports each need that the grants do not meet, or else that they meet all.
func (e *exam) weigh(
	who string,
	grants azure.Grants,
	subscription string,
	mode spec.Mode,
	purpose string,
	more ...need,
) {
	before := len(e.Findings)
	for _, n := range append(needs(e.declarations, subscription, mode), more...) {
		if lacks := slices.DeleteFunc(slices.Clone(n.actions), grants.Allow); len(lacks) > 0 {
			e.add(n.unmet,
				fmt.Sprintf("in subscription %s, %s lacks what it takes to %s: %s",
					subscription, who, n.purpose, phrase.List(lacks, 4)), n.remedy)
		}
	}
	switch {
	case len(e.Findings) > before:
	case e.declarations == nil:
		e.skip(fmt.Sprintf("in subscription %s, %s may need more than was checked: the declarations could not be read",
			subscription, who))
	default:
		e.ok(fmt.Sprintf("in subscription %s, %s has the roles %s", subscription, who, purpose))
	}
}

// worker names the identity that does the work, and its mode: the handlers', or else this one.
func (e *exam) worker() (who string, mode spec.Mode) {
	if e.shared != nil && e.shared.Handlers != nil {
		return "the handlers' identity", e.shared.Handlers.Mode
	}
	return e.who(), e.app.Settings.Mode
}

// workerGrants reads what that identity may do on a subscription or a resource.
func (e *exam) workerGrants(ctx context.Context, scope string) (azure.Grants, error) {
	if e.isOperator() {
		return e.manager.GrantsOf(azure.Patient(ctx), scope, e.shared.Handlers.Principal)
	}
	return e.manager.OwnGrants(azure.Patient(ctx), scope)
}

func (e *exam) handlers(ctx context.Context) {
	const unseen = "check HOLDFAST_STATE, run doctor again after the next sweep, and look at the deployment's log"
	if e.shared == nil {
		e.skip("the state could not be read")
		return
	}
	switch handlers := e.shared.Handlers; {
	case handlers != nil:
		e.ok(fmt.Sprintf("handlers use this state, as principal %s, in %s mode", handlers.Principal, handlers.Mode))
		for _, subscription := range e.subscriptions() {
			e.handlersRoles(ctx, subscription)
			e.lastSweep(ctx, subscription)
		}
	case e.shared.Deployment != nil:
		e.add(Unchecked, "handlers use this state, but no sweep has said as whom, so their roles were not checked",
			unseen)
	case e.hasQueue():
		e.add(Unchecked, "a queue is configured, but no handler has used this state", unseen)
	default:
		e.add(Warning, "no handler has used this state", "if there is a deployment, "+unseen)
	}
	e.deniedCalls(ctx)
}

func (e *exam) handlersRoles(ctx context.Context, subscription string) {
	grants, err := e.workerGrants(ctx, "/subscriptions/"+subscription)
	if err != nil {
		e.unread("the handlers' roles in subscription "+subscription, err)
		return
	}
	who, mode := e.worker()
	e.weigh(who, grants, subscription, mode, "for "+string(mode)+" mode")
}

// sweptWithin allows for a record that tells a sweep's time only to the hour.
const sweptWithin = 3 * state.SweptEvery

// lastSweep shows that the handlers still run: their identity stays on record when they stop.
func (e *exam) lastSweep(ctx context.Context, subscription string) {
	const remedy = "check that the deployment watches it, and see no-sweep in the runbook"
	coverage, err := e.app.Records.Coverage(ctx, subscription)
	switch {
	case err != nil:
		e.add(Unchecked, "the last sweep of subscription "+subscription+" is not known: "+err.Error(),
			"run doctor again after the next sweep")
	case coverage.Unreadable != "":
		e.add(Failed, "the last sweep could not list subscription "+subscription+": "+coverage.Unreadable,
			"see failed in the runbook")
	case coverage.Swept.IsZero():
		e.add(Unchecked, "no sweep of subscription "+subscription+" has finished", remedy)
	case e.app.Now().Sub(coverage.Swept) > sweptWithin:
		e.add(Failed,
			"subscription "+subscription+" was last swept at about "+coverage.Swept.UTC().Format(time.RFC3339), remedy)
	default:
		e.ok("subscription " + subscription + " has been swept lately")
	}
}

// deniedCalls finds what roles do not show: deny assignments, linked resources and vaults.
func (e *exam) deniedCalls(ctx context.Context) {
	found, err := status.Read(ctx, e.app.Records, e.app.Vaults, nil, e.app.Now())
	if err != nil {
		e.add(Unchecked, "the records could not be read: "+err.Error(), "run doctor again")
		return
	}
	if len(found.Unreadable) > 0 {
		e.add(Failed, found.Unreadable[0], "holdfast status lists all such records")
	}
	denied := map[string][]status.Target{}
	for _, target := range found.Results {
		if !target.Status.Worse(drift.Drifted) {
			continue
		}
		for _, action := range target.Conditions.Permissions() {
			denied[action] = append(denied[action], target)
		}
	}
	for _, action := range slices.Sorted(maps.Keys(denied)) {
		targets := denied[action]
		e.add(Failed,
			fmt.Sprintf("the records of %s, such as %s, say that %s was denied",
				phrase.Count(len(targets), "target"), report.Name(targets[0].Target), action),
			"grant it to the identity that does the work, and then run holdfast resync --all")
	}
}
