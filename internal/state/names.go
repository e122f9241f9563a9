package state

import (
	"slices"
	"strings"
)

// NameOf spells the key of a change, which is in lower case, as the record's own changes and history do.
func (r *Record) NameOf(key string) string {
	for _, change := range r.Diff {
		if strings.EqualFold(change.Name, key) {
			return change.Name
		}
	}
	for _, entry := range slices.Backward(r.History) {
		for _, change := range slices.Concat(entry.Changes, entry.Written()) {
			if strings.EqualFold(change.Name, key) {
				return change.Name
			}
		}
	}
	if item := r.Items[key]; item != nil && strings.EqualFold(item.Origin.Name, key) {
		return item.Origin.Name
	}
	return strings.TrimPrefix(key, "/")
}
