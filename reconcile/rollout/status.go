package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
)

// Stage is how a rollout stands as a whole.
type Stage string

// The stages.
const (
	Progressing      Stage = "progressing"
	Soaking          Stage = "soaking"
	AwaitingApproval Stage = "awaiting-approval"
	Blocked          Stage = "blocked"
	Stopped          Stage = "stopped"
	RolledBack       Stage = "rolled-back"
	Done             Stage = "done"
)

// Status is one rollout, as people see it.
type Status struct {
	// Name is KIND/NAME.
	Name string `json:"name"`
	// Ownership is not on record: a command adds it from the current declarations.
	spec.Ownership
	Revision string `json:"revision"`
	// Previous is the revision that an undo goes back to, if there is one.
	Previous string `json:"previous"`
	Status   Stage  `json:"status"`
	// Reason says what it waits for, or why it has stopped, and Until when a soak ends.
	Reason string     `json:"reason,omitempty"`
	Code   drift.Code `json:"code,omitempty"`
	Until  time.Time  `json:"until,omitzero"`
	// Gate words what a promote would open, and Command is what a person can do next.
	Gate    string `json:"gate,omitempty"`
	Command string `json:"command,omitempty"`
	// Changes say from what to what, such as "edr 3.2 → 4.0".
	Changes  []string  `json:"changes,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	// Waves are those of the way back, once it is rolled back.
	Waves    []WaveStatus   `json:"waves"`
	Failures []Failure      `json:"failures,omitempty"`
	Actions  []state.Action `json:"actions,omitempty"`
	// Ended is set once nothing more will happen unless a person acts, gates aside.
	Ended bool `json:"-"`
	// UndidItself is set while it is rolled back by onFailure, of which nobody need know yet.
	UndidItself bool `json:"-"`
	// EditAborted is set while it has a stop that no new version of a secret ends.
	EditAborted bool `json:"-"`

	revision *Revision
	gate     Gate
	// undoing is the revision that takes this one back, once it has been counted.
	undoing        *Revision
	wayBackStopped bool
}

// Ref names the revision that a status is about.
func (s *Status) Ref() state.RevisionRef { return s.revision.Ref() }

// HasStopped reports whether the rollout is stopped, or its way back is.
func (s *Status) HasStopped() bool { return s.Status == Stopped || s.wayBackStopped }

// Digest is that of the revision's declaration.
func (s *Status) Digest() string { return s.revision.Digest }

// Edit is a digest of what it delivers, the versions of secrets aside.
func (s *Status) Edit() string { return s.revision.Edit }

// Secrets lists those that the revision delivers, at their versions.
func (s *Status) Secrets() (refs []spec.SecretRef) {
	if file := s.revision.File; file != nil {
		return slices.Collect(maps.Values(file.Secrets))
	}
	if set := s.revision.Set; set != nil {
		for _, extension := range set.Extensions {
			refs = append(refs, set.SecretsOf(extension)...)
		}
	}
	return refs
}

// WaveStatus is how far one wave has got.
type WaveStatus struct {
	Name    string `json:"name"`
	Targets int    `json:"targets"`
	Done    int    `json:"done"`
	Failed  int    `json:"failed"`
	// Updating are between their first write and their proof. Held are paused or held, and keep nobody waiting.
	Updating int `json:"updating"`
	Held     int `json:"held"`
	// Machines are those of all its targets, and MachinesDone those of the ones that are done.
	Machines     int `json:"machines"`
	MachinesDone int `json:"machinesDone"`
}

// Failure is a target on which a revision has failed.
type Failure struct {
	Target string    `json:"target"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// List says how the current revision of each declaration stands, and its rotations that are under way.
// It goes by the records alone.
func List(ctx context.Context, records *state.Records, now time.Time) ([]Status, error) {
	lineages, err := records.Lineages(ctx)
	if err != nil {
		return nil, err
	}
	all := []Status{}
	for _, lineage := range lineages {
		statuses, err := StatusOf(ctx, records, lineage, now)
		if err != nil {
			return nil, err
		}
		all = append(all, statuses...)
	}
	Sort(all)
	return all, nil
}

// Sort orders rollouts by name, and keeps each rotation after its declaration's revision.
func Sort(all []Status) {
	slices.SortStableFunc(all, func(a, b Status) int { return strings.Compare(a.Name, b.Name) })
}

// StatusOf is List for one declaration. Its current revision comes first.
func StatusOf(ctx context.Context, records *state.Records, lineage *state.Lineage, now time.Time) ([]Status, error) {
	r := &reader{Service: &Service{records: records, exact: true}, lineage: lineage, now: now}
	current := lineage.Current()
	if current == nil || lineage.Withdrawn {
		return nil, nil
	}
	status, err := r.current(ctx, current)
	if err != nil || status == nil {
		return nil, err
	}
	all := []Status{*status}
	for _, id := range lineage.Rotations {
		rotation, err := r.status(ctx, r.ref(id))
		if err != nil {
			return nil, err
		}
		if rotation != nil && rotation.Status != Done && len(rotation.Waves) > 0 {
			rotation.Changes = []string{"a secret that varies by target has a new version"}
			all = append(all, *rotation)
		}
	}
	return all, nil
}

// reader makes the statuses of one declaration.
type reader struct {
	*Service
	lineage *state.Lineage
	now     time.Time
}

func (r *reader) ref(id string) state.RevisionRef {
	return state.RevisionRef{Name: r.lineage.Name, ID: id}
}

func (r *reader) current(ctx context.Context, current *state.PastRevision) (*Status, error) {
	status, err := r.status(ctx, r.ref(current.ID))
	if err != nil || status == nil {
		return nil, err
	}
	rollbacks, err := r.records.Rollbacks(ctx)
	if err != nil {
		return nil, err
	}
	var back *Status
	if undone := r.ref(status.revision.Undoes); undone.ID != "" {
		back = status
		i := slices.IndexFunc(rollbacks.Rollbacks, func(r state.Rollback) bool { return r.Undone == undone.ID })
		if i >= 0 {
			undone.Name = rollbacks.Rollbacks[i].Name // it may have been renamed since
		}
		if status, err = r.status(ctx, undone); err != nil || status == nil {
			return back, err
		}
		status.Name = back.Name
	}
	if err := r.showAborted(ctx, status); err != nil {
		return nil, err
	}
	status.Since = current.Since
	status.Previous = previousIn(r.lineage, status.Revision, status.revision.Content)
	for _, rollback := range rollbacks.Rollbacks {
		sameEdit := rollback.Content == "" && rollback.Edit == status.revision.Edit && rollback.Name == r.lineage.Name
		if rollback.Undone == status.Revision || sameEdit {
			rollback.Name = r.lineage.Name
			status.markRolledBack(rollback, back)
		}
	}
	var previous *state.StoredSet
	var previousFile *state.StoredFile
	if status.Previous != "" {
		d, err := r.records.Description(ctx, state.RevisionRef{Name: status.revision.Name, ID: status.Previous})
		if err != nil {
			return nil, err
		}
		previous = d.Set
		previousFile = d.File
	}
	status.Changes = append(changes(previous, status.revision.Set), fileChanges(previousFile, status.revision.File)...)
	return status, nil
}

// showAborted is for a revision that has inherited an abort, as through a rotation.
// It has gone nowhere itself, but the aborted one may have, and that is what a person has to undo.
func (r *reader) showAborted(ctx context.Context, status *Status) error {
	if !status.EditAborted || len(status.Actions) > 0 {
		return nil
	}
	for _, past := range slices.Backward(r.lineage.Revisions) {
		earlier, err := r.status(ctx, r.ref(past.ID))
		if err != nil || earlier == nil || earlier.Edit() != status.Edit() {
			return err
		}
		if len(earlier.Actions) > 0 {
			status.Waves = earlier.Waves
			status.Actions = earlier.Actions
			return nil
		}
	}
	return nil
}

// markRolledBack takes the status of the way back, which is nil until that has been counted.
func (s *Status) markRolledBack(rollback state.Rollback, back *Status) {
	s.Status = RolledBack
	s.Code = drift.RolledBack
	s.UndidItself = IsAutomatic(rollback)
	s.Previous = rollback.To
	s.Reason = RollbackMessage(rollback)
	s.Command = command("retry", rollback.Name)
	s.Gate = ""
	s.Until = time.Time{}
	s.Finished = time.Time{}
	s.gate = Gate{}
	if back == nil {
		s.Waves = []WaveStatus{}
		s.Ended = false
		s.Reason += "; the next sweep or apply starts the rollback"
		return
	}
	s.undoing = back.revision
	s.wayBackStopped = back.Status == Stopped
	s.Waves = back.Waves
	s.Finished = back.Finished
	s.Ended = back.Ended
	s.Failures = append(s.Failures, back.Failures...)
	if back.Status != Done {
		s.Reason += "; the rollback is " + string(back.Status) + ": " + back.Reason
		s.Command = back.Command
		s.Gate = back.Gate
		s.Until = back.Until
		s.gate = back.gate
	}
}

// RollbackMessage says that a declaration is rolled back, by whom, and what ends that.
func RollbackMessage(rollback state.Rollback) string {
	by := phrase.Detailed("by "+rollback.By, rollback.Reason)
	return fmt.Sprintf("%s is rolled back since %s, %s; change what it declares, or try it again with %s",
		state.Title(rollback.Name), phrase.Time(rollback.At), by, command("retry", rollback.Name))
}

// status returns nil for a revision that has no description.
func (r *reader) status(ctx context.Context, ref state.RevisionRef) (*Status, error) {
	revision, err := r.stored(ctx, ref)
	if err != nil || revision == nil {
		return nil, err
	}
	revision.Earlier = func(reads *lazy.Reads, name string) (*Revision, error) {
		return r.earlier(ctx, reads, revision, name)
	}
	d, err := r.records.Description(ctx, ref)
	if err != nil {
		return nil, err
	}
	return lazy.Do(ctx, func(reads *lazy.Reads) (*Status, error) {
		v, err := r.snapshot(reads, revision)
		if err != nil {
			return nil, err
		}
		l, err := r.ledger(reads, revision, v.record)
		if err != nil {
			return nil, err
		}
		sum := sumUp(revision, v.record, l)
		status := &Status{
			Name:     v.title(),
			Revision: ref.ID,
			Finished: v.record.Finished,
			Actions:  d.Actions,
			revision: revision,
		}
		status.addMembers(v, sum)
		gate, err := r.nextGate(reads, v, sum)
		status.setStage(v, sum, gate)
		return status, err
	})
}

// earlier is Revision.Earlier by the records.
func (r *reader) earlier(ctx context.Context, reads *lazy.Reads, later *Revision, name string) (*Revision, error) {
	if kind, _, is := strings.Cut(later.Name, "/"); is {
		name = kind + "/" + name
	}
	lineage, err := r.Service.lineage(reads, name)
	if err != nil {
		return nil, err
	}
	if lineage.Current() == nil {
		return nil, ErrUnknownRevision
	}
	revision, err := r.stored(ctx, state.RevisionRef{Name: lineage.Name, ID: lineage.Current().ID})
	if err == nil && revision == nil {
		err = ErrUnknownRevision
	}
	return revision, err
}

func (s *Status) addMembers(v *snapshot, sum *sum) {
	waves := make([]WaveStatus, len(v.waves))
	for _, m := range sum.members {
		w := &waves[m.wave]
		w.Targets++
		w.Machines += m.Machines
		switch m.position {
		case done:
			w.Done++
			w.MachinesDone += m.Machines
		case failed:
			w.Failed++
		case inFlight:
			w.Updating++
		case leftOut:
			w.Held++
		}
		s.addFailure(m.failure)
	}
	s.addFailure(v.stop)
	s.Waves = []WaveStatus{}
	for i, w := range waves {
		w.Name = v.waves[i].Name
		if v.waves[i].declared || w.Targets > 0 {
			s.Waves = append(s.Waves, w)
		}
	}
}

func (s *Status) addFailure(stop *state.Stop) {
	if stop == nil || stop.By != "" {
		return
	}
	failure := Failure{
		Target: cmp.Or(stop.Where, stop.Target.Short()),
		Reason: state.SafeFailure(stop.Reason, stop.Vetted),
		At:     stop.At,
	}
	if !slices.ContainsFunc(s.Failures, func(f Failure) bool { return f.Target == failure.Target }) {
		s.Failures = append(s.Failures, failure)
	}
}

// nextGate returns the gate of the first wave that has a member waiting.
func (r *reader) nextGate(reads *lazy.Reads, v *snapshot, sum *sum) (Gate, error) {
	if len(sum.Uncounted) > 0 {
		return v.count(sum.Uncounted), nil
	}
	first := len(v.waves)
	for _, m := range sum.members {
		if m.position == waiting {
			first = min(first, m.wave)
		}
	}
	if first == len(v.waves) {
		return r.gateOfStragglers(v, sum), nil
	}
	if gate, err := r.askEarlier(reads, v, r.now); err != nil || !gate.Open {
		return gate, err
	}
	if gate := v.waveGate(first, r.now); !gate.Open || sum.Proved.IsZero() {
		return gate, nil
	}
	return v.canarySoak(r.now), nil
}

// gateOfStragglers is for members that gave up their turn and still want the revision. Nobody waits for
// them, but their wave may not have begun, and then a person must be able to open its gate.
func (r *reader) gateOfStragglers(v *snapshot, sum *sum) Gate {
	for _, m := range sum.members {
		if m.position != leftOut || m.Status == state.Aside {
			continue
		}
		if gate := v.waveGate(m.wave, r.now); gate.Name != "" {
			return gate
		}
	}
	return open
}

func (s *Status) setStage(v *snapshot, sum *sum, gate Gate) {
	updating, held, failures := 0, 0, 0
	for _, w := range s.Waves {
		updating += w.Updating
		held += w.Held
		failures += w.Failed
	}
	s.Status = Progressing
	switch {
	case v.stop != nil:
		gate = v.stopped()
		s.Status = Stopped
		s.EditAborted = v.stop.OfEdit
		s.Command = command("retry", v.revision.Name)
		s.Ended = true
	case gate.Code == drift.Soaking:
		s.Status = Soaking
	case gate.Code == drift.AwaitingApproval:
		s.Status = AwaitingApproval
	case gate.NeedsPerson, gate.Stopped:
		s.Status = Blocked
	case len(sum.Unread) > 0 && (!gate.Open || unfinished(&sum.Totals) == 0):
		gate = v.unread()
		s.Status = Blocked
	case !gate.Open:
	case updating > 0:
		gate.Reason = "verifying " + phrase.Count(updating, "target")
	case unfinished(&sum.Totals) > 0:
		gate.Reason = "waiting for " + phrase.Count(unfinished(&sum.Totals), "target") +
			" to start; holdfast status says what keeps each"
	case failures > v.revision.Policy.MaxFailures.Of(sum.Targets), failures > 0 && !hasProof(&sum.Totals):
		s.Status = Stopped
		s.Ended = true
		gate.Code = drift.RevisionStopped
		gate.Reason = "it has gone as far as it can, and has failed on " + phrase.Count(failures, "target")
	case held > 0:
		s.Status = Blocked
		gate.Code = drift.RolloutBlocked
		gate.Reason = "it has gone as far as it can, with " + phrase.Count(held, "target") +
			" paused, held or failing; holdfast status says why"
	case sum.Targets == 0 && !v.revision.Scope.OneTarget:
		s.Status = Blocked
		gate.Code = drift.RolloutBlocked
		gate.Reason = "it matches no target"
	default:
		s.Status = Done
		s.Ended = true
	}
	s.gate = gate
	s.Code = gate.Code
	s.Reason = gate.Reason
	s.Until = gate.Until
	s.Gate = gate.Label
	if gate.Name != "" {
		s.Command = v.promote()
	}
}
