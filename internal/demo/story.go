package demo

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
)

// restHorizon tells the short waits within a repair from a back-off of minutes.
const restHorizon = 20 * time.Second

// story is the demo in progress, with the moves that its chapters are made of.
type story struct {
	*sandbox
	page
	journal journal
	began   time.Time
	// token is the latest value of the agent's secret.
	token string
}

func (s *story) rival() arm.Actor { return s.ARM.As(identity.Rival) }

func (s *story) declare(name, text string) error {
	return writeFile(filepath.Join(s.settings["HOLDFAST_DECLARATIONS"], name+".yaml"), []byte(text))
}

func (s *story) snapshot(name string) arm.Snapshot {
	set, _ := s.ARM.Snapshot(idOf(name)) // one that has gone fails verify
	set.Name = name
	return set
}

// await lets the local Azure come to rest, then prints and returns what has happened.
func (s *story) await(ctx context.Context) ([]entry, error) {
	err := errors.Join(s.Settle(ctx, restHorizon), s.host.WaitIdle(ctx))
	return s.recount(), err
}

func (s *story) recount() []entry {
	entries := s.journal.take()
	for _, e := range entries {
		s.fact(e.label, e.text)
	}
	return entries
}

// awaitOperations waits for Resource Manager alone, whatever is in the queue.
func (s *story) awaitOperations(ctx context.Context) error {
	for !s.ARM.Idle() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// run shows a command with each scale set's id cut short, runs it, and returns its output.
func (s *story) run(ctx context.Context, args ...string) (string, error) {
	shown := slices.Clone(args)
	for i, arg := range args {
		if name := shortName(arg); name != arg {
			shown[i] = "/subscriptions/.../" + name
		}
	}
	s.quote("$ holdfast " + strings.Join(shown, " "))
	return s.command(ctx, args...)
}

func (s *story) resync(ctx context.Context, args ...string) error {
	if _, err := s.run(ctx, append([]string{"resync"}, args...)...); err != nil {
		return err
	}
	_, err := s.await(ctx)
	return err
}

// sweep fires the timer, and holds the queue meanwhile to see what the sweep alone does.
func (s *story) sweep(ctx context.Context) error {
	s.host.Pause()
	reads := len(s.ARM.Calls().Reads())
	_, err := s.host.Fire(ctx, "sweep")
	if err != nil {
		return fmt.Errorf("the sweep: %w", err)
	}
	compared := count(len(s.ARM.ScaleSetIDs()), "scale set")
	if machines := len(s.ARM.MachineIDs()); machines > 0 {
		compared += " and " + count(machines, "machine")
	}
	s.fact("sweep", fmt.Sprintf("compares %s with %s of Azure, and queues %s",
		compared, count(len(s.ARM.Calls().Reads())-reads, "read"), count(s.Queue.Counts().Active, "check")))
	s.host.Resume()
	_, err = s.await(ctx)
	return err
}

// show prints where an extension is, and reports whether that is everywhere.
func (s *story) show(name string, want arm.Extension) bool {
	set := s.snapshot(name)
	s.fact("azure", describeReach(set, want))
	inModel, instances := reach(set, want)
	return inModel && instances == len(set.Instances)
}

// expect fails unless the extension is everywhere, after so many writes in this chapter.
func (s *story) expect(name string, want arm.Extension, writes int) error {
	if !s.show(name, want) {
		return errors.New(describeReach(s.snapshot(name), want))
	}
	return s.expectWrites(writes)
}

func (s *story) expectWrites(want int) error {
	if have := len(s.ARM.Calls().Writes()); have != want {
		return fmt.Errorf("the handler made %s, and should have made %d", count(have, "write"), want)
	}
	return nil
}

func answered(entries []entry, status drift.Status) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return e.status == status })
}

func (s *story) showFleet() {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, id := range s.ARM.ScaleSetIDs() {
		set, _ := s.ARM.Snapshot(id)
		_, _ = fmt.Fprintf(w, "%-*s%s\t%s\t%s\t%s\n",
			labelWidth, "azure", set.Name, count(len(set.Instances), "instance"), set.Policy, extensionNames(set))
	}
	_ = w.Flush()
	s.quote(table.String())
}
