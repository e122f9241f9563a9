package exporter

import (
	"strings"

	"holdfast/internal/convert/origin"
	"holdfast/internal/document/tree"
)

func (j *job) checkCAPZ(e *extension) {
	j.lacksUpgradeFlag(e, "autoUpgradeMinorVersion", &e.AutoUpgradeMinorVersion, "")
	j.lacksUpgradeFlag(e, "enableAutomaticUpgrade", &e.EnableAutomaticUpgrade, "")
	for _, field := range []struct {
		name string
		set  bool
	}{
		{"suppressFailures", isTrue(e.SuppressFailures)},
		{"forceUpdateTag", e.ForceUpdateTag != nil && *e.ForceUpdateTag != ""},
		{"provisionAfter", len(e.ProvisionAfter) > 0}, {"protectedSettingsFromKeyVault", e.FromKeyVault != nil},
	} {
		if field.set {
			j.refuse(e, field.name)
		}
	}
	flat := func(field string, settings *tree.Node) {
		for _, m := range settings.Pairs() {
			if !m.Value.Is(tree.Text) {
				j.refuse(e, describe(m.Value)+" in "+field+", where it takes only text")
			}
		}
	}
	// Once there is a ${, the whole export is a template, and in a template $$ stands for $.
	j.template = j.template || strings.Contains(string(e.Settings), "${")
	if e == e.set.extensions[0] {
		j.template = j.template || strings.Contains(e.set.note(ownName), "${")
	}
	flat("settings", e.settings)
	flat("protectedSettings", e.protected)
	if strings.EqualFold(e.Publisher, "Microsoft.Azure.ContainerUpstream") {
		j.refuse(e, "its own bootstrap extension, which it adds by itself")
	}
	for _, other := range e.set.extensions {
		if other == e {
			break
		}
		if !other.Absent && strings.EqualFold(other.Type, e.Type) {
			j.refuse(e, "a second extension of type "+e.Type+", since it names each after its type")
		}
	}
}

func describe(n *tree.Node) string {
	switch {
	case n.Is(tree.List):
		return "a list"
	case n.Is(tree.Object):
		return "a nested object"
	case n.Is(tree.Null):
		return "null"
	case isNumber(n):
		return "a number"
	}
	return "a boolean"
}

// capz writes the part of an AzureMachinePool that holds its extensions.
func (j *job) capz(s *set) error {
	pool := tree.NewObject().Add("apiVersion", tree.String("infrastructure.cluster.x-k8s.io/v1beta1")).Add("kind",
		tree.String("AzureMachinePool"))
	pools := "each AzureMachinePool that it matches"
	if s.scaleSet != nil {
		pools = "its AzureMachinePool"
	}
	pool.Comments = s.heading(s.title + ". Add these vmExtensions to those of " + pools + ".")
	j.nameSecrets(s, func(id, url string) {
		pool.Comments = append(pool.Comments, "Set the variable "+strings.ToUpper(id)+" to the secret "+url)
	})
	metadata := tree.NewObject()
	if name := only(s.Match.Names); name != "" {
		metadata.Add("name", tree.String(name))
	}
	note := s.note(func(e *extension) string { return e.Type })
	escape := func(text string) string { return text }
	if j.template {
		escape = strings.NewReplacer("$", "$$").Replace
		pool.Comments = append(pool.Comments,
			"This is a template: run it through clusterctl generate yaml, which also turns each doubled dollar sign into one.")
	}
	if note != "" {
		annotation := tree.String(escape(note))
		annotation.Comments = []string{noteComment}
		metadata.Add("annotations", tree.NewObject().Add(origin.Annotation, annotation))
	}
	if len(metadata.Members) > 0 {
		pool.Add("metadata", metadata)
	}
	list := tree.NewList()
	for _, e := range s.extensions {
		list.Items = append(list.Items, j.capzExtension(e, escape))
	}
	pool.Add("spec", tree.NewObject().Add("template", tree.NewObject().Add("vmExtensions", list)))
	text, err := pool.YAML()
	if j.out.Len() > 0 {
		j.line("---")
	}
	j.out.Write(text)
	j.notice(s,
		"CAPZ sends vmExtensions with its next change to the pool's model, and does not act on this edit alone; Holdfast covers the time until then")
	if len(s.variables) > 0 {
		j.notice(s,
			"CAPZ keeps protectedSettings in the clear, so whoever can read the AzureMachinePool can read these secrets")
	}
	return err
}

func (j *job) capzExtension(e *extension, escape func(string) string) *tree.Node {
	if !strings.EqualFold(e.Name, e.Type) {
		j.notice(e.set,
			"CAPZ names an extension after its type, so %s becomes %s; give it aliases: [%s] in the declaration",
			e.Name, e.Type, e.Type)
	}
	convert := func(settings *tree.Node) *tree.Node {
		if settings == nil {
			return nil
		}
		flat := tree.NewObject()
		for _, m := range settings.Members {
			flat.Add(escape(m.Key),
				tree.String(e.set.interpolate(m.Value.Text, escape, func(id string) string {
					return "${" + strings.ToUpper(id) + "}"
				})))
		}
		return flat
	}
	return tree.NewObject().Add("name", tree.String(e.Type)).Add("publisher", tree.String(e.Publisher)).Add("version",
		tree.String(e.Version)).
		Add("settings", convert(e.settings)).Add("protectedSettings", convert(e.protected))
}
