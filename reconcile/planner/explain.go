package planner

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/secrets"
)

// explain says what the declarations ask for, whatever has been set aside since.
func (p *reporter) explain(mask secrets.Masker) *drift.Explanation {
	explanation := p.ExtensionSets.ExplainMatches(p.set)
	for i, match := range explanation.Declarations {
		if revision := p.revisions[match.Set]; revision != nil {
			explanation.Declarations[i].Revision = revision.Full
		}
	}
	desired := p.ExtensionSets.Merge(p.set, p.sets, p.revisions)
	merged := &drift.Merged{
		Extensions:   []drift.MergedExtension{},
		Undeclared:   desired.Undeclared,
		Instances:    desired.Instances,
		BatchPercent: desired.BatchPercent,
		Overruled:    p.revisions.Overruled(p.sets),
	}
	for _, extension := range desired.Extensions {
		merged.Extensions = append(merged.Extensions, p.explainExtension(mask, extension))
	}
	for _, extension := range desired.Ignored {
		if p.revisions[extension.Set].Invalid == nil && extensions.Named(desired, extension.Name) == nil {
			ignored := p.explainExtension(mask, extension)
			ignored.Handling = drift.Disputed
			if slices.Contains(p.revisions[extension.Set].Ignored, extension) {
				ignored.Handling = drift.UnderException
			}
			merged.Extensions = append(merged.Extensions, ignored)
		}
	}
	explanation.Merged = merged
	return explanation
}

func (p *reporter) explainExtension(mask secrets.Masker, extension *drift.DesiredExtension) drift.MergedExtension {
	explained := drift.MergedExtension{
		Name:           extension.Name,
		Version:        extension.Version,
		Absent:         extension.Absent,
		Handling:       drift.Enforced,
		Sets:           []string{extension.Set},
		Settings:       mask("", extension.Settings),
		ProvisionAfter: extension.ProvisionAfter,
		Requires:       extension.Requires,
		Prerequisites:  extension.Prerequisites,
		RemoveAfter:    extension.RemoveAfter,
	}
	switch {
	case extension.Presence:
		explained.Handling = drift.PresenceOnly
	case extension.Audit:
		explained.Handling = drift.Audited
	default:
		explained.Sets = p.declaring(extension)
	}
	if extension.Publisher != "" {
		explained.Handler = extension.ExtensionType().String()
	}
	for _, ref := range extension.SecretRefs() {
		explained.Secrets = append(explained.Secrets, ref.String())
	}
	explained.Secrets = slices.Compact(explained.Secrets)
	return explained
}
