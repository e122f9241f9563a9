package planner

import (
	"context"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// lastApplied returns what the scale set last had in place of an extension, or
// nil if that is not known, or was itself never verified.
func (p *fallback) lastApplied(extension *drift.DesiredExtension) (*drift.DesiredExtension, error) {
	item := p.Record.Items[extension.Key()]
	if item == nil || item.LastApplied == "" || item.LastApplied == item.Canary {
		return nil, nil
	}
	return p.LastApplied(extension, item.LastApplied)
}

// storeApplied keeps contents, so that they can be put back after their declarations have moved on.
func (r *Planner) storeApplied(ctx context.Context, records *state.Records, contents []*drift.DesiredExtension) error {
	byDigest := func(a, b *drift.DesiredExtension) int { return strings.Compare(a.Digest, b.Digest) }
	for _, extension := range slices.SortedFunc(slices.Values(contents), byDigest) {
		if _, known := r.stored.Load(extension.Digest); known {
			continue
		}
		if err := kind.StoreApplied(ctx, records, extension); err != nil {
			return err
		}
		r.stored.Store(extension.Digest, true)
	}
	return nil
}
