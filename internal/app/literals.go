package app

import (
	"bytes"
	"context"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

// asBefore reads plain files in which ${file:…} is only text, as it was before Holdfast read files.
// It returns nil unless the state shows that this very text was once current: a script that is
// missing, or misspelt, must not reach the machines as its own name.
func (s *Source) asBefore(ctx context.Context, files []spec.File) (*spec.Declarations, error) {
	files = slices.Clone(files)
	for i := range files {
		files[i].Literal = true
	}
	earlier, _ := spec.Parse(files) // the caller has the error that counts
	if earlier == nil || len(earlier.Literals) == 0 {
		return nil, nil
	}
	shared, err := s.records.Fleet(ctx)
	if err != nil {
		return nil, err
	}
	if shared.Deployment != nil && shared.Deployment.Digest == earlier.Digest {
		return earlier, nil
	}
	applied, err := s.records.AllApplied(ctx)
	if err != nil {
		return nil, err
	}
	var known []spec.Extension
	for _, record := range applied {
		known = append(known, record.Content.Extension)
	}
	// Protected settings may have been left out of the record, which is then known by its digest.
	for _, set := range earlier.ExtensionSets {
		for _, extension := range set.Extensions {
			if applied[jsonvalue.Digest(drift.Content{Extension: extension})] != nil {
				known = append(known, extension)
			}
		}
	}
	for _, literal := range earlier.Literals {
		encoded := bytes.Trim(jsonvalue.Encode(literal), `"`)
		holds := func(e spec.Extension) bool {
			return bytes.Contains(e.Settings, encoded) || bytes.Contains(e.ProtectedSettings, encoded)
		}
		if !slices.ContainsFunc(known, holds) {
			return nil, nil
		}
	}
	return earlier, nil
}
