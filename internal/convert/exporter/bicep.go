package exporter

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"holdfast/internal/document/tree"
)

const (
	scaleSetType = "Microsoft.Compute/virtualMachineScaleSets"
	bicepAPI     = "@2024-03-01"
)

func (j *job) checkBicep(e *extension) {
	e.walk(func(field string, n *tree.Node) {
		if isNumber(n) && !isBicepInt(n.Text) && !fitsFloat(n.Text) {
			j.refuse(e, "a number in "+field+" that fits neither a 64-bit integer nor a 64-bit float")
		}
		seen := map[string]bool{}
		for _, m := range n.Members {
			if seen[strings.ToLower(m.Key)] {
				j.refuse(e, "keys in "+field+" that differ only in letter case")
			}
			seen[strings.ToLower(m.Key)] = true
		}
	})
}

// isBicepInt leaves out the lowest integer, which Bicep reads as the negative of one that is too large.
func isBicepInt(number string) bool {
	_, err := strconv.ParseInt(strings.TrimPrefix(number, "-"), 10, 64)
	return err == nil
}

func (j *job) bicepHead(s *set) {
	j.gap()
	for _, line := range s.heading(s.title) {
		j.line("// %s", line)
	}
	if note := s.note(ownName); note != "" {
		j.gap()
		j.line("// %s\n%smetadata %s = %s",
			noteComment, asMeant("", note), j.identifier(s.Name, "declared"), bicepString(note))
	}
	j.nameSecrets(s, func(id, url string) {
		j.gap()
		j.line("%s@description(%s)\n@secure()\nparam %s string", asMeant("", url), bicepString("The secret "+url), id)
	})
}

func (j *job) bicepResources(s *set) error {
	j.bicepHead(s)
	name := j.identifier(s.Name, "scaleSetName")
	parent := j.identifier(s.Name, "scaleSet")
	fallback := ""
	if known := only(s.Match.Names); known != "" {
		fallback = " = " + bicepString(known)
	}
	j.gap()
	j.line("@description('The scale set that carries these extensions')\nparam %s string%s\n", name, fallback)
	j.line("resource %s '%s' existing = {\n  name: %s\n}", parent, scaleSetType+bicepAPI, name)
	previous := ""
	for _, e := range s.inOrder() {
		id := j.identifier(s.Name, e.Name)
		body := "parent: " + parent + "\n" + bicepExtension(e)
		if previous != "" { // a scale set takes one write at a time
			body += "dependsOn: [\n  " + previous + "\n]\n"
		}
		j.gap()
		j.line("%s", enclose(fmt.Sprintf("resource %s '%s/extensions%s' = {", id, scaleSetType, bicepAPI), body, "}"))
		previous = id
	}
	j.notice(s,
		"a template that gives the scale set an extensionProfile replaces its whole list on each deployment; for such a one, use --style inline")
	return nil
}

func (j *job) bicepInline(s *set) error {
	j.bicepHead(s)
	var items strings.Builder
	for _, e := range s.extensions {
		items.WriteString(enclose("{", bicepExtension(e), "}\n"))
	}
	id := j.identifier(s.Name, "extensions")
	j.gap()
	j.line("// In the scale set's virtualMachineProfile: extensionProfile: { extensions: concat(OTHERS, %s) }", id)
	j.line("%s", enclose("var "+id+" = [", items.String(), "]"))
	return nil
}

func bicepExtension(e *extension) string {
	p := tree.NewObject().Add("publisher", tree.String(e.Publisher)).Add("type", tree.String(e.Type)).
		Add("typeHandlerVersion", tree.String(e.Version)).Add("autoUpgradeMinorVersion", tree.Bool(e.upgradesMinor()))
	if e.EnableAutomaticUpgrade != nil {
		p.Add("enableAutomaticUpgrade", tree.Bool(*e.EnableAutomaticUpgrade))
	}
	if e.SuppressFailures != nil {
		p.Add("suppressFailures", tree.Bool(*e.SuppressFailures))
	}
	if e.ForceUpdateTag != nil && *e.ForceUpdateTag != "" {
		p.Add("forceUpdateTag", tree.String(*e.ForceUpdateTag))
	}
	if e.ProvisionAfter != nil {
		p.Add("provisionAfterExtensions", tree.Strings(e.ProvisionAfter...))
	}
	p.Add("settings", e.settings).Add("protectedSettings", e.protected)
	if vault := e.FromKeyVault; vault != nil {
		p.Add("protectedSettingsFromKeyVault", tree.NewObject().Add("secretUrl", tree.String(vault.Secret.String())).
			Add("sourceVault", tree.NewObject().Add("id", tree.String(vault.SourceVault))))
	}
	return "name: " + bicepString(e.Name) + "\nproperties: " + e.set.bicepValue(p) + "\n"
}

var (
	loneParameter = regexp.MustCompile(`^'\$\{(\w+)\}'$`)
	cloudHost     = regexp.MustCompile(
		`(?i)\.(windows\.net|azure\.(net|com)|microsoftonline\.com|loganalytics\.io|azuredatalake\w+\.net)\b`)
)

// asMeant returns the line, if any, that keeps Bicep's linter from asking for
// a host or an id to be looked up. A declaration means that very one.
func asMeant(key, text string) string {
	rules := ""
	if cloudHost.MatchString(key + " " + text) {
		rules += " no-hardcoded-env-urls"
	}
	if text != "" && strings.HasSuffix(strings.ToLower(key), "id") {
		rules += " use-resource-id-functions"
	}
	if rules == "" {
		return ""
	}
	return "#disable-next-line" + rules + "\n"
}

func (s *set) bicepValue(n *tree.Node) string {
	var lines strings.Builder
	switch {
	case n.Is(tree.Text):
		return loneParameter.ReplaceAllString("'"+
			s.interpolate(n.Text, bicepEscape, func(id string) string { return "${" + id + "}" })+"'", "$1")
	case n.Is(tree.List):
		for _, item := range n.Items {
			lines.WriteString(asMeant("", item.Text) + s.bicepValue(item) + "\n")
		}
		return enclose("[", lines.String(), "]")
	case n.Is(tree.Object):
		for _, m := range n.Members {
			key := m.Key
			if !identifierForm.MatchString(key) || key == "true" || key == "false" || key == "null" {
				key = bicepString(key)
			}
			lines.WriteString(asMeant(m.Key, m.Value.Text) + key + ": " + s.bicepValue(m.Value) + "\n")
		}
		return enclose("{", lines.String(), "}")
	case isNumber(n) && !isBicepInt(n.Text):
		return "json('" + n.Text + "')"
	}
	return string(n.JSON())
}

func bicepString(text string) string { return "'" + bicepEscape(text) + "'" }

func bicepEscape(text string) string {
	var out strings.Builder
	for i, r := range text {
		switch {
		case r == '\'' || r == '\\' || r == '$' && strings.HasPrefix(text[i+1:], "{"):
			out.WriteString(`\` + string(r))
		case r == '\n':
			out.WriteString(`\n`)
		case !unicode.IsPrint(r):
			fmt.Fprintf(&out, `\u{%X}`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
