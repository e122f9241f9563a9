package simulation

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
)

// spread is how far the agent's present revision has gone, as Azure shows it.
type spread struct {
	// fresh is not set for a revision that has been declared before, and may have had its turn.
	fresh bool
	// taken are the scale sets that Holdfast has given it to; excused, those that have been held, or empty, since.
	taken, excused map[string]bool
	// worked are the scale sets in which it has been seen to run.
	worked map[string]bool
	// upgraded gives, by scale set, the machines that Holdfast has put it on.
	upgraded       map[string][]string
	stoppedUpgrade bool
	// began is when the first ring was given it, and opened are the words for the gates that a person has opened for it.
	began  time.Time
	opened []string
}

func (e *extensions) newSpread(fresh bool) spread {
	s := spread{fresh: fresh, taken: map[string]bool{}, excused: map[string]bool{}, worked: map[string]bool{}, upgraded: map[string][]string{}}
	for _, id := range e.sets {
		record := e.record(id)
		s.excused[id] = givesWay(record.Status, record.Reason)
	}
	return s
}

func (s spread) clone() spread {
	s.taken, s.excused, s.worked = maps.Clone(s.taken), maps.Clone(s.excused), maps.Clone(s.worked)
	return s
}

// givesWay reports whether a scale set that stands so keeps nobody waiting. A pause of the whole fleet keeps the order.
func givesWay(status drift.Status, reason string) bool {
	return status.Worse(drift.Pending) && (!strings.Contains(reason, "resume --all") || strings.Contains(reason, drift.ReasonSeparator)) ||
		strings.Contains(reason, "ExtensionSet/base")
}

func (e *extensions) recorded(record summary) {
	i := slices.IndexFunc(e.sets, func(id string) bool { return strings.EqualFold(id, record.Target.String()) })
	if i < 0 {
		return
	}
	id := e.sets[i]
	e.observe(id)
	if givesWay(record.Status, record.Reason) {
		delete(e.share.counted, id)
	}
	if givesWay(record.Status, record.Reason) || e.spread.taken[id] && record.Status.AsDeclared() && record.Lease == nil {
		e.spread.excused[id] = true
	}
}

func (e *extensions) observe(id string) {
	set := e.snapshot(id)
	e.spread.stoppedUpgrade = e.spread.stoppedUpgrade || stopped(set)
	_, hasStranger := set.Extension(stranger.Name) // a sweep sees that hold, whatever the record says
	if _, paused := set.Tags[pauseTag]; paused || e.inline && hasStranger || !slices.ContainsFunc(set.Instances, func(i arm.Instance) bool { return i.Running }) {
		e.spread.excused[id] = true
		delete(e.share.counted, id)
	}
	works := func(i arm.Instance) bool {
		x, _ := i.Extension("agent")
		return e.current(x.Extension) && x.State == arm.Succeeded
	}
	// A handler that has seen this gives up the place first, and may then fail to save its record.
	underWay := func(i arm.Instance) bool { return i.Running && !works(i) }
	if e.spread.taken[id] && set.State != "Updating" && !slices.ContainsFunc(set.Instances, underWay) {
		e.spread.excused[id] = true
	}
	for _, i := range set.Instances {
		if works(i) {
			e.spread.worked[id] = true
		}
		_, hasLogin := i.Extension(login.Name)
		_, hasRetired := i.Extension(retired.Name)
		e.baseWorked = e.baseWorked || i.Running && hasLogin && !hasRetired
	}
}

// machinesOf returns the machines that a write is for: none if it is to the model.
func (e *extensions) machinesOf(r *request) []string {
	if r.method == http.MethodPost {
		var body struct{ InstanceIDs []string }
		e.must(json.Unmarshal([]byte(r.body), &body))
		return body.InstanceIDs
	}
	if strings.Contains(r.path, "/virtualMachines/") {
		return []string{path.Base(path.Dir(path.Dir(r.path)))}
	}
	return nil
}

