package simulation

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"holdfast/internal/emulator/arm"
)

// machines is one ExtensionSet over virtual machines and Arc machines, which stop, fall silent and block extensions.
type machines struct {
	*world
	ids []string
	// paired are the machines of one availability set.
	paired []string
	// version is the agent's setting. One below zero fails on every machine.
	version, edits int
	token          string
	// given are the machines that have been sent the present version.
	given []string
	// closedSince says since when each machine can take no write.
	closedSince map[string]time.Time
	// troubled is set once an operation has been made to fail, or a machine has been cut off, which may stop a revision.
	troubled bool
}

func newMachines(w *world) *machines {
	m := &machines{world: w, version: 1, edits: 1, closedSince: map[string]time.Time{}}
	m.token = w.newSecret("token", "")
	for i := range pick(w, 1, 2, 3, 4) {
		m.add(fmt.Sprint("box", i))
	}
	w.cloud.AddRule(arm.Rule{
		Extension: "agent",
		When:      func(run arm.Run) bool { return versionOf(run.Extension) < 0 },
		Outcome:   arm.Outcome{Fail: true, EchoProtected: true},
	})
	return m
}

func (m *machines) add(name string) {
	vm := arm.VM{Name: name, Extensions: []arm.Extension{stranger}, AvailabilitySet: pick(m.world, "", "pair")}
	var id string
	var err error
	if m.chance(0.4) {
		id, err = m.cloud.AddArcMachine(arm.ArcMachine{Name: name, Extensions: vm.Extensions})
	} else {
		id, err = m.cloud.AddVM(vm)
	}
	m.must(err)
	m.note("there is %s", id)
	m.ids = append(m.ids, id)
	if id == vm.ID() && vm.AvailabilitySet != "" {
		m.paired = append(m.paired, id)
	}
}

func (m *machines) declarations() string {
	return fmt.Sprintf(`---
apiVersion: holdfast/v1
kind: ExtensionSet
name: machines
match: {types: [vm, arc]}
secrets: {token: VAULT/token}
rollout: {maxConcurrent: 100%%}
extensions:
  - {name: agent, publisher: Contoso, version: "1.0", settings: {v: %d}, protectedSettings: {command: "run ${secret:token}"}}
`, m.version)
}

func (m *machines) machine(id string) arm.MachineSnapshot {
	machine, _ := m.cloud.MachineSnapshot(id) // none is ever deleted
	return machine
}

func (m *machines) edit(sign int) {
	m.edits++
	m.version = sign * m.edits
	m.given = nil
	m.note("the agent is declared at %d", m.version)
	m.declare()
}

func (m *machines) disturb() {
	id := pick(m.world, m.ids...)
	isArc := m.machine(id).ArcStatus != ""
	does := func(what string, err error) { m.tries(what+" on "+m.machine(id).ID, err) }
	switch m.random.IntN(12) {
	case 0, 1, 2:
		does("deletes the agent", m.rival.DeleteExtension(id, "agent"))
	case 3:
		does("overwrites the agent", m.rival.PutExtension(id, arm.Extension{Name: "agent", Publisher: "Contoso", Settings: `{"v":0}`, Protected: `{"command":"theirs"}`}))
	case 4:
		if !isArc {
			does("stops", m.rival.Stop(id, ""))
		}
	case 5:
		m.cutOff(id, true)
		m.in(m.upTo(15*time.Minute), func() { m.cutOff(id, false) })
	case 6:
		m.token = m.newSecret("token", "")
		m.given = nil // A new secret is a new revision, which has a first wave of its own.
	case 7, 8:
		m.edit(-1)
	default:
		m.edit(1)
	}
	if m.chance(0.4) {
		m.sweep()
	}
}

// cutOff silences a virtual machine's agent, or disconnects an Arc machine.
func (m *machines) cutOff(id string, off bool) {
	m.note("%s is cut off: %v", id, off)
	m.troubled = true
	if _, already := m.closedSince[id]; off && !already {
		m.closedSince[id] = time.Now()
	} else if !off {
		delete(m.closedSince, id)
	}
	switch {
	case m.machine(id).ArcStatus == "":
		m.must(m.cloud.SilenceAgent(id, off))
	case off:
		m.must(m.cloud.SetArcStatus(id, arm.Disconnected))
	default:
		m.must(m.cloud.SetArcStatus(id, arm.Connected))
	}
}

