package simulation

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"holdfast/internal/emulator/arm"
)

const pauseTag = "holdfast-pause"

var (
	login    = arm.Extension{Name: "login", Publisher: "Contoso", AutoUpgradeMinorVersion: true}
	retired  = arm.Extension{Name: "retired", Publisher: "Contoso"}
	stranger = arm.Extension{Name: "stranger", Publisher: "Fabrikam", Protected: `{"key":"` + canary + `-theirs"}`}
)

// extensions is two ExtensionSets over a few scale sets of every sort. The agent has a secret, and is edited.
type extensions struct {
	*world
	sets []string
	// version is the agent's setting. One below zero fails on every machine.
	version, edits, lastGood int
	token                    string
	batchPercent             int
	inline                   bool
	policy
	people
	// fruitless counts, by scale set, the upgrades that failed, and the other operations that failed and stored nothing.
	fruitless map[string]int
	spread    spread
	share     share
}

func newExtensions(w *world) *extensions {
	e := &extensions{
		world: w, version: 1, edits: 1, lastGood: 1, fruitless: map[string]int{},
		batchPercent: pick(w, 10, 20, 50), inline: w.chance(0.15), policy: newPolicy(w),
	}
	e.share.counted = map[string]bool{}
	e.rotate()
	if w.chance(0.2) {
		w.options.Subscriptions = append(w.options.Subscriptions, otherSubscription)
	}
	count := pick(w, 1, 2, 2, 3, 4)
	for range count {
		set := e.anyScaleSet()
		if count == 1 && w.brisk {
			set, e.batchPercent = arm.ScaleSet{Capacity: 12}, 10
		}
		set.Extensions = append(some(w, retired), login)
		e.add(set)
	}
	w.cloud.AddRule(arm.Rule{
		Extension: "agent", When: func(run arm.Run) bool { return versionOf(run.Extension) < 0 }, Outcome: arm.Outcome{Fail: true, EchoProtected: true},
	})
	return e
}

func (e *extensions) anyScaleSet() arm.ScaleSet {
	return pick(e.world,
		arm.ScaleSet{Capacity: 2}, arm.ScaleSet{Capacity: pick(e.world, 3, 5), Probe: true}, arm.ScaleSet{},
		arm.ScaleSet{Capacity: 2, Policy: arm.Automatic}, arm.ScaleSet{Capacity: 2, Policy: arm.Rolling, Probe: true},
		arm.ScaleSet{Capacity: 3, Flexible: true},
	)
}

// add makes a scale set. Only the first is in the first ring.
func (e *extensions) add(set arm.ScaleSet) {
	set.Name = fmt.Sprint("set", len(e.sets))
	set.Subscription = pick(e.world, e.options.Subscriptions...)
	set.Tags = map[string]string{"agent": "yes", "ring": fmt.Sprint(min(len(e.sets), 1))}
	if !e.inline || e.chance(0.3) {
		set.Extensions = append(set.Extensions, stranger)
	}
	id, err := e.cloud.AddScaleSet(set)
	e.must(err)
	e.note("%+v", set)
	e.sets = append(e.sets, id)
}

func versionOf(e arm.Extension) int {
	var settings struct{ V int }
	_ = json.Unmarshal([]byte(e.Settings), &settings) // anything else is version 0
	return settings.V
}

func (e *extensions) declarations() string {
	write := ""
	if e.inline {
		write = "write: inline"
	}
	return fmt.Sprintf(`---
apiVersion: holdfast/v1
kind: ExtensionSet
name: base
match: {tags: {agent: "yes"}}
rollout: {batchPercent: %[1]d}
extensions:
  - {name: login, publisher: Contoso, version: "1.0"}
  - {name: retired, state: absent}
---
apiVersion: holdfast/v1
kind: ExtensionSet
name: agent
match: {tags: {agent: "yes"}}
secrets: {token: VAULT/token}
rollout: {batchPercent: %[1]d%[2]s}
%[3]s
extensions:
  - {name: agent, publisher: Contoso, version: "1.0", settings: {v: %[4]d}, protectedSettings: {command: "run ${secret:token}"}}
`, e.batchPercent, e.terms(), write, e.version)
}

func (e *extensions) rotate() {
	e.token = e.newSecret("token", "")
	e.spread = e.newSpread(true)
}

func (e *extensions) edit(version int) {
	if version == e.version {
		return
	}
	e.note("the agent is declared at %d", version)
	if e.version > 0 {
		e.lastGood = e.version
	}
	e.spread = e.newSpread(max(version, -version) > e.edits)
	e.share = share{}
	if e.spread.fresh {
		e.share.counted = map[string]bool{}
	}
	e.version, e.edits = version, max(version, -version, e.edits)
	e.declare()
}

