// Package batch decides which machines of one target take a change next: one
// first, then batches, each verified before the next. It is pure, and is told the time.
package batch

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
)

// memberLimit bounds a batch of Flexible members, each a call of its own within one lease.
const memberLimit = 20

// Input is all that is known of a scale set and its machines.
type Input struct {
	Set       *fleet.Resource
	Desired   drift.Desired
	Met       map[*drift.DesiredExtension]*fleet.Extension // from the model's plan
	Memo      func(key string) drift.Memo
	Instances []fleet.Instance
	Upgrade   fleet.RollingUpgrade
	Rollout   *state.Rollout // nil if none is under way
	// Canary is set while a new revision is being tried here.
	Canary bool
	// Force accepts the faults that have stopped the rollout.
	Force bool
	Now   time.Time
	// Withheld reports whether a change must not be brought to a machine for now.
	Withheld func(gap drift.Change, instance string) bool
	// Unexplained are the instances that are outdated for no cause that could be seen.
	Unexplained []string
	// Clean takes the known secrets out of an extension's output.
	Clean func(string) string
}

// Condition is something that keeps the machines from being as declared.
type Condition struct {
	Status drift.Status
	Code   drift.Code
	Reason string
	// quotable is the key of the failed extension, if a stop that tells of this fault may quote its output.
	quotable string
}

// Write is a call for one machine: an upgrade, or for a Flexible member one change.
type Write struct {
	Instance string
	Change   drift.Change
}

// Token names the write in a batch's record.
func (w Write) Token() string { return strings.TrimSpace(w.Instance + " " + w.Change.Fingerprint) }

// Outcome is how the machines stand, and the next step.
type Outcome struct {
	Conditions []Condition
	Notices    []string
	Changes    []drift.Change
	// Writes is the next step, and Batch the record to keep if it is taken.
	Writes []Write
	Batch  *state.Batch
	// Rollout is the record to keep otherwise.
	Rollout *state.Rollout
	// Waiting is set when the machines should be looked at again soon.
	Waiting bool
	// Behind is set when a stopped machine is to catch up once it starts.
	Behind bool
	// Working counts the running machines that are verified with all that the model gives them.
	Working int
	// AsDeclared are those of them that differ in nothing that is audited, held or withheld either.
	AsDeclared []string
	// Withheld are the changes that machines lack and must wait for. A Uniform instance's are among Changes too.
	Withheld []drift.Change
	// Missing are the extensions that members lack, and that are held.
	Missing []drift.Change
	// Untried are the keys of the extensions that no working member of a Flexible scale set has as declared.
	Untried []string
	// Failed are the keys of the declared extensions that have failed on a machine.
	Failed []string
	// Works are the keys of those that a running machine has as declared, and works with.
	Works []string
	// Staged is set if an upgrade is held because it could deliver a change that cannot be read.
	Staged bool
}

type planner struct {
	Input
	rollout  *state.Rollout
	waited   map[string]time.Time // as of the last look
	machines []*machine
	out      Outcome
}

// Plan checks a scale set's machines, and picks the next to bring up to date:
// one first, then batches, each verified before the next.
func Plan(in Input) Outcome {
	if in.Set.Flexible && in.Rollout.Stopped() != nil {
		return planBesideStop(in)
	}
	out := plan(in)
	if in.Set.Flexible && out.Rollout.Failure != "" {
		out.Waiting = othersLacking(out) // they go on at the next look, when the stop is on record
	}
	return out
}

func plan(in Input) Outcome {
	p := &planner{Input: in}
	p.resume()
	for i := range in.Instances {
		if !in.Instances[i].State.Is(fleet.Deleting) {
			p.machines = append(p.machines, p.inspect(&in.Instances[i]))
		}
	}
	p.out.Changes = p.changes(func(m *machine) []drift.Change { return slices.Concat(m.gaps, m.reported) })
	p.out.Withheld = p.changes(func(m *machine) []drift.Change { return m.withheld })
	p.out.Missing = p.changes(func(m *machine) []drift.Change { return m.missing })
	p.out.Notices = append(p.out.Notices, p.undeclaredFailures()...)
	p.out.Untried = p.untried()
	p.out.Works = p.works()
	p.followWithheld()
	if p.Force {
		p.excuse()
	}
	p.reportFaults()
	p.reportHolds()
	ready := p.reportObstacles()
	p.verifyBatch()
	p.verifyHealth()
	p.verifyAgents()
	p.countWorking()
	p.chooseStep(ready)
	return p.out
}

