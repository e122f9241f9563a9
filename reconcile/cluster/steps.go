package cluster

import (
	"context"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

const (
	// mostJobs keeps a step's calls within its lease, and its polls few.
	mostJobs = 10
	// jobSeparator stands between the jobs in a step's description.
	jobSeparator = ", "
)

// job is one write: a part's deployment, or a change to a machine's extension.
type job struct {
	what        string
	fingerprint string
	fixes       []string
	touches     fleet.ID
	// sets are the ExtensionSets that ask for it.
	sets []string
	// reserve marks a job that is done only in place of others that the guards stop.
	reserve bool
	// refusal is what to record if Azure refuses it, but for the reason.
	refusal refusal
	// notes are what it takes to undo it.
	notes undoNotes

	part   part
	create []*template.Resource
	founds bool

	machine string
	change  drift.Change
	// places and rolloutWrite are set if the change brings in new revisions.
	places       []rollout.Place
	rolloutWrite *rolloutWrite
}

// writer turns jobs into calls.
type writer struct {
	kind.Clients
	secrets *secrets.Tracker
	cluster *spec.Cluster
}

// steps offers the jobs together, and then each alone, for when one of them is paused or contested.
func (w writer) steps(jobs []job, state *kindState) (steps []kind.Step) {
	unfinished := func(r *template.Resource) bool { return state.Unfinished[label(r)] }
	// What has been tried before goes last, so that it cannot keep the rest from their turn.
	var untried, retried, reserve []job
	for _, j := range jobs {
		switch {
		case j.reserve:
			reserve = append(reserve, j)
		case slices.ContainsFunc(j.create, unfinished):
			retried = append(retried, j)
		default:
			untried = append(untried, j)
		}
	}
	ordered := slices.Concat(untried, retried)
	if len(ordered) > 1 {
		steps = append(steps, w.step(ordered[:min(len(ordered), mostJobs)], state))
	}
	for _, j := range slices.Concat(ordered, reserve) {
		steps = append(steps, w.step([]job{j}, state))
	}
	return steps
}

func (w writer) step(jobs []job, state *kindState) kind.Step {
	step := kind.Step{State: state.during(jobs).encode(), Touches: slices.Clone(state.PausedAs)}
	var whats, fingerprints []string
	for _, j := range jobs {
		whats = append(whats, j.what)
		fingerprints = append(fingerprints, j.fingerprint)
		step.Fixes = append(step.Fixes, j.fixes...)
		step.Touches = append(step.Touches, j.touches)
		step.Sets = append(step.Sets, j.sets...)
		for _, place := range j.places {
			if !slices.Contains(step.Places, place) {
				step.Places = append(step.Places, place)
			}
		}
	}
	slices.Sort(step.Sets)
	step.Sets = slices.Compact(step.Sets)
	step.What = strings.Join(whats, jobSeparator)
	slices.Sort(fingerprints)
	step.Fingerprint = jsonvalue.Digest(fingerprints)

	r := relay{writer: w}
	step.Prepare = func(ctx context.Context) ([]kind.Call, error) {
		if err := r.prepareAll(ctx, jobs); err != nil {
			return nil, err
		}
		return slices.Repeat([]kind.Call{r.next}, len(jobs)), nil
	}
	step.Refused = func(_ context.Context, last kind.Refusal) *kind.Response {
		if len(r.refusals)+len(r.leftOut) == 0 || last.Err.Kind == azure.Throttled {
			return nil
		}
		return last.SetAside(state.withRefusals(r.refusals, r.leftOut).encode())
	}
	return step
}
