package planner

import (
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lists"
)

// consequences says what a reader of the plan should know of its changes.
type consequences struct{ *draft }

// noticeAll says what a reader of the plan should know.
func (p *consequences) noticeAll() {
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
func (p *consequences) whyReportOnly() string {
	var causes []string
	for _, change := range p.declared.Changes {
		if change.ReportOnly {
			causes = lists.AddOnce(causes, p.reportedBecause(change.Desired))
		}
	}
	return strings.Join(causes, "; ")
}

// reportedBecause takes nil for an undeclared extension.
func (p *consequences) reportedBecause(extension *drift.DesiredExtension) string {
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
func (p *consequences) checkCatalogue() {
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
func (p *consequences) installsVersion(extension *drift.DesiredExtension) bool {
	if _, met := p.declared.Met[extension]; met {
		return false
	}
	if !p.set.HasProfile {
		return slices.ContainsFunc(p.changes(), func(c drift.Change) bool { return c.Desired == extension })
	}
	live := fleet.FindType(p.set.Extensions, extension.ExtensionType())
	return live == nil || !extensions.Offered(extension, []string{live.Version})
}
