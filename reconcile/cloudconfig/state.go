package cloudconfig

import (
	"encoding/json"
	"errors"
	"maps"
	"time"

	"holdfast/internal/fleet"
)

const stateFormat = 1

// kindState is what is kept between passes. Revisions are named by declarations
// and by the versions of secrets, so nothing here is derived from a secret's value.
type kindState struct {
	Format int `json:"format"`
	// Formerly are the names that the state has been taken over from, the latest last.
	// PausedAs are those that a pause still has.
	Formerly []fleet.ID `json:"formerly,omitempty"`
	PausedAs []fleet.ID `json:"pausedAs,omitempty"`
	// Current is the revision that was declared at the last pass, first seen at Since.
	Current string    `json:"current,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// Undoes is the ID of the rollout that Current takes back, if it does.
	Undoes string `json:"undoes,omitempty"`
	// Finished is when Current had gone as far as it could.
	Finished time.Time `json:"finished,omitzero"`
	// Working is set while it is on its way there, and not held.
	Working bool `json:"working,omitempty"`
	// NewStop is a stop of Current that has yet to be seen in the record of its rollout.
	NewStop *newStop `json:"halt,omitempty"`
	// AnytimeUntil is when force stops overriding the maintenance windows.
	AnytimeUntil time.Time `json:"anytime,omitzero"`
	// Retried is the last retry by a person that has been followed.
	Retried  time.Time `json:"retried,omitzero"`
	Fallback *fallback `json:"fallback,omitempty"`
	// Revisions are those that something holds, or would be given again.
	Revisions map[string]*revision `json:"revisions,omitempty"`
	// Pools are by the key of the scale set's id.
	Pools map[string]*poolState `json:"pools,omitempty"`
	// Orphans gives, by the same key, the secrets' versions that each had when it stopped matching.
	Orphans map[string]string `json:"strays,omitempty"`
	// Left are the keys of those that stopped matching by a change of their own,
	// and Selectors a digest of what they had matched.
	Left      []string     `json:"left,omitempty"`
	Selectors string       `json:"selectors,omitempty"`
	Secret    *secretState `json:"secret,omitempty"`
	// OrphanSecrets gives, by name, the secrets' versions that each Kubernetes Secret had when it was last declared.
	OrphanSecrets map[string]string `json:"orphanSecrets,omitempty"`
	Steps         int               `json:"steps,omitempty"`
}

// newStop stops the current revision everywhere.
type newStop struct {
	// Pool is the member that failed. Without it, the declaration as a whole did.
	Pool   fleet.ID  `json:"pool,omitzero"`
	Where  string    `json:"where"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

type poolState struct {
	// Admitted is set once the current revision has been sent to one of its nodes.
	Admitted bool `json:"admitted,omitempty"`
	// LastApplied is the pool's last revision, which its nodes are given without waiting for a wave.
	LastApplied string `json:"pinned,omitempty"`
	// VerifiedAt is when running nodes were verified with LastApplied; zero if none ran.
	VerifiedAt time.Time `json:"provenAt,omitzero"`
	// Failed is set once the current revision has failed here, and maxFailures lets it go on elsewhere.
	Failed *poolFailure `json:"failed,omitempty"`
	// Nodes are by lower-case name.
	Nodes map[string]*nodeState `json:"nodes,omitempty"`
	// Machines is set for a Cluster's single machines, while there are any.
	Machines *machinesState `json:"machines,omitempty"`
}

// machinesState is what finds a pool's single machines once they are no longer declared.
type machinesState struct {
	Pool         string `json:"pool"`
	ResourceName string `json:"resourceName"`
	// Span is one more than the highest number among them.
	Span int `json:"span"`
}

type nodeState struct {
	// Identity is a digest of what tells this machine and its disk from an earlier one.
	Identity string `json:"life"`
	// Revision is the last that it was verified with, and Damage why that no longer holds.
	Revision string `json:"revision,omitempty"`
	Damage   string `json:"damage,omitempty"`
	// Whole is set if its last delivery left nothing in the file but what is declared.
	Whole bool `json:"whole,omitempty"`
	// Seen is the last delivery that has been accounted for.
	Seen string `json:"seen,omitempty"`
	// Unread is set while its run command has yet to be read.
	Unread bool `json:"unread,omitempty"`
	// Fresh is set from when it is added, reimaged or stopped until its file is right.
	Fresh bool `json:"fresh,omitempty"`
	// Check is set while its file is due to be compared, and Unchecked says why that last failed.
	Check     bool   `json:"check,omitempty"`
	Unchecked string `json:"unchecked,omitempty"`
	// CheckPermission is the action that Azure denied, if that is why it is Unchecked.
	CheckPermission string `json:"checkPermission,omitempty"`

	Sent    *sent    `json:"sent,omitempty"`
	Failure *failure `json:"failure,omitempty"`
	// Lost counts the run commands in a row that Azure never showed.
	Lost int `json:"lost,omitempty"`
	// Overridden is set once force has overridden its failure, which then stops nothing else.
	Overridden bool `json:"excused,omitempty"`
	// Watched is set if it was healthy before its delivery, and so must stay healthy.
	Watched        bool      `json:"watched,omitempty"`
	UnhealthySince time.Time `json:"illSince,omitzero"`
	BusySince      time.Time `json:"busySince,omitzero"`
	// Incidents counts the times that it came to lack the file through no other writer's doing.
	Incidents int `json:"mishaps,omitempty"`
}

// sent is a run command whose answer is awaited.
type sent struct {
	Run      string    `json:"run"`
	Revision string    `json:"revision"`
	Check    bool      `json:"check,omitempty"`
	At       time.Time `json:"at"`
	// Unsure is set if a step may never have reached Azure, as when its handler died.
	Unsure bool `json:"unsure,omitempty"`
	// Unstarted is set once Azure has failed to run it. A node that is being scaled in is gone from the next list.
	Unstarted bool `json:"unstarted,omitempty"`
}

type failure struct {
	Revision string    `json:"revision"`
	Reason   string    `json:"reason"`
	At       time.Time `json:"at"`
	Attempts int       `json:"tries"`
	// Refused is set if Azure did not take the run command. That harms no node, so there is no last attempt.
	Refused bool `json:"refused,omitempty"`
	// Permission is the action that Azure denied, if it did.
	Permission string `json:"permission,omitempty"`
}

func (n *nodeState) holds(revision string) bool { return n.Revision == revision && n.Damage == "" }

func (n *nodeState) awaitsDelivery() bool { return n.Sent != nil && !n.Sent.Check }

func (n *nodeState) awaitsCheck() bool { return n.Sent != nil && n.Sent.Check }

// unhealthy reports whether the node has lost its health since its delivery.
func (n *nodeState) unhealthy() bool { return !n.UnhealthySince.IsZero() }

func (n *nodeState) stopWatching() {
	n.Watched = false
	n.UnhealthySince = time.Time{}
}

// requestCheck has the node's file compared, if it may have been given one.
func (n *nodeState) requestCheck() {
	n.Check = n.Revision != "" || n.Unread || n.Sent != nil
	n.setUnchecked("", "")
}

func (n *nodeState) setUnchecked(reason, permission string) {
	n.Unchecked = reason
	n.CheckPermission = permission
}

// markDamaged notes that what a node holds is in doubt, through no other writer's doing.
func (n *nodeState) markDamaged(why string) {
	n.Damage = why
	n.Incidents++
}

type secretState struct {
	// Place is a digest of where the Secret is.
	Place string `json:"place"`
	Name  string `json:"name,omitempty"`
	// Revision is what it held at the last pass; LastApplied is the last whose readers came back.
	Revision    string   `json:"revision,omitempty"`
	LastApplied string   `json:"pinned,omitempty"`
	Restart     *restart `json:"restart,omitempty"`
	// Shared is set if it had settings that were not declared, when it last had any.
	Shared bool `json:"shared,omitempty"`
	// Warnings are about the controller's flags, from the last thorough pass.
	Warnings       []string  `json:"warnings,omitempty"`
	UnreachedSince time.Time `json:"unreachedSince,omitzero"`
}

// restart is owed from before the Secret is written, so that no crash loses it.
type restart struct {
	Token    string   `json:"token"`
	Revision string   `json:"revision"`
	Left     []string `json:"left"`
	// Active is the workload that is replacing its pods. It last made progress, to Updated of them, at Since.
	Active  string    `json:"inHand,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Updated int       `json:"updated,omitempty"`
	// Ignored workloads are not waited for: they were unhealthy before, or a person said so.
	Ignored []string `json:"excused,omitempty"`
}

var errStateUnreadable = errors.New(
	"the record of this CloudConfig is damaged, or from a newer release; upgrade Holdfast, or delete the record")

// loadState returns a state that shares nothing with any other.
func loadState(stored json.RawMessage) (*kindState, error) {
	s := &kindState{Format: stateFormat}
	if len(stored) > 0 {
		err := json.Unmarshal(stored, s)
		if err != nil || s.Format != stateFormat {
			return nil, errStateUnreadable
		}
	}
	if s.Revisions == nil {
		s.Revisions = map[string]*revision{}
	}
	if s.Pools == nil {
		s.Pools = map[string]*poolState{}
	}
	return s, nil
}

// setCurrent makes a revision the current one.
func (s *kindState) setCurrent(r *revision, undoes string, now time.Time) {
	if r.supersedes(s.Revisions[r.ID]) {
		s.rename(r.ID, supersededID(r.ID))
	}
	s.Revisions[r.ID] = r
	if s.Current == r.ID && s.Undoes == undoes {
		return
	}
	if undoes != "" && s.Fallback != nil {
		s.Fallback.Revision = r.ID
	}
	s.Current = r.ID
	s.Undoes = undoes
	s.Since = now
	s.Finished = time.Time{}
	s.AnytimeUntil = time.Time{}
	s.NewStop = nil
	for _, pool := range s.Pools {
		pool.Admitted = false
		pool.Failed = nil
		for _, n := range pool.Nodes {
			n.Failure = nil
			n.Overridden = false
			n.stopWatching()
		}
	}
}

// rename gives a revision another ID, wherever it is held.
func (s *kindState) rename(from, to string) {
	s.Revisions[to] = s.Revisions[from]
	ids := []*string{&s.Current, &s.Revisions[to].ID}
	if s.Fallback != nil {
		ids = append(ids, &s.Fallback.Revision)
	}
	if secret := s.Secret; secret != nil {
		ids = append(ids, &secret.Revision, &secret.LastApplied)
		if secret.Restart != nil {
			ids = append(ids, &secret.Restart.Revision)
		}
	}
	for _, pool := range s.Pools {
		ids = append(ids, &pool.LastApplied)
		for _, n := range pool.Nodes {
			ids = append(ids, &n.Revision)
			if n.Sent != nil {
				ids = append(ids, &n.Sent.Revision)
			}
		}
	}
	for _, id := range ids {
		if *id == from {
			*id = to
		}
	}
}

// pruneRevisions drops the revisions that nothing holds.
func (s *kindState) pruneRevisions() {
	held := map[string]bool{s.Current: true}
	if s.Fallback != nil {
		held[s.Fallback.Revision] = true
	}
	if secret := s.Secret; secret != nil {
		held[secret.Revision] = true
		held[secret.LastApplied] = true
	}
	for _, pool := range s.Pools {
		held[pool.LastApplied] = true
		for _, n := range pool.Nodes {
			held[n.Revision] = true
			if n.Sent != nil {
				held[n.Sent.Revision] = true
			}
		}
	}
	maps.DeleteFunc(s.Revisions, func(id string, _ *revision) bool { return !held[id] })
}
