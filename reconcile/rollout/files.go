package rollout

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// This file finds the way back for a CloudConfig. Its file is merged into one
// that exists, so the earlier content alone does not take out what a revision has added.

func (s *Service) wayBackOfFile(ctx context.Context, revision *Revision) (*WayBack, error) {
	ref := revision.Ref()
	lineage, err := s.records.Lineage(ctx, ref.Name)
	if err != nil {
		return nil, err
	}
	to := previousIn(lineage, ref.ID, revision.Content)
	if to == "" {
		return nil, refuse(
			"Holdfast knows no finished revision of %s before this one; abort it, or declare the earlier content",
			ref.Title())
	}
	way := &WayBack{Ref: ref, revision: revision, undone: lineage.Revisions[lineage.Index(to)+1:]}
	previous, err := s.records.Description(ctx, state.RevisionRef{Name: ref.Name, ID: to})
	switch {
	case err != nil:
		return nil, err
	case previous.File == nil, previous.File.Withheld:
		return nil, refuse("Holdfast keeps no earlier content of %s; declare the earlier content again", ref.Title())
	case previous.File.ID == revision.File.ID && len(fileChanges(revision.File, previous.File)) == 0:
		return nil, refuse(
			"this revision of %s delivers just what the one before did; declare the earlier content again",
			ref.Title())
	}

	var undone []*state.StoredFile
	for _, past := range way.undone {
		d, err := s.records.Description(ctx, state.RevisionRef{Name: ref.Name, ID: past.ID})
		if err != nil {
			return nil, err
		}
		if d.File != nil {
			undone = append(undone, d.File)
		}
		way.Established = way.Established || !past.Finished.IsZero()
	}
	way.File, err = restoring(previous.File, undone)
	way.rollback = state.Rollback{Name: ref.Name, Undone: ref.ID, To: to, Edit: revision.Edit, File: way.File}
	if previous.Edit == revision.Edit {
		way.rollback.Content = revision.File.ID
	}
	return way, err
}

// restoring returns an earlier file, with the rules by which it takes back all that some later ones have written.
func restoring(earlier *state.StoredFile, undone []*state.StoredFile) (*state.StoredFile, error) {
	file := *earlier
	file.Whole = false
	file.Rules = spec.MergeRules{}
	maps.Copy(file.Rules, earlier.Rules)
	had := membersOf(earlier.Document)
	var unknown []string
	for _, later := range undone {
		if later.Linux.Path != earlier.Linux.Path || later.Windows.Path != earlier.Windows.Path {
			return nil, refuse("the revision before cannot be restored: it kept the file at another path, " +
				"and Holdfast deletes no file; declare the earlier content instead")
		}
		has := membersOf(later.Document)
		for _, key := range changedKeys(earlier, later) {
			set := had[key] != nil && earlier.Rules[key] == ""
			cleared := had[key] == nil && earlier.Rules[key] != ""
			switch {
			case addsMembers(had[key], has[key]):
				unknown = append(unknown, "all of "+key)
			case set, cleared:
			case !earlier.Whole:
				unknown = append(unknown, key)
			case had[key] != nil:
				delete(file.Rules, key)
			case has[key] != nil:
				file.Rules[key] = spec.MergeRemove
			}
		}
	}
	slices.Sort(unknown)
	if unknown = slices.Compact(unknown); len(unknown) > 0 {
		return nil, refuse("the revision before cannot be restored: it did not declare %s, so Holdfast never knew what to put back; "+
			"declare the earlier content instead, with null for a field that is to go",
			phrase.List(unknown, len(unknown)))
	}
	return &file, nil
}

// membersOf returns nil for anything but an object.
func membersOf(value json.RawMessage) (members map[string]json.RawMessage) {
	if json.Unmarshal(value, &members) != nil {
		return nil
	}
	return members
}

// addsMembers reports whether an object has gained a member, at any depth. No rule takes one out again.
func addsMembers(before, after json.RawMessage) bool {
	had := membersOf(before)
	if had == nil {
		return false
	}
	for key, value := range membersOf(after) {
		if had[key] == nil || addsMembers(had[key], value) {
			return true
		}
	}
	return false
}

// changedKeys lists the keys that a later file sets or clears in another way. One that it leaves out keeps its value.
func changedKeys(earlier, later *state.StoredFile) []string {
	had := membersOf(earlier.Document)
	has := membersOf(later.Document)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(has)), maps.Keys(later.Rules))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		return earlier.Rules[key] == later.Rules[key] && jsonvalue.Digest(had[key]) == jsonvalue.Digest(has[key])
	})
}

// fileChanges words what one file changes, by the names of its fields. Either may be nil.
func fileChanges(from, to *state.StoredFile) (words []string) {
	if from == nil || to == nil {
		return nil
	}
	if keys := changedKeys(from, to); len(keys) > 0 {
		words = append(words, phrase.List(keys, 5)+" in azure.json")
	}
	for _, name := range slices.Sorted(maps.Keys(to.Secrets)) {
		if ref := to.Secrets[name]; ref != from.Secrets[name] {
			words = append(words, "the secret "+ref.Name+" at version "+ref.Version)
		}
	}
	if jsonvalue.Digest([]spec.CloudConfigFile{from.Linux, from.Windows}) != jsonvalue.Digest([]spec.CloudConfigFile{to.Linux, to.Windows}) {
		words = append(words, "the file's path or readers")
	}
	return words
}
