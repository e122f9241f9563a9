package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/pace"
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

// identify finds the declarations that match, and forgets an earlier scale set of the same name.
func (p *planner) identify() error {
	record := p.Record
	if record.UniqueID != "" && record.UniqueID != p.set.UniqueID {
		owed := record.Check.Owed
		record.Forget(p.Now)
		record.Check.Owed = owed
		p.recreated = true
	}
	record.UniqueID = p.set.UniqueID
	record.Flexible = p.set.Flexible
	if p.tagged() {
		record.Tagged = cmp.Or(record.Tagged, p.Now)
	} else {
		record.Tagged = time.Time{}
	}
	if !p.set.HasProfile {
		if err := p.inferOS(); err != nil {
			return err
		}
	}
	p.sets = p.ExtensionSets.Matching(p.set)
	return nil
}

// inferOS gives a scale set without a model the operating system of its members.
func (p *planner) inferOS() error {
	record := p.Record
	record.Check.Owed = record.Check.Owed || record.Check.Checked.IsZero()
	if record.Check.Owed && !p.ModelsOnly && len(p.ExtensionSets.Matching(p.set)) > 0 {
		if err := p.readInstances(); err != nil {
			return err
		}
		record.OS = commonOS(p.instances)
	}
	p.set = new(*p.set)
	p.set.OS = record.OS
	return nil
}

func commonOS(instances []fleet.Instance) fleet.OS {
	if len(instances) == 0 {
		return ""
	}
	for i := range instances {
		if instances[i].OS != instances[0].OS {
			return ""
		}
	}
	return instances[0].OS
}

// resolveDeclarations adds up what is declared, and says what of it cannot be applied.
// It returns a secret's refusal if that leaves nothing to enforce.
func (p *planner) resolveDeclarations() (err error) {
	hasNoMembers := !p.set.HasProfile && p.instances != nil && len(p.instances) == 0
	target := desired.Target{Set: p.set, Now: p.Now, NeedsOS: !hasNoMembers}
	p.desired, p.revisions, err = p.ExtensionSets.For(p.Reads, p.sets, target)
	if err != nil {
		return err
	}
	for name, revision := range p.revisions {
		// Once it has taken an edit, what it waits for is the rotation of its own secrets.
		if revision.Full != revision.Base && p.Record.Based[name] == revision.Base &&
			p.Record.Places[name] != revision.Base {
			revision.ID = revision.Full
		}
	}
	for _, declared := range p.sets {
		revision := p.revisions[declared.Name]
		if revision.Invalid != nil {
			p.add(*revision.Invalid)
		}
		if revision.Unreadable == nil {
			continue
		}
		if !p.enforcesAnything() {
			return revision.Unreadable
		}
		p.add(p.unreadableSecret(revision.Unreadable))
	}
	return nil
}

func (p *planner) enforcesAnything() bool {
	return slices.ContainsFunc(p.desired.Extensions, func(e *drift.DesiredExtension) bool { return !e.Audit })
}

func (p *planner) unreadableSecret(refusal error) drift.Condition {
	wait := pace.FirstRefusalWait
	if p.Record.Status == drift.Failed {
		wait = min(max(p.Now.Sub(p.Record.Since), wait), pace.LongestRefusalWait)
	}
	return drift.Condition{
		Status:     drift.Failed,
		Code:       drift.SecretUnreadable,
		Message:    azure.OneLine(refusal.Error()),
		Permission: azure.AsError(refusal).Permission,
		RetryAt:    p.Now.Add(wait),
	}
}

func (p *planner) diffModel() drift.Plan {
	desired := p.desired
	if !p.set.HasProfile {
		desired.Extensions = nil // only its members can have them
	}
	return extensions.Plan(desired, p.set.Extensions, p.Record.Memo).After(p.prerequisites.changes)
}

// ignore leaves an extension as it is, in the model and on the machines, for this plan.
func (p *planner) ignore(extension *drift.DesiredExtension) {
	i := slices.Index(p.desired.Extensions, extension)
	if i < 0 {
		return
	}
	p.desired.Extensions = slices.Delete(slices.Clone(p.desired.Extensions), i, i+1)
	p.desired.Ignored = append(p.desired.Ignored, extension)
	p.current = p.diffModel()
}

// noticeConsequences says what a reader of the plan should know.
func (p *planner) noticeConsequences() {
	p.notice(p.declared.Notices...)
	if !drift.AnyEnforced(p.declared.Changes) {
		return
	}
	if p.set.Policy == fleet.Automatic && p.set.Capacity > 0 && p.set.Single == nil {
		p.notice("the upgrade policy is Automatic: Azure may update all instances at once")
	}
	if p.set.Owner() == fleet.CAPZ && p.set.Single == nil {
		p.notice("CAPZ manages this scale set: older CAPZ releases replace machines after a change to the model, " +
			"and each of its writes drops extensions that it does not know; " +
			"holdfast export --to capz --target NAME gives the vmExtensions that end that at its source")
	}
}

// whyReportOnly gives each cause that applies.
func (p *planner) whyReportOnly() string {
	var causes []string
	for _, change := range p.declared.Changes {
		if change.ReportOnly {
			causes = lists.AddOnce(causes, p.reportedBecause(change.Desired))
		}
	}
	return strings.Join(causes, "; ")
}

// reportedBecause takes nil for an undeclared extension.
func (p *planner) reportedBecause(extension *drift.DesiredExtension) string {
	audited := slices.IndexFunc(p.sets, func(s *spec.ExtensionSet) bool {
		return s.Mode == spec.Audit && (extension == nil || s.Name == extension.Set)
	})
	switch {
	case extension != nil && extension.Presence:
		return "the settings of " + extension.Name + " belong to the " + p.noun() + "'s owner (manage: presence)"
	case p.AuditOnly:
		return kind.AuditSetting
	case audited >= 0:
		return "ExtensionSet/" + p.sets[audited].Name + " has mode: audit"
	case len(p.desired.Notices) > 0:
		return "AKS manages this " + p.noun()
	}
	return "undeclared extensions are to be reported"
}

// checkCatalogue says which of the extensions that are about to be written the region does not offer.
func (p *planner) checkCatalogue() {
	if p.set.ID.Type == fleet.ArcType {
		return // Compute's catalogue says nothing of what Arc offers
	}
	for _, extension := range p.desired.Extensions {
		if !p.installsVersion(extension) {
			continue
		}
		if lacking := p.ExtensionSets.CheckOffer(p.Reads, p.set, extension); lacking != "" {
			p.notice(lacking)
		}
	}
}

// installsVersion reports whether an extension is to be written at a version that the scale set does not have.
func (p *planner) installsVersion(extension *drift.DesiredExtension) bool {
	if _, met := p.declared.Met[extension]; met {
		return false
	}
	if !p.set.HasProfile {
		return slices.ContainsFunc(p.changes(), func(c drift.Change) bool { return c.Desired == extension })
	}
	live := fleet.FindType(p.set.Extensions, extension.ExtensionType())
	return live == nil || !extensions.Offered(extension, []string{live.Version})
}