// resume copies the rollout so far, unless it was after something else.
func (p *planner) resume() {
	var digests []string
	for _, desired := range p.Desired.Extensions {
		digests = append(digests, desired.Digest)
	}
	goal := jsonvalue.Digest(digests)
	p.rollout = &state.Rollout{Started: p.Now}
	if old := p.Rollout; old != nil && old.Goal == goal {
		*p.rollout = *old
		p.rollout.Failure = state.SafeFailure(old.Failure, old.Vetted)
		p.rollout.Verified = slices.Clone(old.Verified)
		p.rollout.Excused = slices.Clone(old.Excused)
	} else if old != nil {
		p.rollout.Written = old.Written
		p.rollout.Delivering = old.Delivering
		p.rollout.Refresh = old.Refresh
		p.rollout.Whole = old.Whole
	}
	p.rollout.Goal = goal
	p.waited = p.rollout.Waiting
	p.rollout.Waiting = nil
}

func (p *planner) untried() (keys []string) {
	if !p.Set.Flexible {
		return nil
	}
	for _, desired := range p.Desired.Extensions {
		worksOn := func(m *machine) bool {
			_, met := m.met[desired]
			return met && m.working()
		}
		if !slices.ContainsFunc(p.machines, worksOn) {
			keys = append(keys, desired.Key())
		}
	}
	return keys
}

func (p *planner) works() (keys []string) {
	for _, desired := range p.Desired.Extensions {
		_, inModel := p.Met[desired]
		worksOn := func(m *machine) bool { return m.worksWith(desired) }
		if (inModel || !p.Set.HasProfile) && !desired.Shadow && slices.ContainsFunc(p.machines, worksOn) {
			keys = append(keys, desired.Key())
		}
	}
	return keys
}

// followWithheld starts again with one machine when a change that members waited for may go on.
func (p *planner) followWithheld() {
	if !p.Set.Flexible {
		return
	}
	var keys []string
	for _, change := range p.out.Withheld {
		keys = append(keys, change.Key())
	}
	if slices.ContainsFunc(p.rollout.Withheld, func(key string) bool { return !slices.Contains(keys, key) }) {
		p.rollout.Verified = nil
	}
	p.rollout.Withheld = keys
}

// upgradedByHoldfast reports whether Holdfast, and not Azure, brings the machines up to date.
func (p *planner) upgradedByHoldfast() bool {
	return p.Set.Flexible || p.Set.Policy == fleet.Manual
}

func (p *planner) find(status drift.Status, code drift.Code, format string, args ...any) {
	p.add(Condition{Status: status, Code: code, Reason: fmt.Sprintf(format, args...)})
}

func (p *planner) add(condition Condition) {
	if !slices.Contains(p.out.Conditions, condition) {
		p.out.Conditions = append(p.out.Conditions, condition)
	}
}

func (p *planner) excused(m *machine) bool { return slices.Contains(p.rollout.Excused, m.ID) }

// fail stops the rollout, unless it is stopped already or the machine is excused. m may be nil.
// extension is the key of the extension that failed, if the failure is one extension's.
func (p *planner) fail(m *machine, extension, reason string) {
	stops := p.rollout.Failure == "" && (m == nil || !p.excused(m))
	if !stops {
		return
	}
	p.rollout.Failure = reason
	p.rollout.FailedExtension = extension
	p.rollout.Vetted = true
	p.rollout.Whole = nil // somebody may now fix it by hand, with secrets of their own
}

// excuse lets a stopped rollout go on past the machines that stopped it.
func (p *planner) excuse() {
	for _, m := range p.machines {
		tried := p.rollout.Failure != "" && (p.inBatch(m) || m.Health == fleet.Unhealthy || len(m.unfinished) > 0)
		if (tried || len(m.failed) > 0) && !p.excused(m) {
			p.rollout.Excused = append(p.rollout.Excused, m.ID)
		}
	}
	if p.rollout.Failure != "" {
		p.rollout.Failure = ""
		p.rollout.Batch = nil
		p.waited = nil
	}
}

func (p *planner) inBatch(m *machine) bool {
	return p.rollout.Batch != nil && slices.Contains(p.rollout.Batch.Instances, m.ID)
}

// reportHolds gives each reason once, with all the members that it is about.
func (p *planner) reportHolds() {
	members := map[obstacle][]string{}
	for _, m := range p.machines {
		for _, hold := range m.holds {
			held := obstacle{drift.Held, hold.Code, hold.Reason}
			members[held] = append(members[held], m.ID)
		}
	}
	for _, held := range sortedObstacles(members) {
		p.find(held.status, held.code, "on %s, %s", Instances(members[held]), held.message)
	}
}

// Instances names a list of instances, briefly.
func Instances(ids []string) string { return phrase.Named("instance", ids, 8) }
