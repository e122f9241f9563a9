package evidence

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"holdfast/internal/fleet"
	"holdfast/internal/state/store"
)

const (
	east = "11111111-2222-3333-4444-555555555555"
	west = "99999999-2222-3333-4444-555555555555"

	day Day = "2026-03-12"
)

var (
	midnight = time.Date(2026, 3, 12, 0, 0, 0, 0, time.UTC)
	agent    = Declared{Name: "agent", Publisher: "Contoso", Type: "AgentLinux", Set: "base", Revision: "r1"}
)

func at(hour int) time.Time { return midnight.Add(time.Duration(hour) * time.Hour) }

func set(name string) fleet.ID { return fleet.ID{Subscription: east, Group: "rg", Name: name} }

// vm is a running machine on which the agent says this of itself: "" for nothing, and "absent" if it is not there.
func vm(id string, says fleet.ProvisioningState) fleet.Instance {
	instance := fleet.Instance{ID: id, Power: fleet.Running, State: fleet.Succeeded}
	if says != "absent" {
		instance.Extensions = []fleet.Extension{{Name: "Agent", ExtensionType: agent.ExtensionType()}}
	}
	if says != "absent" && says != "" {
		instance.Reports = map[string]fleet.Report{"agent": {State: says, Version: "1.2.3", Message: "token=canary"}}
	}
	return instance
}

// counting counts the calls that cost money.
type counting struct {
	store.Store
	puts, lists atomic.Int64
}

func (c *counting) Put(ctx context.Context, key string, data []byte, expect store.Version) (store.Version, error) {
	if c.puts.Add(1); expect != "" {
		return "", fmt.Errorf("%s is written twice", key)
	}
	return c.Store.Put(ctx, key, data, expect)
}

func (c *counting) List(ctx context.Context, prefix string) ([]string, error) {
	c.lists.Add(1)
	return c.Store.List(ctx, prefix)
}

type world struct {
	*Log
	t     *testing.T
	dir   string
	calls *counting
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, dir: t.TempDir()}
	w.calls = &counting{Store: store.NewFolder(w.dir)}
	w.Log = New(w.calls)
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) sweep(hour int, matched ...string) {
	w.t.Helper()
	inventory := Inventory{Subscription: east, Listed: at(hour)}
	for _, name := range matched {
		inventory.Matched = append(inventory.Matched, set(name))
	}
	w.must(w.AddInventory(w.t.Context(), inventory))
}

func (w *world) check(hour int, name string, instances ...fleet.Instance) {
	w.t.Helper()
	w.must(w.AddSnapshot(w.t.Context(), Observe(&fleet.Resource{ID: set(name)}, instances, []Declared{agent}, at(hour))))
}

func (w *world) keys(prefix string) []string {
	w.t.Helper()
	keys, err := w.calls.Store.List(w.t.Context(), prefix)
	w.must(err)
	return keys
}

// expect audits the day, and compares the answer, each gap and each finding.
func (w *world) expect(q Question, answer Answer, want ...string) *Audit {
	w.t.Helper()
	q.Day = day
	audit, err := w.Audit(w.t.Context(), q, at(100))
	w.must(err)
	got := []string{string(audit.Answer)}
	for _, gap := range audit.Gaps {
		if gap.Code == "" {
			w.t.Errorf("the gap %q has no code", gap.Reason)
		}
		reason := gap.Reason
		if strings.HasPrefix(reason, root) {
			_, reason, _ = strings.Cut(reason, " ")
		}
		got = append(got, fmt.Sprintf("gap %.2s/%s: %s", gap.Target.Subscription, gap.Target.Name, reason))
	}
	for _, s := range audit.Sets {
		for _, f := range s.Findings {
			line := fmt.Sprintf("%s %v %s: %s at %d", s.Target.Name, f.Instances, f.Verdict, f.Status, f.Checked.Hour())
			if f.Relapses > 0 {
				line += fmt.Sprint(", relapses: ", f.Relapses)
			}
			if !f.Fixed.IsZero() {
				line += fmt.Sprint(", mended at ", f.Fixed.Hour())
			}
			got = append(got, line)
		}
	}
	if diff := cmp.Diff(append([]string{string(answer)}, want...), got); diff != "" {
		w.t.Error(diff)
	}
	return audit
}