// judgeBatch goes by what the handler could know: the scale set as it stood at its reads.
func (e *extensions) judgeBatch(r *request, machines []string) {
	model, set := r.by.saw[r.set], r.by.sawMachines[r.set]
	if r.by.batches[r.set] += len(machines); r.by.batches[r.set] > max(1, len(set.Instances)*e.batchPercent/100) {
		e.violated(batches, "%d of %d machines of %s at once", r.by.batches[r.set], len(set.Instances), set.Name)
	}
	for _, id := range machines {
		i, exists := set.Instance(id)
		switch now, _ := e.snapshot(r.set).Instance(id); {
		case !exists && id == "*":
			e.violated(batches, "all of %s is upgraded", set.Name)
		case !exists:
		case !i.Running && !now.Running && r.by.steady(r.set, id), i.Protected && r.by.steady(r.set, id):
			e.violated(undeclared, "instance %s of %s is stopped or protected", id, set.Name)
		case r.method == http.MethodPost && i.Machine != model.Machine && model.Machine == set.Machine:
			e.violated(undeclared, "the upgrade of instance %s of %s delivers %+v", id, set.Name, model.Machine)
		}
	}
}

// steady reports whether a machine was the same when the model was read as when the last page of instances was.
func (i *invocation) steady(set, id string) bool {
	first, _ := i.saw[set].Instance(id)
	last, _ := i.sawMachines[set].Instance(id)
	return first.Running == last.Running && first.Protected == last.Protected
}

// judgeWave sees a write that has been stored. If it spreads the present revision, those before it must have had their turn.
func (e *extensions) judgeWave(r *request, before, now arm.Snapshot, machines []string) {
	had, _ := before.Extension("agent")
	has, _ := now.Extension("agent")
	s := &e.spread
	if !e.current(has) || !s.fresh || e.forced {
		return
	}
	if machines != nil && (r.method == http.MethodPost || strings.HasSuffix(r.path, "/agent") && strings.Contains(r.body, e.token)) {
		e.judgeFailing(r, before, machines)
	}
	if e.current(had) || s.taken[r.set] {
		return
	}
	s.taken[r.set] = true
	delete(s.excused, r.set)
	if r.set == e.sets[0] {
		s.began = time.Now()
	}
	for _, id := range e.sets {
		e.observe(id)
	}
	e.judgeGates(r, s)
	if versionOf(had) != e.version {
		e.judgeShare(r)
	}
	e.judgeTurn(r, s.clone())
	for _, id := range e.sets {
		if record := e.record(id); id != r.set && e.version < 0 && s.taken[id] && len(s.upgraded[id]) > 0 && record.Rollout != nil &&
			strings.Contains(record.Rollout.Failure, "agent failed") && !r.by.troubled && !e.tolerates && !e.resumed {
			e.violated(waves, "%s is given a revision that has failed on %s", now.Name, record.Target.Name)
		}
	}
}

// judgeTurn goes by how the revision stood at a write. A handler gives up a held scale set's place before it
// saves the hold, and may die or freeze in between, so those at work are heard out first.
func (e *extensions) judgeTurn(r *request, s spread) {
	others := slices.DeleteFunc(slices.Clone(e.running), func(i *invocation) bool { return i == r.by })
	e.after(others, func() {
		inTrial := 0
		for _, id := range e.sets {
			s.excused[id] = s.excused[id] || slices.ContainsFunc(others, func(i *invocation) bool { return i.held[strings.ToLower(id)] })
			if s.taken[id] && !s.excused[id] {
				inTrial++
			}
		}
		switch name := path.Base(r.set); {
		case len(s.worked) == 0 && inTrial > 1:
			e.violated(waves, "%s is given a revision that is on trial elsewhere, and has worked nowhere", name)
		case !e.declaresWaves() && len(s.worked) == 1 && inTrial > 1+(len(e.sets)+3)/4:
			e.violated(waves, "%d of %d scale sets are given a revision that has worked on one", inTrial, len(e.sets))
		case inTrial > e.most(len(e.sets)):
			e.violated(caps, "%d of %d scale sets are in flight", inTrial, len(e.sets))
		}
	})
}

// judgeFailing checks that an agent which fails is put on no second machine while the first is there to show it.
func (e *extensions) judgeFailing(r *request, before arm.Snapshot, machines []string) {
	if model, _ := r.by.saw[r.set].Extension("agent"); e.version > 0 || e.resumed || !e.current(model) {
		return
	}
	for _, id := range e.spread.upgraded[r.set] {
		i, _ := before.Instance(id)
		if x, _ := i.Extension("agent"); i.Running && e.current(x.Extension) && !slices.Contains(machines, id) {
			e.violated(batches, "%q of %s get an agent that has not worked on %s", machines, before.Name, id)
		}
	}
	if len(machines) > 1 {
		e.violated(batches, "%q of %s get an agent that has worked on no machine", machines, before.Name)
	}
	e.spread.upgraded[r.set] = append(e.spread.upgraded[r.set], machines...)
}
