package planner

import (
	"context"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout/batch"
)

// mostMembers bounds a batch of members, each a call of its own within one lease.
const mostMembers = 20

// grants says who is given the prerequisites of a step.
type grants struct {
	// members is empty if it is the target itself. holders are those that have been read, which are all before a write.
	members []string
	holders []holder
}

// nextStep returns the step for the first prerequisite among the candidates, or nil. Identities
// go in one write: after one user-assigned identity alone, the next would change the default.
func (p *prerequisites) nextStep(candidates []drift.Change) *step {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(c drift.Change) bool { return c.Prerequisite == nil })
	if len(candidates) == 0 {
		return nil
	}
	// Members go before the model of a Flexible scale set.
	first := candidates[max(0, slices.IndexFunc(candidates, func(c drift.Change) bool { return len(c.Instances) > 0 }))]
	members := first.Instances[:min(len(first.Instances), p.memberBatch(first))]
	next := &step{grants: &grants{members: members}}
	var words []string
	for _, change := range candidates {
		if change.Key() == first.Key() || p.goesWith(change, first, members) {
			next.changes = append(next.changes, change)
			words = append(words, change.Describe())
		}
	}
	next.what = strings.Join(words, ", ")
	if len(members) > 0 {
		next.what += " on " + batch.Instances(members)
	}
	first.Instances = members
	next.grants.holders = p.holdersOf(first)
	return next
}

// goesWith minds that Azure does not say which identity it has refused, so those go one by one.
func (p *prerequisites) goesWith(change, first drift.Change, members []string) bool {
	if !isIdentity(change) || !isIdentity(first) || p.setbackOf(change) != nil || p.setbackOf(first) != nil {
		return false
	}
	if len(members) == 0 {
		return len(change.Instances) == 0
	}
	return slices.ContainsFunc(members, func(member string) bool { return slices.Contains(change.Instances, member) })
}

// memberBatch is how many members take a prerequisite at once: one, while none has it.
func (p *prerequisites) memberBatch(change drift.Change) int {
	if len(change.Instances) >= len(p.instances) {
		return 1
	}
	return min(max(1, len(p.instances)*p.desired.BatchPercent/100), mostMembers)
}

// holdersOf returns those that a change is for, as far as this plan has read them.
func (p *prerequisites) holdersOf(change drift.Change) []holder {
	if len(change.Instances) == 0 {
		if p.set.Flexible && p.checkOf(change).Checked.IsZero() {
			return nil
		}
		return []holder{p.ownHolder()}
	}
	if p.instances == nil {
		return nil
	}
	members, _ := p.holders() // they have been read
	return slices.DeleteFunc(members, func(h holder) bool { return !slices.Contains(change.Instances, h.member) })
}

func (w writer) idOf(h holder) fleet.ID {
	if h.member == "" {
		return w.set.ID
	}
	return w.set.ID.Member(h.member)
}

// grantCalls builds one call for each holder.
func (w writer) grantCalls() (calls []kind.Call) {
	first := w.step.changes[0].Prerequisite
	for _, h := range w.step.grants.holders {
		identity := h.identity
		for _, change := range w.step.changes {
			identity = withIdentity(identity, *change.Prerequisite)
		}
		calls = append(calls, func(ctx context.Context) (azure.Receipt, error) {
			if first.IsIdentity() {
				return w.compute.SetIdentity(ctx, w.idOf(h), h.etag, identity)
			}
			return w.compute.Associate(ctx, w.idOf(h), first.ID)
		})
	}
	return calls
}

// readBackGrants is readBack for prerequisites. One that does not show yet is no proof that
// the write did nothing: Azure keeps identities and associations apart from the machine.
func (w writer) readBackGrants(ctx context.Context, record *state.Record, calls int) {
	given := w.step.grants.holders[:calls]
	has, err := w.readGranted(ctx, w.idOf(given[0]))
	for i, change := range w.step.changes {
		if err != nil || !has(*change.Prerequisite) {
			record.Intent.Unread = true
			continue
		}
		// While other members lack it, its being missing is nobody's undoing.
		record.Intent.Steps[i].Stored = !slices.ContainsFunc(change.Instances, func(member string) bool {
			return !slices.ContainsFunc(given, func(h holder) bool { return h.member == member })
		})
	}
}

func (w writer) readGranted(ctx context.Context, id fleet.ID) (has func(drift.Prerequisite) bool, err error) {
	if isIdentity(w.step.changes[0]) {
		after, err := w.compute.Resource(ctx, id)
		return func(prerequisite drift.Prerequisite) bool { return hasIdentity(after.Identity, prerequisite) }, err
	}
	rules, err := w.compute.CollectionRules(ctx, id)
	return func(prerequisite drift.Prerequisite) bool { return fleet.HasName(rules, prerequisite.ID) }, err
}
