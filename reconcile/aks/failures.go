package aks

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/phrase"
	"holdfast/reconcile/kind"
)

// propagation is how long AKS documents that a new role may take to reach it.
const propagation = time.Hour

func lacksRole(code string) bool { return strings.HasSuffix(code, "MissingPermissionError") }

// refused reads AKS's complaint about a role that is assigned as one that has not reached it yet.
func (p *planner) refused(refusal *azure.Error) (drift.Condition, bool) {
	var newest need
	for _, n := range p.have.needs {
		if n.met && !n.granted.Before(newest.granted) {
			newest = n
		}
	}
	waiting := drift.Condition{Status: drift.Pending, Code: AKSRolePropagating}
	switch {
	case refusal.Code == "PrincipalNotFound":
		waiting.Message = "waiting for the new identity to reach the directory"
	case lacksRole(refusal.Code) && newest.met && p.now.Sub(newest.granted) < propagation:
		waiting.Message = fmt.Sprintf("waiting for the role %s to reach AKS, which can take up to an hour", newest)
		waiting.Since = newest.granted
	default:
		return drift.Condition{}, false
	}
	return waiting, true
}

// failureText leaves out the output of an extension, which is AKS's own and may hold a secret.
func (p *planner) failureText(operation azure.Operation) string {
	if len(operation.Blamed) == 0 && !azure.EchoesExtension(operation.Code, operation.Message) {
		return p.explain(operation.Code, p.clean(operation.Code+" "+operation.Message))
	}
	log := phrase.Az("monitor", "activity-log", "list", "--status", "Failed",
		"--subscription", p.want.Subscription, "--resource-group", p.want.ResourceGroup)
	return p.explain(operation.Code, p.clean(operation.Code)) + "; an extension failed, and its output is in: " + log
}

// explain adds to Azure's words what to do about them.
func (p *planner) explain(code, words string) string {
	switch {
	case code == "VMExtensionProvisioningError" && p.want.PrivateCluster:
		return words + ": the nodes did not start, most often because they cannot resolve or reach the API; " +
			"their DNS servers must answer on port 53, and forward the zone to " + azureDNS.String() +
			" from a network in hubNetworks"
	case code == "CreateOrUpdateVirtualNetworkLinkFailed":
		return words + " (AKS could not link the cluster's network to the zone: " +
			"a role has not reached it yet, or the network is linked to another zone of that name)"
	}
	return words
}

// refusal is why a write to a live cluster is set aside.
type refusal struct {
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
	// Permission is the action that Azure denied, if it did.
	Permission string `json:"permission,omitempty"`
}

// dropRefused takes out the writes that Azure has refused lately, so that the others get their turn.
func (p *planner) dropRefused() {
	var kept []write
	for _, w := range p.writes {
		earlier, refused := p.before.Refused[w.fingerprint]
		if !refused || !p.now.Before(earlier.Until) {
			kept = append(kept, w)
			continue
		}
		p.after.Refused[w.fingerprint] = earlier
		p.conditions.Add(drift.Condition{
			Status:     drift.Failed,
			Code:       drift.WriteRefused,
			Message:    earlier.Reason,
			Permission: earlier.Permission,
			RetryAt:    earlier.Until,
		})
	}
	p.writes = kept
}

// setAside returns the state with a lasting refusal in it, or nil. Each write of a creation waits for the last.
func (p *planner) setAside(w write, fault *azure.Error, words string) json.RawMessage {
	_, passes := p.refused(fault)
	if passes || p.creating() || !kind.Lasts(fault) {
		return nil
	}
	next := p.after
	next.Refused = maps.Clone(next.Refused)
	next.Refused[w.fingerprint] = refusal{
		Reason:     "cannot " + w.what + ": " + words,
		Permission: fault.Permission,
		Until:      p.now.Add(kind.RetryRefused),
	}
	return jsonvalue.Encode(next)
}
