package planner

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/evidence"
	"holdfast/internal/spec"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/extensions"
)

// declarations is what is declared for one scale set.
type declarations struct {
	sets []*spec.ExtensionSet
	// left names the declarations whose scope the scale set has left.
	left []string
	// revisions is nil until all have been resolved.
	revisions desired.Revisions
	desired   drift.Desired
}

func (d *declarations) setNames() []string { return desired.Names(d.sets) }

// allDesired lists the declared extensions, whether or not they are compared.
func (d *declarations) allDesired() []*drift.DesiredExtension {
	if len(d.desired.Ignored) == 0 {
		return d.desired.Extensions
	}
	return slices.Concat(d.desired.Extensions, d.desired.Ignored)
}

// desiredAt returns the declared extension with a record's key, or nil.
func (d *declarations) desiredAt(key string) *drift.DesiredExtension {
	for _, extension := range d.allDesired() {
		if !extension.Shadow && extension.Key() == key {
			return extension
		}
	}
	return nil
}

// declaring returns the declarations that an enforced extension is made of. There may be several.
func (d *declarations) declaring(extension *drift.DesiredExtension) []string {
	isPart := func(own *drift.DesiredExtension) bool {
		sameType := own.Publisher != "" && own.ExtensionType().Is(extension.ExtensionType())
		return !own.Audit && (own.Key() == extension.Key() || sameType)
	}
	var names []string
	for _, declared := range d.sets {
		if declared.Name == extension.Set || slices.ContainsFunc(d.revisions[declared.Name].Desired, isPart) {
			names = append(names, declared.Name)
		}
	}
	return names
}

// enforces reports whether a declaration has a part in an extension that is to be written.
func (d *declarations) enforces(name string, extension *drift.DesiredExtension) bool {
	return extension != nil && !extension.Audit && slices.Contains(d.declaring(extension), name)
}

// owners returns the declarations that ask for a change. All must ask for an undeclared extension to go.
func (d *declarations) owners(change drift.Change) []string {
	if change.Desired == nil {
		return d.setNames()
	}
	owners := d.declaring(change.Desired)
	for _, other := range d.desired.Extensions {
		if change.Action == drift.Replace && other.Absent && !other.Audit && extensions.IsBanned(other, change.Live) {
			owners = append(owners, d.declaring(other)...)
		}
	}
	return owners
}

// expected lists what the scale set should have, or would but for an exception, once for each
// type of extension. An exception to one declaration does not lift what another asks for.
func (d *declarations) expected() []evidence.Declared {
	var all []evidence.Declared
	for _, declared := range d.sets {
		revision := d.revisions[declared.Name]
		for _, extension := range slices.Concat(revision.Desired, revision.Ignored) {
			if extension.Absent {
				continue
			}
			entry := evidence.Declared{
				Name:      extension.Name,
				Publisher: extension.Publisher,
				Type:      extension.Type,
				Set:       revision.Name,
				Revision:  revision.Full,
				Exception: exceptionFor(revision.Excepted, extension.Name),
			}
			twin := slices.IndexFunc(all, func(d evidence.Declared) bool {
				return d.ExtensionType().Is(extension.ExtensionType())
			})
			if twin < 0 {
				all = append(all, entry)
			} else if all[twin].Exception != nil && entry.Exception == nil {
				all[twin] = entry
			}
		}
	}
	return all
}

func exceptionFor(exceptions []drift.Exception, name string) *drift.Exception {
	for i := range exceptions {
		if slices.Contains(exceptions[i].Extensions, name) {
			return &exceptions[i]
		}
	}
	return nil
}
