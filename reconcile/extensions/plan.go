package extensions

import (
	"cmp"
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

// Plan returns the changes that take a list of extensions to the desired one.
// memo tells what is recorded of an extension, by its key.
func Plan(desired drift.Desired, live []fleet.Extension, memo func(key string) drift.Memo) drift.Plan {
	p := planner{desired: desired, live: live, memo: memo}
	p.plan.Met = map[*drift.DesiredExtension]*fleet.Extension{}
	for _, conflict := range desired.Conflicts {
		p.hold("", DeclarationsDisagree, "%s", conflict)
	}
	p.plan.Holds = append(p.plan.Holds, desired.Holds...)
	for _, extension := range desired.Extensions {
		switch {
		case extension.Absent:
			p.absent(extension)
		case extension.Presence:
			p.presence(extension)
		default:
			p.present(extension)
		}
	}
	if desired.Undeclared != spec.Keep {
		p.undeclared()
	}
	p.dropShadows()
	p.dropRepeatedRemovals()
	p.order()
	return p.plan
}

type planner struct {
	desired drift.Desired
	live    []fleet.Extension
	memo    func(key string) drift.Memo
	plan    drift.Plan
}

func (p *planner) hold(key string, code drift.Code, format string, args ...any) {
	p.plan.Holds = append(p.plan.Holds, *holdOn(key, code, format, args...))
}

func (p *planner) notice(format string, args ...any) {
	p.plan.Notices = append(p.plan.Notices, fmt.Sprintf(format, args...))
}

// write plans a change that sends an extension, unless sending it would do harm.
func (p *planner) write(change drift.Change) {
	desired := change.Desired
	memo := p.memo(desired.Key())
	if desired.Audit {
		p.change(change)
		return
	}
	if hold := cmp.Or(wrongOS(desired, p.desired.OS), notOnArc(change, p.desired.Type)); hold != nil {
		p.plan.Holds = append(p.plan.Holds, *hold)
		return
	}
	if hold := hazard(change, memo); hold != nil {
		hold.Awaited = change.Action == drift.Add
		p.plan.Holds = append(p.plan.Holds, *hold)
		return
	}
	if change.Action == drift.Update && !knowsProtected(change, memo) {
		p.notice("the update of %s leaves out any protected settings that it has, since they cannot be read; "+
			"Azure appears to keep them, but does not promise to; declare them, or protectedSettings: none",
			change.Name)
	}
	p.change(change)
}

func (p *planner) change(change drift.Change) {
	identity := []string{string(change.Action), change.Key(), jsonvalue.Digest(change.Fields)}
	if change.Desired != nil {
		change.ReportOnly = change.Desired.Audit
		identity = append(identity, change.Desired.Digest)
	}
	change.Fingerprint = jsonvalue.Digest(identity)
	p.plan.Changes = append(p.plan.Changes, change)
}

// occupant returns the live extension that has the desired one's type, unless a
// declaration has it removed.
func (p *planner) occupant(desired *drift.DesiredExtension) *fleet.Extension {
	live := fleet.FindType(p.live, desired.ExtensionType())
	if live == nil {
		return nil
	}
	removesIt := func(other *drift.DesiredExtension) bool { return removes(other, live, desired) }
	if slices.ContainsFunc(p.desired.Extensions, removesIt) {
		return nil
	}
	return live
}

// removes reports whether an entry has a live extension removed, to make room
// for another. An audited entry makes no room for one that is enforced.
func removes(entry *drift.DesiredExtension, live *fleet.Extension, successor *drift.DesiredExtension) bool {
	return entry.Absent && !entry.Shadow && (!entry.Audit || successor.Audit) && IsBanned(entry, live)
}

// liveNames turns declared names into those that the extensions have on this scale set.
func (p *planner) liveNames(names []string) []string {
	resolved := slices.Clone(names)
	for i, name := range names {
		if desired := Named(p.desired, name); desired != nil {
			resolved[i] = p.liveName(desired)
		}
	}
	return resolved
}

// Named returns the extension that is to be present under a name or alias, or nil.
func Named(desired drift.Desired, name string) *drift.DesiredExtension {
	var shadow *drift.DesiredExtension
	for _, extension := range desired.Extensions {
		switch {
		case extension.Absent || !answersTo(extension, name):
		case extension.Shadow:
			shadow = extension
		default:
			return extension
		}
	}
	return shadow
}

// liveName is the name that an extension has here, or will be added under.
func (p *planner) liveName(desired *drift.DesiredExtension) string {
	if live := p.occupant(desired); live != nil {
		return live.Name
	}
	for _, twin := range p.desired.Extensions {
		if !twin.Shadow && twin.ExtensionType().Is(desired.ExtensionType()) {
			return twin.Name
		}
	}
	return desired.Name
}

// presence asks only that an extension of the type be there, under any name.
func (p *planner) presence(desired *drift.DesiredExtension) {
	if live := fleet.FindType(p.live, desired.ExtensionType()); live != nil {
		p.plan.Met[desired] = live
		return
	}
	outline := fleet.Extension{Name: desired.Name, ExtensionType: desired.ExtensionType()}
	p.change(drift.Change{Action: drift.Add, Name: desired.Name, Desired: desired, Body: outline})
}

func (p *planner) present(desired *drift.DesiredExtension) {
	live := p.occupant(desired)
	next := body(desired, live, p.liveNames(desired.ProvisionAfter), p.memo(desired.Key()).Raised)
	if live != nil && p.desired.Type == fleet.ArcType {
		live = asIfStored(live, next)
	}
	if live != nil {
		p.compare(desired, live, next)
		return
	}
	change := drift.Change{Action: drift.Add, Name: desired.Name, Desired: desired, Body: next}
	if namesake := fleet.Find(p.live, desired.Name); namesake != nil {
		if p.required(namesake) {
			p.hold(desired.Key(), RequiredAtCreation,
				"%s is %s, which is required at creation and is never removed; declare %s under another name",
				namesake.Name, namesake.ExtensionType, desired.ExtensionType())
			return
		}
		if !desired.Shadow && !p.typeIsAbsent(namesake, desired) {
			p.hold(desired.Key(), NameTaken,
				"%s is %s here, and is declared as %s; Holdfast does not delete an extension for sharing a name; "+
					"correct the publisher or type, declare another name, or declare %s absent to replace it",
				namesake.Name, namesake.ExtensionType, desired.ExtensionType(), namesake.ExtensionType)
			return
		}
		change.Action = drift.Replace
		change.Live = namesake
	}
	change.Fields = newFields(change.Live, &next, desired.Protected())
	p.write(change)
}

func (p *planner) typeIsAbsent(live *fleet.Extension, successor *drift.DesiredExtension) bool {
	return slices.ContainsFunc(p.desired.Extensions, func(other *drift.DesiredExtension) bool {
		return other.Publisher != "" && removes(other, live, successor)
	})
}

func (p *planner) compare(desired *drift.DesiredExtension, live *fleet.Extension, next fleet.Extension) {
	memo := p.memo(desired.Key())
	fields := publicFields(live, &next, desired.Protected())
	hidden, known := protectedFields(desired, live, memo)
	if memo.Undelivered && live.State.Is(fleet.Failed) {
		fields = append(fields, field("provisioningState", string(live.State), string(fleet.Succeeded)))
	}

	if !desired.Shadow && !answersTo(desired, live.Name) && (len(fields) > 0 || len(hidden) > 0) {
		p.hold(desired.Key(), TypeTaken,
			"%s already has the extension type %s, and may differ from %s; a machine takes one of each type, "+
				"and Holdfast does not overwrite somebody else's; add aliases: [%s] to take it over, or declare it absent",
			live.Name, live.ExtensionType, desired.Name, live.Name)
		return
	}
	if order, _ := compareVersions(next.Version, desired.Version); order > 0 {
		p.notice("%s is at %s, above the declared %s; while it upgrades automatically it is never lowered, "+
			"so a rollback needs autoUpgradeMinorVersion and enableAutomaticUpgrade off",
			live.Name, live.Version, desired.Version)
	}
	if Exceeds(memo.Raised, next.Version) && upgradesItself(next) {
		p.notice("%s goes back from %s to %s, but while it upgrades automatically its machines may stay on the newer version; "+
			"to pin it, declare autoUpgradeMinorVersion: false and enableAutomaticUpgrade: false",
			live.Name, memo.Raised, next.Version)
	}
	switch {
	case len(fields) > 0 || known && len(hidden) > 0:
		p.write(drift.Change{
			Action:  drift.Update,
			Name:    live.Name,
			Fields:  append(fields, hidden...),
			Desired: desired,
			Live:    live,
			Body:    next,
		})
	case !desired.Audit && stillPublic(desired, live) != nil:
		p.plan.Holds = append(p.plan.Holds, *stillPublic(desired, live))
	case !known && memo.FirstMark == drift.NoMark && !desired.Shadow:
		p.hold(desired.Key(), NotAdopted,
			"protected settings are now declared for %s, but Holdfast never wrote it, so they have not been sent; "+
				"--adopt writes them, and reruns it", live.Name)
	case !known && !desired.Shadow && memo.FirstMark != "" && memo.FirstMark != desired.Mark:
		p.hold(desired.Key(), NotAdopted,
			"the protected settings declared for %s have changed, but Holdfast never wrote it, so it still holds "+
				"the old ones: do not revoke the old secret yet; --adopt writes the new ones, and reruns it", live.Name)
	default:
		if !known {
			p.notice("%s is unverified: Holdfast never wrote it, and protected settings cannot be read back; "+
				"--adopt writes them, and reruns it", live.Name)
		}
		p.plan.Met[desired] = live
	}
}

// IsBanned reports whether a live extension is one that is declared absent.
func IsBanned(absent *drift.DesiredExtension, live *fleet.Extension) bool {
	if absent.Publisher != "" {
		return absent.ExtensionType().Is(live.ExtensionType)
	}
	return answersTo(absent, live.Name)
}

func (p *planner) absent(desired *drift.DesiredExtension) {
	met := true
	for i := range p.live {
		live := &p.live[i]
		switch {
		case desired.Shadow && !IsBanned(desired, live):
			continue
		case IsBanned(desired, live) && p.required(live):
			p.hold(desired.Key(), RequiredAtCreation,
				"%s is declared absent, but it is required at creation and is never removed; "+
					"recreate the scale set without it", live.Name)
		case IsBanned(desired, live):
			p.change(drift.Change{Action: drift.Remove, Name: live.Name, Desired: desired, Live: live})
		case answersTo(desired, live.Name):
			p.hold(desired.Key(), NameTaken,
				"%s is declared absent as %s, but here it is %s; leave the publisher out to remove it by name",
				live.Name, desired.ExtensionType(), live.ExtensionType)
		default:
			continue
		}
		met = false
	}
	if met {
		p.plan.Met[desired] = nil
	}
}

func (p *planner) undeclared() {
	reportOnly := p.desired.Undeclared == spec.Report
	for i := range p.live {
		live := &p.live[i]
		if Prunable(p.desired, live) {
			p.change(drift.Change{Action: drift.Remove, Name: live.Name, Live: live, ReportOnly: reportOnly})
		}
	}
}

// Declaration returns the desired extension that speaks of a live one, or nil.
func Declaration(desired drift.Desired, live *fleet.Extension) *drift.DesiredExtension {
	for _, list := range [][]*drift.DesiredExtension{desired.Extensions, desired.Ignored} {
		for _, extension := range list {
			if !extension.Shadow &&
				(answersTo(extension, live.Name) || extension.ExtensionType().Is(live.ExtensionType)) {
				return extension
			}
		}
	}
	return nil
}

// Prunable reports whether a live extension is neither declared nor always kept.
func Prunable(desired drift.Desired, live *fleet.Extension) bool {
	return Declaration(desired, live) == nil && !alwaysKept(desired, live)
}

func (p *planner) required(live *fleet.Extension) bool {
	if live.IsServiceFabricNode() {
		return true
	}
	return slices.ContainsFunc(p.desired.Extensions, func(desired *drift.DesiredExtension) bool {
		return desired.RequiredAtCreation && desired.ExtensionType().Is(live.ExtensionType)
	})
}

// dropShadows leaves out an audited twin's change while the enforced one has its own.
func (p *planner) dropShadows() {
	all := slices.Clone(p.plan.Changes)
	p.plan.Changes = slices.DeleteFunc(p.plan.Changes, func(c drift.Change) bool {
		return c.Desired != nil && c.Desired.Shadow && slices.ContainsFunc(all, func(other drift.Change) bool {
			return !other.ReportOnly && other.Desired != nil && overlap(other.Desired, c.Desired)
		})
	})
}

// dropRepeatedRemovals leaves one deletion per live extension. A second would
// take away the extension that had just replaced it.
func (p *planner) dropRepeatedRemovals() {
	deleted := map[string]bool{}
	for _, change := range p.plan.Changes {
		if change.Action == drift.Replace && !change.ReportOnly {
			deleted[drift.Key(change.Name)] = true
		}
	}
	p.plan.Changes = slices.DeleteFunc(p.plan.Changes, func(c drift.Change) bool {
		if c.Action != drift.Remove || c.ReportOnly {
			return false
		}
		repeated := deleted[drift.Key(c.Name)]
		deleted[drift.Key(c.Name)] = true
		return repeated
	})
}
