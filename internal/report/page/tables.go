package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
)

// table keeps once each value that many targets share. They refer to it by its index.
type table[T any] struct {
	rows    []T
	indexes map[string]int
}

// newTable returns a table whose first row is for the empty key, so that an index of zero can be left out.
func newTable[T any](first T) table[T] {
	return table[T]{rows: []T{first}, indexes: map[string]int{"": 0}}
}

func (t *table[T]) index(key string, build func() T) int {
	index, known := t.indexes[key]
	if !known {
		row := build()
		index = len(t.rows)
		t.indexes[key] = index
		t.rows = append(t.rows, row)
	}
	return index
}

// targetType is a type of resource, or a kind of declaration, which has no provider.
type targetType struct {
	Word     string `json:"word"`
	Noun     string `json:"noun"`
	Provider string `json:"provider,omitempty"`
}

func typeOf(t fleet.Type) targetType {
	return targetType{
		Word:     cmp.Or(string(t.Word()), string(t)),
		Noun:     cmp.Or(t.Noun(), string(t)),
		Provider: t.Provider(),
	}
}

type declaration struct {
	Name        text `json:"name"`
	Owner       text `json:"owner,omitempty"`
	Description text `json:"about,omitempty"`
}

func (b *builder) declaration(name string) int {
	return b.declarations.index(name, func() declaration {
		ownership := b.report.Ownership(name)
		return declaration{
			Name:        b.text(name),
			Owner:       b.text(ownership.Owner),
			Description: b.text(ownership.Description),
		}
	})
}

func (b *builder) declarationList(names []string) int {
	return b.declarationLists.index(strings.Join(names, "\n"), func() (list []int) {
		for _, name := range names {
			list = append(list, b.declaration(name))
		}
		return list
	})
}

// extension is one version of an extension, as some targets have it. One that is Lacking has no version.
type extension struct {
	// Type is PUBLISHER/TYPE.
	Type     text `json:"type"`
	Version  text `json:"version,omitempty"`
	Declared bool `json:"declared,omitempty"`
	Lacking  bool `json:"lacking,omitempty"`
}

// inventory returns the index of the list of what a target has and lacks, or zero if that is not known.
func (b *builder) inventory(record *state.Record) int {
	if record.Inventory == nil {
		return 0
	}
	list := []int{}
	add := func(e extension) {
		list = append(list, b.extensions.index(fmt.Sprint(e), func() extension { return e }))
	}
	has := map[string]bool{}
	for _, live := range record.Inventory {
		key := strings.ToLower(live.Type)
		has[key] = true
		_, declared := record.Installed[key]
		add(extension{Type: b.text(b.spellings[key]), Version: b.text(live.Version), Declared: declared})
	}
	for _, key := range slices.Sorted(maps.Keys(record.Installed)) {
		if record.Installed[key] == drift.Missing && !has[key] {
			add(extension{Type: b.text(cmp.Or(b.spellings[key], key)), Declared: true, Lacking: true})
		}
	}
	return b.inventories.index(fmt.Sprint(list), func() []int { return list })
}

// spellingsOf picks one spelling of each PUBLISHER/TYPE, under its lower case. Azure takes any.
func spellingsOf(records []*state.Record) map[string]string {
	spellings := map[string]string{}
	note := func(spelled string) {
		key := strings.ToLower(spelled)
		if known := spellings[key]; known == "" || known == key {
			spellings[key] = spelled
		}
	}
	for _, record := range records {
		for _, live := range record.Inventory {
			note(live.Type)
		}
		for _, change := range record.Diff {
			note(addedType(change))
		}
	}
	return spellings
}

// addedType returns the PUBLISHER/TYPE that a stored change would add, or "/".
func addedType(change drift.Change) string {
	wanted := map[string]string{}
	for _, field := range change.Fields {
		wanted[field.Path] = strings.Trim(string(field.Want), `"`)
	}
	return wanted["publisher"] + "/" + wanted["type"]
}
