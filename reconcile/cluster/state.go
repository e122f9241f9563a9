package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/kind"
)

// kindState is what Azure cannot tell of a cluster's past. Where it is lost, the
// planner falls back on what Azure still shows, and errs towards holding.
type kindState struct {
	// Group is the resource group that all the rest is about, once it has been seen.
	Group string `json:"group,omitempty"`
	// Prefix is that of the cluster's resources. Without it, it is the name in the record.
	Prefix string `json:"prefix,omitempty"`
	// PausedAs are the declaration's earlier names, for as long as a pause names them.
	PausedAs []fleet.ID `json:"pausedAs,omitempty"`
	// Orphans are the clusters that this one may have taken the place of, by GROUP/PREFIX.
	Orphans map[string]orphanPhase `json:"orphans,omitempty"`
	// Deleted is set once that group has been seen to go.
	Deleted bool `json:"deleted,omitempty"`
	// KnownDeployment is a deployment in its history, which outlasts everything but the group.
	KnownDeployment string `json:"witness,omitempty"`

	// Unfinished are the labels of what has been sent, and has not been seen to succeed.
	Unfinished set `json:"unfinished,omitempty"`
	// Built are the machines among those whose creation has succeeded, and that only lack extensions.
	Built set `json:"built,omitempty"`
	// Counts are the scale sets' declared counts when they were last true, by pool.
	Counts map[string]int `json:"counts,omitempty"`

	// Gateway is the id of the ingress's, from when it is declared until it is gone.
	Gateway string `json:"gateway,omitempty"`
	// Owned gives the GUID of each resource that was seen with the cluster's tag, and may lose it, by label.
	Owned map[string]string `json:"owned,omitempty"`
	// Types are those that are listed whatever is declared, since something of the cluster is left among them.
	Types set `json:"types,omitempty"`
	// Attached are the keys of the attachments that each pool has been declared with, and may have.
	// Those of the shared resources are under "".
	Attached map[string]set `json:"attached,omitempty"`
	// Roles are the ids of the role assignments that Holdfast has made for principals which are not the cluster's own.
	Roles set `json:"roles,omitempty"`
	// Kept are the keys of the holds on roles that a person has released for good.
	Kept set `json:"kept,omitempty"`

	// Refused are the jobs that are set aside, by what they do.
	Refused map[string]refusal `json:"refused,omitempty"`
	// LeftOut are the extensions for which Azure has refused to create a pool, as POOL/KEY.
	LeftOut map[string]refusal `json:"leftOut,omitempty"`

	// Written are the extensions that Holdfast has written to single machines, as MACHINE/KEY.
	Written set `json:"written,omitempty"`
	// Marks are the latest that each pool was seen to carry, by POOL/KEY.
	Marks map[string]string `json:"marks,omitempty"`

	// Applied are the digests that all of a pool's single machines last had, by POOL/KEY.
	Applied digests `json:"applied,omitempty"`
	// Ahead are those that a machine last had, where they differ from its pool's, by MACHINE/KEY.
	Ahead digests `json:"ahead,omitempty"`
	// ContentsStored says that the contents behind those digests have been stored, to be put back.
	ContentsStored bool `json:"contentsStored,omitempty"`
	// RolloutWrites are the new changes that single machines have been sent, by MACHINE/KEY.
	RolloutWrites map[string]rolloutWrite `json:"trials,omitempty"`
	// Based are the edits that each pool is done with, by POOL/SET, where the ExtensionSet's secrets vary by target.
	Based digests `json:"based,omitempty"`
	// Raised are the highest versions that Holdfast has set on single machines, by POOL/KEY. It may lower those again.
	Raised map[string]string `json:"raised,omitempty"`
	// Origins say which revisions have written those, by POOL/KEY. state.Record.Origins reads them too.
	Origins map[string]state.Origin `json:"origins,omitempty"`
	// Retried are the last retries by a person that have been followed, by POOL/SET.
	Retried map[string]time.Time `json:"retried,omitempty"`
	// Sent is the digest of what was declared when an extension was last written to a single machine.
	Sent string `json:"sent,omitempty"`

	// Members are the names of the control-plane machines that have existed.
	Members set `json:"members,omitempty"`
	// Founding is set from when kubeadm init is sent until it has succeeded; then Founded is, for good.
	Founding bool `json:"founding,omitempty"`
	Founded  bool `json:"founded,omitempty"`
	// Kubernetes is what is known of the cluster's inside.
	Kubernetes kubernetesState `json:"kubernetes,omitzero"`
}

type digests map[string]string

// set is stored as a sorted list.
type set map[string]bool

func (s set) addIf(belongs bool, item string) {
	if belongs {
		s[item] = true
	}
}

func (s set) MarshalJSON() ([]byte, error) { return json.Marshal(slices.Sorted(maps.Keys(s))) }

func (s *set) UnmarshalJSON(data []byte) error {
	var list []string
	err := json.Unmarshal(data, &list)
	*s = set{}
	for _, item := range list {
		(*s)[item] = true
	}
	return err
}

func newState() *kindState {
	return &kindState{
		Orphans:       map[string]orphanPhase{},
		Owned:         map[string]string{},
		Unfinished:    set{},
		Counts:        map[string]int{},
		Members:       set{},
		Written:       set{},
		RolloutWrites: map[string]rolloutWrite{},
		Applied:       digests{},
		Ahead:         digests{},
		Raised:        map[string]string{},
		Origins:       map[string]state.Origin{},
		Retried:       map[string]time.Time{},
	}
}

