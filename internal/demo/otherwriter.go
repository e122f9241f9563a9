package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
)

// repeatAfter is how long a repair stands before the other writer undoes it again, so that Holdfast has seen it work.
const repeatAfter = 3 * time.Second

// Remove plays a tool that writes a scale set's model without an extension.
type Remove struct {
	// Target is empty for the first scale set that has the extension, and Extension for one that Holdfast puts back.
	Target, Extension string
	// Times is how often it is removed: now, and each time that it is back.
	Times int
}

func (Remove) path() string { return "/dev/remove" }

// removal is the other writer's plan for one extension of one scale set.
type removal struct {
	id        fleet.ID
	extension string
	left      int
	// back is when the extension was first seen to be back, or zero.
	back time.Time
}

func (a Remove) do(_ context.Context, w *workbench) ([]string, error) {
	if a.Times < 1 {
		return nil, errors.New("--times must be at least 1")
	}
	sets := w.fleet.sets
	if a.Target != "" {
		var err error
		if sets, err = w.scaleSets(a.Target); err != nil {
			return nil, err
		}
	}
	var lines []string
	for _, set := range sets {
		name := a.choose(w, set)
		if name == "" {
			continue
		}
		if err := w.dropExtension(set.ID, name); err != nil {
			return lines, fmt.Errorf("the local Azure refuses the write to %s: %w", nameOf(set.ID), err)
		}
		line := "another writer has removed " + name + " from " + nameOf(set.ID)
		if a.Times > 1 {
			w.removals = append(w.removals, &removal{id: set.ID, extension: name, left: a.Times - 1})
			line += ", and will " + phrase.Count(a.Times-1, "more time") + ", whenever it is back"
		}
		lines = append(lines, line)
		if a.Target == "" {
			break
		}
	}
	switch {
	case len(lines) > 0:
		return lines, nil
	case a.Extension != "":
		return nil, fmt.Errorf("no target there has an extension called %.200q", a.Extension)
	}
	return nil, errors.New(
		"no target there has an enforced extension yet; wait for its rollout, or name one with --extension")
}

// choose returns the name of the extension to remove from a scale set, or "".
func (a Remove) choose(w *workbench, set *fleet.Resource) string {
	live := w.snapshot(set.ID)
	if a.Extension != "" {
		e, _ := live.Extension(a.Extension)
		return e.Name
	}
	for _, declared := range w.declarations.ExtensionSets {
		if declared.Mode != spec.Enforce || !declared.Matches(set) {
			continue
		}
		for _, e := range declared.Extensions {
			_, installed := live.Extension(e.Name)
			needed := slices.ContainsFunc(live.Extensions, func(other arm.Extension) bool {
				return fleet.HasName(other.ProvisionAfter, e.Name)
			})
			if installed && !needed && !e.Absent && !e.Presence && !e.RequiredAtCreation {
				return e.Name
			}
		}
	}
	return ""
}

// repeatRemovals takes each extension away again once it has been back for a while.
func (w *workbench) repeatRemovals() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.removals {
		live := w.snapshot(r.id)
		_, installed := live.Extension(r.extension)
		switch {
		case !installed || live.State != arm.Succeeded:
			r.back = time.Time{}
		case r.back.IsZero():
			r.back = time.Now()
		case time.Since(r.back) >= repeatAfter:
			// A write that is throttled, or meets another, is tried again after the same wait.
			if w.dropExtension(r.id, r.extension) == nil {
				r.left--
			}
			r.back = time.Time{}
		}
	}
	w.removals = slices.DeleteFunc(w.removals, func(r *removal) bool { return r.left == 0 })
}

// writeRivalHeader leaves a token of the other writer's in a file, for people's own requests.
func writeRivalHeader(name string) error {
	claims := identity.NewClaims(identity.Rival, arm.Audience)
	claims.Expires = claims.IssuedAt.AddDate(1, 0, 0)
	token, err := claims.Token()
	if err != nil {
		return err
	}
	return writeFile(name, []byte("Authorization: Bearer "+token+"\n"))
}