// current reports whether an extension is the agent as it is declared now.
func (e *extensions) current(x arm.Extension) bool {
	return x.Name == "agent" && versionOf(x) == e.version && x.Protected == `{"command":"run `+e.token+`"}`
}

func (e *extensions) disturb() {
	id := pick(e.world, e.sets...)
	name, set, rival := pick(e.world, "agent", "agent", "login"), e.snapshot(id), e.rival
	instance := "none"
	if len(set.Instances) > 0 {
		instance = pick(e.world, set.Instances...).ID
	}
	does := func(what string, err error) { e.tries(what+" on "+set.Name, err) }
	switch e.random.IntN(25) {
	case 0, 1:
		does("drops "+name, rival.DropExtensions(id, name))
	case 2:
		does("deletes "+name, rival.DeleteExtension(id, name))
	case 3:
		e.overwritten = append(e.overwritten, id)
		does("overwrites the agent", rival.PutExtension(id, arm.Extension{Name: "agent", Publisher: "Contoso", Settings: `{"v":0}`, Protected: `{"command":"theirs"}`}))
	case 4:
		does("scales", rival.Scale(id, e.random.IntN(5)))
	case 5:
		for i := range 5 {
			e.in(time.Duration(i)*4*time.Minute, func() { does("fights over "+name, rival.DropExtensions(id, name)) })
		}
	case 6:
		does("stops "+instance, rival.Stop(id, instance))
	case 7:
		if !strings.HasPrefix(instance, set.Name) { // a Flexible member does not show it
			does("protects "+instance, e.cloud.Protect(id, instance, true))
		}
	case 8:
		does("changes the size", rival.SetSize(id, "Standard_D8s_v5"))
	case 9:
		does("sets the pause tag", rival.MergeTags(id, map[string]string{pauseTag: "yes"}))
	case 10, 17:
		// Only the daily check finds this, if it comes late and its event is lost.
		deletes := func() {
			err := rival.DeleteVMExtension(id, instance, name)
			if does("deletes "+name+" from "+instance, err); err == nil && e.chance(0.7) {
				e.cloud.LoseEvents(1)
				e.lostEvents = true
			}
		}
		if e.chance(0.3) {
			e.atRest = append(e.atRest, deletes)
		} else {
			e.in(e.upTo(15*time.Minute), deletes)
		}
	case 11:
		e.free(id)
	case 12, 13:
		e.rotate()
	case 14, 15:
		e.edit(-e.edits - 1)
	case 16:
		e.edit(e.lastGood)
	case 20, 21, 22, 23:
		e.in(e.upTo(6*time.Minute), e.intervene)
	case 24:
		if len(e.sets) < 5 {
			e.add(e.anyScaleSet())
		}
	default:
		e.edit(e.edits + 1)
	}
	if e.chance(0.4) {
		e.sweep()
	}
}

// free starts, unprotects and unpauses a scale set.
func (e *extensions) free(id string) {
	set := e.snapshot(id)
	if _, paused := set.Tags[pauseTag]; paused {
		delete(set.Tags, pauseTag)
		e.tries("removes the pause tag from "+set.Name, e.rival.SetTags(id, set.Tags))
	}
	for _, i := range set.Instances {
		if e.must(e.cloud.Protect(id, i.ID, false)); !i.Running {
			e.tries("starts "+i.ID+" of "+set.Name, e.rival.Start(id, i.ID))
		}
	}
}

func (e *extensions) mend() {
	if e.version < 0 || e.isRolledBack() {
		e.edit(e.edits + 1)
		return
	}
	defer e.seeThrough()
	for _, id := range e.sets {
		e.free(id)
		e.rest(time.Hour)
		set := e.snapshot(id)
		if _, has := set.Extension(stranger.Name); has && e.inline {
			e.tries("deletes the stranger", e.rival.DeleteExtension(id, stranger.Name))
			e.rest(time.Hour)
		}
		needsHand := func(i arm.Instance) bool { return i.Machine != set.Machine || e.mayBeStaged(set, i) }
		if e.inline || stopped(set) || set.Policy != arm.Manual || slices.ContainsFunc(set.Instances, needsHand) {
			e.tries("upgrades "+set.Name+" by hand", e.rival.Upgrade(id))
		}
	}
}

// mayBeStaged reports whether somebody's write, since undone, may have outdated a machine that carries another's secret.
func (e *extensions) mayBeStaged(set arm.Snapshot, i arm.Instance) bool {
	_, hasStranger := set.Extension(stranger.Name)
	return hasStranger && !i.LatestModel && slices.Contains(e.overwritten, set.ID)
}

func stopped(set arm.Snapshot) bool {
	return set.RollingUpgrade == "Faulted" || set.RollingUpgrade == "Cancelled"
}

