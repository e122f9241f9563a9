package aks

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/aks/declaration"
	"holdfast/reconcile/kind"
)

// kindState is what a record keeps of a cluster.
type kindState struct {
	// Cluster is the lower-case id that the rest is about.
	Cluster string `json:"cluster"`
	Existed bool   `json:"existed,omitempty"`
	// PausedAs are the declaration's earlier names, for as long as a pause names them.
	PausedAs []fleet.ID `json:"pausedAs,omitempty"`
	// Orphans are the clusters that this one may have taken the place of, by lower-case id.
	Orphans map[string]orphanPhase `json:"orphans,omitempty"`
	// Tags are the names of those that have been declared, and that the cluster may have.
	Tags []string `json:"tags,omitempty"`
	// NodeMarks are the labels and taints that have been declared, and that a pool may have, each as "POOL label KEY".
	NodeMarks []string `json:"nodeMarks,omitempty"`
	// Roles are the ids of the assignments that Holdfast has made, until they are neither needed nor there.
	Roles []resource `json:"roles,omitempty"`
	// RolesOf is the identity that was declared when they were last looked at.
	RolesOf resource `json:"rolesOf,omitempty"`
	// Creating is set from Holdfast's request for the cluster until it has first succeeded.
	Creating bool `json:"creating,omitempty"`
	// Identity and Principal are those that the live cluster runs as.
	Identity  string `json:"identity,omitempty"`
	Principal string `json:"principal,omitempty"`
	// Failure explains Holdfast's last failed write, while anything is in a failed state.
	Failure string `json:"failure,omitempty"`
	// Released holds when each hold was forced. The engine's own release ends
	// with the next step, and a creation takes several.
	Released map[string]time.Time `json:"released,omitempty"`
	// Refused are the writes that are set aside, by fingerprint.
	Refused map[string]refusal `json:"refused,omitempty"`
}

func decodeState(record *state.Record) (s kindState, err error) {
	if len(record.KindState) > 0 {
		if err := json.Unmarshal(record.KindState, &s); err != nil {
			return s, fmt.Errorf("the record of this cluster cannot be read: %w", err)
		}
	}
	return s, nil
}

// loadState returns what is known of the declared cluster, under whatever name it was declared.
// It starts afresh for a declaration that has come to name another.
func loadState(ctx context.Context, request kind.Request, c *declaration.Cluster) (kindState, error) {
	predecessors, err := request.Predecessors(ctx)
	if err != nil {
		return kindState{}, err
	}
	latest := request.Latest(predecessors, func(record *state.Record) bool {
		s, err := decodeState(record)
		return err == nil && s.Cluster == key(c.Resource())
	})
	s, err := decodeState(latest)
	if err != nil {
		return s, err
	}
	s.PausedAs = request.StillPaused(append(s.PausedAs, latest.Target))
	if s.Cluster != key(c.Resource()) {
		s = kindState{Cluster: key(c.Resource()), Orphans: leftBehind(s, predecessors, c)}
	}
	maps.DeleteFunc(s.Orphans, func(id string, _ orphanPhase) bool {
		return isDeclared(request.Declarations, resource(id))
	})
	return s, nil
}

// creating reports whether the cluster has yet to be made, or Holdfast's attempt has failed.
func (s kindState) creating(live *withRaw[cluster]) bool {
	return live == nil || s.Creating && live.known.Properties.State.failed()
}

// startState begins the next state. A release or a refusal is kept only if the plan meets it again.
func (p *planner) startState() {
	p.after = p.before
	p.after.Released = map[string]time.Time{}
	p.after.Refused = map[string]refusal{}
	if live := p.have.cluster; live != nil {
		p.after.Existed = true
		p.after.Creating = p.after.Creating && !live.known.Properties.State.succeeded()
	} else {
		p.after.Identity = ""
		p.after.Principal = ""
	}
	if p.ended == nil {
		return
	}
	operation := p.ended.Operation
	wasCreation := p.before.Creating && slices.Contains(p.ended.Keys, drift.Key(clusterName(p.want)))
	switch {
	case operation.Progress == azure.Failed:
		p.failure = "cannot " + p.ended.What + ": " + p.failureText(operation)
		p.after.Failure = p.failure
	case operation.Progress != azure.Unknown && wasCreation:
		p.after.Existed = true // even if it was deleted before any pass saw it
	}
}
