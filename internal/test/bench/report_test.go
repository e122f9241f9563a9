//go:build bench && unix

package bench

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/emulator"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/state/store"
)

const dayInstances = 100_000

// BenchmarkReport runs "holdfast report" on a day of 100,000 instances with five extensions each.
func BenchmarkReport(b *testing.B) {
	for _, sets := range []int{400, 10_000} {
		b.Run(fmt.Sprint(sets, "-sets"), func(b *testing.B) {
			f := newFixture(b, emulator.Options{})
			writeDay(b, evidence.New(store.NewFolder(f.settings["HOLDFAST_STATE"])), sets)
			b.Run("html", func(b *testing.B) { f.measureReport(b, sets, "HTML", "<details", sets) })
			b.Run("csv", func(b *testing.B) {
				f.measureReport(b, sets, "CSV", ",Contoso.Agents/agent", dayInstances*len(extensions()))
			})
		})
	}
}

// writeDay checks each scale set once. In every tenth an extension has failed
// on every seventh machine, and a second check finds it mended.
func writeDay(b *testing.B, log *evidence.Log, sets int) {
	at := time.Date(2026, 3, 12, 1, 0, 0, 0, time.UTC)
	roster := evidence.Inventory{Subscription: arm.DefaultSubscription, Listed: at}
	var declared []evidence.Declared
	for _, e := range extensions() {
		declared = append(declared, evidence.Declared{Name: e.Name, Publisher: e.Publisher, Type: e.Name, Set: "agents", Revision: "7d1c04be92a3"})
	}
	var writers errgroup.Group
	writers.SetLimit(16)
	for s := range sets {
		set := &fleet.Resource{ID: fleet.ID{Subscription: roster.Subscription, Group: fmt.Sprint("rg-", s/100), Name: fmt.Sprint("set-", s)}}
		roster.Matched = append(roster.Matched, set.ID)
		check := func(everySeventh fleet.ProvisioningState, at time.Time) {
			writers.Go(func() error {
				return log.AddSnapshot(b.Context(), evidence.Observe(set, machines(dayInstances/sets, declared, everySeventh), declared, at))
			})
		}
		if s%10 == 0 {
			check(fleet.Failed, at)
		}
		check(fleet.Succeeded, at.Add(time.Hour))
	}
	must(b, writers.Wait())
	must(b, log.AddInventory(b.Context(), roster))
}

// machines run three versions between them.
func machines(n int, declared []evidence.Declared, everySeventh fleet.ProvisioningState) []fleet.Instance {
	instances := make([]fleet.Instance, n)
	for i := range instances {
		m := fleet.Instance{ID: fmt.Sprint(i), Power: fleet.Running, State: fleet.Succeeded, Reports: map[string]fleet.Report{}}
		for _, d := range declared {
			m.Extensions = append(m.Extensions, fleet.Extension{Name: d.Name, ExtensionType: d.ExtensionType()})
			m.Reports[d.Name] = fleet.Report{State: fleet.Succeeded, Version: fmt.Sprint("1.2.", i%3)}
		}
		if i%7 == 0 {
			m.Reports[declared[0].Name] = fleet.Report{State: everySeventh, Version: "1.2.0"}
		}
		instances[i] = m
	}
	return instances
}

// measureReport checks that the report is whole by counting a mark in it.
func (f *fixture) measureReport(b *testing.B, sets int, format, mark string, marks int) {
	used := typical(runs, func() usage {
		// The answer is no, for the extensions that had failed.
		used, output := measure(b, f.command(b, "report", "--at", "2026-03-12", "--output", strings.ToLower(format)), 2)
		want(b, mark, bytes.Count(output, []byte(mark)), marks)
		return used
	})
	commandTable.add(b, fmt.Sprintf("`report` as %s, %s scale sets", format, count(sets)), used.String(),
		goal("5 s, 256 MiB", used.Wall < 5*time.Second && used.PeakBytes < 256<<20))
}
