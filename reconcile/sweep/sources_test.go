package sweep

import (
	"context"
	"errors"
	"slices"
	"testing"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/kind"
)

// names is a source with one resource on each page. Its cursor is the next name.
type names []string

func (all names) List(_ context.Context, _ *spec.Declarations, _ fleet.ID, cursor string, page kind.Page) error {
	for i := max(slices.Index(all, cursor), 0); i < len(all); i++ {
		next := ""
		if i+1 < len(all) {
			next = all[i+1]
		}
		if err := page([]kind.Resource{{View: &fleet.Resource{ID: fleet.ID{Name: all[i]}}}}, next); err != nil {
			return err
		}
	}
	return nil
}

func TestAListingGoesOnFromAnyPageOfAnySource(t *testing.T) {
	all := sources{{names{"a", "b"}, fleet.ScaleSetType}, {names{"c", "d"}, fleet.MachineType}, {names{"e"}, fleet.ArcType}}
	const text = "{apiVersion: holdfast/v1, kind: ExtensionSet, name: a, match: {all: true, types: [vm, arc]}, " +
		"extensions: [{name: a, publisher: b, version: '1.0'}]}"
	declarations, err := spec.Parse([]spec.File{{Name: "a.yaml", Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	cutShort := errors.New("cut short")
	var seen []string
	cursor := ""
	for range 10 {
		_ = all.List(t.Context(), declarations, fleet.ID{}, cursor, func(resources []kind.Resource, next string) error {
			seen = append(seen, resources[0].View.ID.Name)
			cursor = next
			return cutShort
		})
		if cursor == "" {
			break
		}
	}
	if !slices.Equal(seen, []string{"a", "b", "c", "d", "e"}) {
		t.Errorf("saw %v", seen)
	}
}