func decodeState(record *state.Record) (*kindState, error) {
	s := newState()
	if record.KindState == nil {
		return s, nil
	}
	if err := json.Unmarshal(record.KindState, s); err != nil {
		return nil, fmt.Errorf("the record of %s cannot be read: %w", record.Target, err)
	}
	s.Prefix = cmp.Or(s.Prefix, key(record.Target.Name))
	return s, nil
}

func (s *kindState) isAbout(cluster *spec.Cluster) bool {
	return s.Group == key(cluster.Group().String()) && s.Prefix == cluster.Prefix()
}

// loadState returns what is known of the declared cluster's resources, under whatever name they were declared.
// It starts afresh for a declaration that has come to stand for others.
func loadState(ctx context.Context, req kind.Request, cluster *spec.Cluster) (*kindState, error) {
	predecessors, err := req.Predecessors(ctx)
	if err != nil {
		return nil, err
	}
	latest := req.Latest(predecessors, func(record *state.Record) bool {
		s, err := decodeState(record)
		return err == nil && s.isAbout(cluster)
	})
	s, err := decodeState(latest)
	if err != nil {
		return nil, err
	}
	s.PausedAs = req.StillPaused(append(s.PausedAs, latest.Target))
	if s.isAbout(cluster) {
		return s, nil
	}
	fresh := newState()
	maps.Copy(fresh.Orphans, s.Orphans)
	if s.Group != "" {
		fresh.Orphans[orphanKey(s.Group, s.Prefix)] = orphanFound
	}
	return fresh, nil
}

func (s *kindState) encode() json.RawMessage { return jsonvalue.Encode(s) }

// clone returns a copy that shares nothing but what a plan replaces whole.
func (s *kindState) clone() *kindState {
	copied := *s
	copied.Unfinished = maps.Clone(s.Unfinished)
	copied.Orphans = maps.Clone(s.Orphans)
	copied.Owned = maps.Clone(s.Owned)
	copied.Built = maps.Clone(s.Built)
	copied.Counts = maps.Clone(s.Counts)
	copied.Refused = maps.Clone(s.Refused)
	copied.LeftOut = maps.Clone(s.LeftOut)
	copied.Written = maps.Clone(s.Written)
	copied.Marks = maps.Clone(s.Marks)
	copied.Applied = maps.Clone(s.Applied)
	copied.Ahead = maps.Clone(s.Ahead)
	copied.RolloutWrites = maps.Clone(s.RolloutWrites)
	copied.Based = maps.Clone(s.Based)
	copied.Raised = maps.Clone(s.Raised)
	copied.Origins = maps.Clone(s.Origins)
	copied.Retried = maps.Clone(s.Retried)
	copied.Members = maps.Clone(s.Members)
	return &copied
}

// withRefusals returns the state with further refusals.
func (s *kindState) withRefusals(refused, leftOut map[string]refusal) *kindState {
	next := s.clone()
	next.Refused = union(s.Refused, refused)
	next.LeftOut = union(s.LeftOut, leftOut)
	return next
}

func union(earlier, later map[string]refusal) map[string]refusal {
	both := map[string]refusal{}
	maps.Copy(both, earlier)
	maps.Copy(both, later)
	return both
}

// expireLeftOut lets a creation try its extensions again, after a while or once the declarations have changed.
func (s *kindState) expireLeftOut(digest string, now time.Time) {
	maps.DeleteFunc(s.LeftOut, func(_ string, r refusal) bool { return r.Of != digest || !now.Before(r.Until) })
}

// during returns the state as it must be if the process dies during the jobs.
func (s *kindState) during(jobs []job) *kindState {
	next := s.clone()
	for _, j := range jobs {
		next.Founding = next.Founding || j.founds
		if j.founds {
			next.Kubernetes = kubernetesState{Reporting: true}
		}
		if j.machine != "" {
			next.Sent = j.refusal.Of
		}
		maps.Copy(next.Raised, j.notes.raised)
		maps.Copy(next.Origins, j.notes.origins)
		desired := j.change.Desired
		next.noteRolloutWrite(j)
		if desired != nil && (j.change.Action == drift.Add || desired.Protected()) {
			next.Written[extensionOf(j.machine, desired.Name)] = true
		}
		for _, r := range j.create {
			if r.Role == template.MachineAddOn {
				next.Written[extensionOf(r.Pool.MachineName(r.Index), r.Extensions[0].Desired.Name)] = true
			}
			if tracked(r) {
				next.Unfinished[label(r)] = true
				delete(next.Built, label(r))
			}
		}
	}
	return next
}

// noteRolloutWrite keeps the mark of a rerun through its deletion, and drops it with the write that follows.
func (s *kindState) noteRolloutWrite(j job) {
	name := appliedName(j.machine, j.change.Desired)
	switch rerun := s.RolloutWrites[name].Rerun; {
	case rerun && j.change.Action == drift.Replace:
	case j.rolloutWrite != nil:
		s.RolloutWrites[name] = *j.rolloutWrite
	case rerun:
		delete(s.RolloutWrites, name)
	}
}