// wrong says how a list of extensions differs from the declarations, or returns "".
func (e *extensions) wrong(list []arm.Extension) string {
	named := func(name string) func(arm.Extension) bool {
		return func(x arm.Extension) bool { return x.Name == name }
	}
	if !slices.ContainsFunc(list, e.current) || !slices.ContainsFunc(list, named(login.Name)) || slices.ContainsFunc(list, named(retired.Name)) {
		return fmt.Sprintf("has %+v", list)
	}
	return ""
}

func (e *extensions) verify() (held []string) {
	gaveUp := slices.ContainsFunc(e.sets, func(id string) bool { return e.fruitless[id] >= 3 })
	anyStopped := slices.ContainsFunc(e.sets, func(id string) bool { return e.spread.stoppedUpgrade || stopped(e.snapshot(id)) })
	for _, id := range e.sets {
		set := e.snapshot(id)
		_, paused := set.Tags[pauseTag]
		_, hasStranger := set.Extension(stranger.Name)
		known := truths{
			"paused by the tag": paused, "replaces the whole list": e.inline && hasStranger,
			"is stopped": e.version < 0 || gaveUp || e.stoppedByHand, "rolling upgrade ended": anyStopped, "ended Failed": e.fruitless[id] >= 3,
		}
		e.addGates(known, gaveUp)
		e.verifyFallback(set, paused || e.inline && hasStranger || stopped(set) || gaveUp)
		wrong := e.wrong(set.Extensions)
		for _, i := range set.Instances {
			var list []arm.Extension
			for _, x := range i.Extensions {
				if list = append(list, x.Extension); x.State != arm.Succeeded && i.Running {
					wrong, known[x.Name+" failed on instance "+i.ID] = x.Name+" is "+x.State+" on "+i.ID, true
				}
			}
			differs := e.wrong(list)
			if differs != "" {
				wrong = "instance " + i.ID + " " + differs
			}
			known["not reached by Azure's own upgrade"] = known["not reached by Azure's own upgrade"] || set.Policy != arm.Manual && !i.LatestModel
			_, carriesStranger := i.Extension(stranger.Name)
			// After an undo, or a repair during a stop, it is what is declared that has to go.
			inModel, _ := set.Extension("agent")
			onMachine, _ := i.Extension("agent")
			// No read shows whose secret an outdated machine has, once somebody has overwritten the model's.
			inDoubt := onMachine.Settings != inModel.Settings || slices.Contains(e.overwritten, id)
			behind := differs != "" || e.isRolledBack() || !i.LatestModel && inDoubt
			known["behind the scale set's model for no visible cause"] = known["behind the scale set's model for no visible cause"] || e.mayBeStaged(set, i)
			known["stopped, and will catch up"] = known["stopped, and will catch up"] || !i.Running && behind
			known["protected from scale set actions"] = known["protected from scale set actions"] || i.Protected && behind
			known["an upgrade would also change"] = known["an upgrade would also change"] ||
				i.Machine != set.Machine || carriesStranger != hasStranger || e.wrong(set.Extensions) != "" ||
				e.isRolledBack() && onMachine.Settings != inModel.Settings
		}
		if !e.wantTrue(id, wrong, known) {
			held = append(held, id)
		}
	}
	return held
}

func (e *extensions) judge(r *request) (after func()) {
	if !slices.Contains(e.sets, r.set) || path.Base(path.Dir(r.path)) == "runCommands" {
		return nil
	}
	before, saw := e.snapshot(r.set), r.by.saw[r.set]
	if _, paused := saw.Tags[pauseTag]; paused {
		e.violated(handsOff, "%s %s in spite of the pause tag", r.method, r.path)
	}
	if saw.State == "Updating" && !e.forced {
		e.violated(alone, "%s %s although the scale set was busy", r.method, r.path)
	}
	machines := e.machinesOf(r)
	e.judgeBatch(r, machines)
	return func() {
		now := e.snapshot(r.set)
		theirs, _ := before.Extension(stranger.Name)
		left, _ := now.Extension(stranger.Name)
		if now.Machine != before.Machine || len(now.Instances) != len(before.Instances) || fmt.Sprint(now.Tags, left) != fmt.Sprint(before.Tags, theirs) {
			e.violated(undeclared, "%s %s made\n%+v of\n%+v", r.method, r.path, now, before)
		}
		if ours, has := now.Extension("agent"); has && ours.Protected == "" {
			e.violated(secretKept, "%s %s left the agent without its protected settings", r.method, r.path)
		}
		if r.status >= http.StatusBadRequest {
			return
		}
		if r.fault.Effect == arm.FailWithoutStoring || r.fault.Effect == arm.StoreThenFail && machines != nil {
			e.fruitless[r.set]++
		}
		if r.fault.Effect != arm.FailWithoutStoring {
			e.judgeWave(r, before, now, machines)
		}
	}
}
