package spec

import (
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
)

// CollectionRuleResource is the type of a data collection rule.
const CollectionRuleResource = "Microsoft.Insights/dataCollectionRules"

// maxPrerequisiteIDs bounds each list, since every entry is a write and a line in each target's record.
const maxPrerequisiteIDs = 20

// Prerequisites are what Holdfast gives a target for an extension. The ids are sorted.
type Prerequisites struct {
	SystemIdentity      bool     `json:"systemIdentity,omitempty"`
	UserIdentities      []string `json:"userIdentities,omitempty"`
	DataCollectionRules []string `json:"dataCollectionRules,omitempty"`
}

// prerequisitesType is nil if it asks for nothing, so that saying so starts no revision.
var prerequisitesType = document.Convert(document.OptionalObjectOf((*Prerequisites).table),
	func(p *Prerequisites) *Prerequisites {
		if p == nil || !p.SystemIdentity && len(p.ids()) == 0 {
			return nil
		}
		return p
	})

func (p *Prerequisites) table() document.Table {
	return document.Table{
		Name: "Prerequisites",
		Fields: []document.Field{
			{
				Name:  "systemIdentity",
				About: "Turn on the system-assigned identity. An Arc machine always has one.",
				Read:  document.Boolean.Into(&p.SystemIdentity),
			},
			{
				Name:  "userIdentities",
				About: "The resource ids of user-assigned identities to add. An Arc machine takes none.",
				Read:  varyingIDsOf(IdentityResource).Into(&p.UserIdentities),
			},
			{
				Name:  "dataCollectionRules",
				About: "The resource ids of data collection rules to associate.",
				Read:  varyingIDsOf(CollectionRuleResource).Into(&p.DataCollectionRules),
			},
		},
	}
}

// varyingIDsOf is a set of ids, each of which may hold ${target:…}.
func varyingIDsOf(resourceType string) document.Type[[]string] {
	form := "providers/" + resourceType + "/NAME"
	id := document.As(resourceIDShape, func(r *document.Reader, v document.Value) string {
		text := readVaryingText(r, v)
		if !text.ok {
			return ""
		}
		id, ok := parseResourceID(text.plain, form)
		if !ok {
			r.Fail(
				v.Line,
				document.Quote(v.Text)+" is not valid in "+v.Name,
				"give an id like /subscriptions/GUID/resourceGroups/GROUP/"+form,
			)
		}
		return text.restore(string(id))
	})
	tooMany := fmt.Sprintf("a list of prerequisites has more than %d ids", maxPrerequisiteIDs)
	list := document.Limited(document.List(id), maxPrerequisiteIDs, tooMany, "list fewer")
	return document.Convert(list, sortedIDs)
}

func sortedIDs(ids []string) []string {
	ids = unique(ids, document.Fold)
	slices.SortFunc(ids, func(a, b string) int { return strings.Compare(document.Fold(a), document.Fold(b)) })
	return ids
}

func (p *Prerequisites) ids() []string { return slices.Concat(p.UserIdentities, p.DataCollectionRules) }

func (p *Prerequisites) varies() bool {
	return p != nil && slices.ContainsFunc(p.ids(), func(id string) bool { return strings.Contains(id, targetStart) })
}

// With returns all that either asks for. Both may be nil.
func (p *Prerequisites) With(other *Prerequisites) *Prerequisites {
	if p == nil {
		return other
	}
	if other == nil {
		return p
	}
	return &Prerequisites{
		SystemIdentity:      p.SystemIdentity || other.SystemIdentity,
		UserIdentities:      sortedIDs(slices.Concat(p.UserIdentities, other.UserIdentities)),
		DataCollectionRules: sortedIDs(slices.Concat(p.DataCollectionRules, other.DataCollectionRules)),
	}
}

func (x *expander) prerequisites(p *Prerequisites) *Prerequisites {
	if !p.varies() {
		return p
	}
	fill := func(ids []string) (filled []string) {
		for _, id := range ids {
			filled = append(filled, x.expand(id, plainInSettings, "a prerequisite's id"))
		}
		return sortedIDs(filled)
	}
	return &Prerequisites{
		SystemIdentity:      p.SystemIdentity,
		UserIdentities:      fill(p.UserIdentities),
		DataCollectionRules: fill(p.DataCollectionRules),
	}
}

// Needs lists what the extension requires, and the sorts of prerequisite that it has.
func (e *Extension) Needs() []Requirement {
	p := e.Prerequisites
	if p == nil {
		return e.Requires
	}
	needs := slices.Clone(e.Requires)
	if p.SystemIdentity {
		needs = append(needs, SystemIdentity)
	}
	if len(p.UserIdentities) > 0 {
		needs = append(needs, AnyIdentity)
	}
	if len(p.DataCollectionRules) > 0 {
		needs = append(needs, DataCollectionRule)
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

// Prerequisites adds up those of the set's extensions, or returns nil.
func (s *ExtensionSet) Prerequisites() (all *Prerequisites) {
	for i := range s.Extensions {
		all = all.With(s.Extensions[i].Prerequisites)
	}
	return all
}

// HasPrerequisites reports whether a declaration that may match a target has any.
func (d *Declarations) HasPrerequisites(id fleet.ID) bool {
	return slices.ContainsFunc(d.ExtensionSets, func(s *ExtensionSet) bool {
		return s.MayMatch(id) && s.Prerequisites() != nil
	})
}

func (set *draftSet) checkArcIdentities(o document.Object) {
	for _, e := range set.Extensions {
		if set.Takes(fleet.ArcType) && e.Prerequisites != nil && len(e.Prerequisites.UserIdentities) > 0 {
			o.Fail(
				set.ExtensionLines[e.Name],
				"extension "+document.Quote(e.Name)+" has userIdentities, which an Arc machine cannot take",
				"take arc out of match.types and give those machines a declaration of their own, or use systemIdentity",
			)
		}
	}
}