func (m *machines) recorded(summary) {}

func (m *machines) judge(r *request) (after func()) {
	i := slices.IndexFunc(m.ids, func(id string) bool { return strings.HasPrefix(strings.ToLower(r.path), strings.ToLower(id)+"/") })
	if i < 0 {
		return nil
	}
	id := m.ids[i]
	if !strings.HasSuffix(r.path, "/extensions/agent") {
		m.violated(undeclared, "%s %s", r.method, r.path)
	}
	// A handler may freeze for three leases between its read and its write.
	if since, closed := m.closedSince[id]; closed && time.Since(since) > 5*lease {
		m.violated(undeclared, "%s is written to in vain, %s after it was cut off", id, time.Since(since))
	}
	return func() {
		agent, has := m.machine(id).Extension("agent")
		if has && agent.Protected == "" {
			m.violated(secretKept, "%s %s left the agent without its protected settings", r.method, r.path)
		}
		m.troubled = m.troubled || r.fault.Effect != 0
		if r.status < http.StatusBadRequest && m.current(agent.Extension) && !slices.Contains(m.given, id) {
			m.judgeTurn(id)
		}
	}
}

// current reports whether an agent is of the present revision. A repair may have its version, and an earlier secret.
func (m *machines) current(agent arm.Extension) bool {
	return versionOf(agent) == m.version && agent.Protected == `{"command":"run `+m.token+`"}`
}

// judgeTurn sees a machine's first write of the present revision.
func (m *machines) judgeTurn(id string) {
	for _, other := range m.given {
		machine := m.machine(other)
		agent, _ := machine.Extension("agent")
		if m.forced || m.troubled || !machine.Running || versionOf(agent.Extension) != m.version || m.misdated {
			continue
		}
		if m.version < 0 && agent.Runs > 0 && agent.State == arm.Failed && m.record(other).Status == "failed" {
			m.violated(waves, "%s is given a version that has failed on %s", id, other)
		}
		together := slices.Contains(m.paired, id) && slices.Contains(m.paired, other)
		if together && len(m.record(other).Places) > 0 && m.record(other).Places["machines"] == m.record(id).Places["machines"] && agent.State != arm.Succeeded && agent.State != arm.Failed {
			m.violated(caps, "%s and %s, of one availability set, take a revision together", id, other)
		}
	}
	m.given = append(m.given, id)
}

func (m *machines) verify() (held []string) {
	for _, id := range m.ids {
		machine := m.machine(id)
		agent, _ := machine.Extension("agent")
		wrong := ""
		if !m.current(agent.Extension) || machine.Running && agent.State != arm.Succeeded {
			wrong = fmt.Sprintf("it has %+v", agent)
		}
		if theirs, _ := machine.Extension(stranger.Name); theirs.Protected != stranger.Protected {
			m.violated(undeclared, "%s has %+v", id, theirs)
		}
		if !m.wantTrue(id, wrong, truths{
			"the machine is stopped":       !machine.Running,
			"agent failed on the machine":  agent.State == arm.Failed,
			"stopped: agent failed":        m.version < 0 && slices.Contains(m.given, id), // though it has been deleted since
			"agent is still Deleting":      agent.State == arm.Deleting,
			"is stopped, because":          m.version < 0 || m.troubled,
			"has not answered":             m.troubled,
			"ended Failed":                 m.troubled,
			"the same difference is still": m.mayMissUndoing(),
		}) {
			held = append(held, id)
		}
	}
	return held
}

// mend starts what is stopped, and declares a version that works.
func (m *machines) mend() {
	for _, id := range m.ids {
		if !m.machine(id).Running {
			m.tries("starts "+id, m.rival.Start(id, ""))
		}
	}
	m.edit(1)
}
