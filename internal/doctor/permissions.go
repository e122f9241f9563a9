package doctor

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
	"holdfast/internal/spec"
	"holdfast/internal/status"
)

// isOperator reports whether handlers do the work, as another identity than this one.
func (e *exam) isOperator() bool {
	return e.shared != nil && e.shared.Handlers != nil && e.shared.Handlers.Principal != e.Identity
}

func (e *exam) permissions(ctx context.Context) {
	for _, subscription := range e.subscriptions() {
		grants, err := e.manager.OwnGrants(azure.Patient(ctx), subscription)
		switch {
		case err != nil:
			e.unread("the permissions in subscription "+subscription, err)
		case e.isOperator():
			e.weigh(e.who(), grants, subscription, spec.Audit, "to plan")
		default:
			e.weigh(e.who(), grants, subscription, e.app.Settings.Mode, "for "+string(e.app.Settings.Mode)+" mode")
		}
	}
}

// weigh reports each need that the grants do not meet, or else that they meet all.
func (e *exam) weigh(who string, grants azure.Grants, subscription string, mode spec.Mode, purpose string) {
	before := len(e.Findings)
	for _, n := range needs(e.declarations, subscription, mode) {
		if lacks := slices.DeleteFunc(slices.Clone(n.actions), grants.Allow); len(lacks) > 0 {
			e.add(n.unmet, fmt.Sprintf("in subscription %s, %s lacks what it takes to %s: %s", subscription, who, n.purpose, phrase.List(lacks, 4)), n.remedy)
		}
	}
	if len(e.Findings) == before {
		e.ok(fmt.Sprintf("in subscription %s, %s has what it takes %s", subscription, who, purpose))
	}
}

func (e *exam) handlers(ctx context.Context) {
	if e.shared == nil {
		e.skip("the state could not be read")
		return
	}
	switch handlers := e.shared.Handlers; {
	case handlers != nil:
		e.ok(fmt.Sprintf("handlers use this state, as principal %s, in %s mode", handlers.Principal, handlers.Mode))
		e.handlersRoles(ctx)
	case e.shared.Deployment != nil:
		e.add(Warning, "handlers use this state, but no sweep has said as whom, so their roles were not checked", "run doctor again after the next sweep")
	default:
		e.add(Warning, "no handler has used this state", "if there is a deployment, check HOLDFAST_STATE, wait for its first sweep, and look at its log")
	}
	e.deniedCalls(ctx)
}

func (e *exam) handlersRoles(ctx context.Context) {
	handlers := e.shared.Handlers
	for _, subscription := range e.subscriptions() {
		var grants azure.Grants
		var err error
		if e.isOperator() {
			grants, err = e.manager.GrantsOf(azure.Patient(ctx), subscription, handlers.Principal)
		} else {
			grants, err = e.manager.OwnGrants(azure.Patient(ctx), subscription)
		}
		if err != nil {
			// Not everyone may read role assignments, and the records still show what was denied.
			e.add(Warning, "the handlers' roles in subscription "+subscription+" were not checked: "+err.Error(), remedyFor(err))
			continue
		}
		e.weigh("the handlers' identity", grants, subscription, handlers.Mode, "for "+string(handlers.Mode)+" mode")
	}
}

// deniedAction finds what azure.Error says of a missing permission.
var deniedAction = regexp.MustCompile(`the permission (\S+) is missing`)

// deniedCalls finds what roles do not show: deny assignments, linked resources and vaults.
func (e *exam) deniedCalls(ctx context.Context) {
	found, err := status.Read(ctx, e.app.Records, e.app.Vaults, nil, time.Now())
	if err != nil {
		e.add(Unchecked, "the records could not be read: "+err.Error(), "run doctor again")
		return
	}
	if len(found.Unreadable) > 0 {
		e.add(Failed, found.Unreadable[0], "holdfast status lists all such records")
	}
	denied := map[string][]status.Target{}
	for _, target := range found.Results {
		if match := deniedAction.FindStringSubmatch(target.Reason); match != nil && target.Status.Worse(drift.Drifted) {
			denied[match[1]] = append(denied[match[1]], target)
		}
	}
	for _, action := range slices.Sorted(maps.Keys(denied)) {
		targets := denied[action]
		e.add(Failed, fmt.Sprintf("the records of %s, such as %s, say that %s was denied", phrase.Count(len(targets), "target"), report.Name(targets[0].Target), action),
			"grant it to the identity that does the work, and then run holdfast resync --all")
	}
}
