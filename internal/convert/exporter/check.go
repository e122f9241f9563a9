package exporter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"holdfast/internal/document/tree"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/spec/wellknown"
)

var targetVariable = regexp.MustCompile(`\$\{target:[A-Za-z]+\}`)

// refuse names a field that the tool cannot express. It quotes nothing from settings.
func (j *job) refuse(e *extension, what string) {
	j.refusal(e.declaration, fmt.Sprintf("extension %q: %s cannot express %s", e.Name, j.noun, what))
}

// refuseWithoutTarget is refuse for what depends on the scale set.
func (j *job) refuseWithoutTarget(e *extension, what string) {
	j.needsTarget = true
	j.refuse(e, what)
}

// lacksUpgradeFlag is for a flag that the tool has no place for. An export for one scale set goes
// without it: the extension works all the same, and the alternative is a tool that keeps removing it.
func (j *job) lacksUpgradeFlag(e *extension, name string, flag **bool, remedy string) {
	switch {
	case !isTrue(*flag):
	case e.set.scaleSet == nil:
		j.refuse(e, name+remedy)
	default:
		*flag = nil
		e.set.remark("%s is written without %s, which %s cannot express%s; "+
			"Holdfast will set it again whenever that tool clears it, unless you take it out of ExtensionSet/%s",
			e.Name, name, j.noun, remedy, e.declaration.Name)
	}
}

func (j *job) refusal(s *spec.ExtensionSet, cause string) {
	text := fmt.Sprintf("%s: ExtensionSet/%s: %s", s.Position, s.Name, cause)
	// One extension's values are checked in a row, so repeats are among the latest.
	if !slices.Contains(j.refusals[max(0, len(j.refusals)-20):], text) {
		j.refusals = append(j.refusals, text)
	}
}

// checkSet refuses what no tool can express, and leaves the rest to the tool's own check.
func (j *job) checkSet(s *set) {
	for _, e := range s.extensions {
		if slices.ContainsFunc(s.Exceptions, func(x spec.Exception) bool {
			return j.options.Now.Before(x.Expires) && slices.Contains(x.Extensions, e.Name)
		}) {
			j.refuseWithoutTarget(e, "exceptions: it would install the extension on excepted scale sets too")
		}
		switch {
		case e.RemoveAfter != "":
			j.refuseWithoutTarget(e,
				"removeAfter, or state: absent; take the extension out of that tool's own configuration")
		case e.Absent:
			j.refuseWithoutTarget(e, "state: absent; take the extension out of that tool's own configuration")
		case e.Presence:
			j.refuseWithoutTarget(e, "manage: presence, which gives no version or settings to write")
		case e.Unstated == spec.ProtectedUnknown:
			j.refuse(e,
				"protectedSettings: unknown, and would install it without them; declare them, or write none if it has none")
		default:
			j.checkPresent(e)
			j.check(j, e)
		}
	}
}

func (j *job) checkPresent(e *extension) {
	variables := func(field, text string) {
		for _, variable := range targetVariable.FindAllString(text, -1) {
			j.refuseWithoutTarget(e, variable+" in "+field+", which differs for each scale set")
		}
	}
	variables("settings", string(e.Settings))
	variables("protectedSettings", string(e.ProtectedSettings))
	for _, name := range e.SecretNames {
		variables("the URL of secret "+strconv.Quote(name), e.set.Secrets[name].String())
	}
	if e.FromKeyVault != nil {
		variables("protectedSettingsFromKeyVault", e.FromKeyVault.Secret.String()+e.FromKeyVault.SourceVault)
	}
	literal := func(field string, settings *tree.Node) {
		settings.Walk("", func(key string, n *tree.Node) {
			if n.IsScalar() && spec.LooksSecret(key, n.Text) {
				j.refusal(e.declaration,
					fmt.Sprintf("extension %q: a literal in %s looks like a secret, and is not copied; "+
						"keep it in Key Vault, and refer to it from protectedSettings as ${secret:NAME}", e.Name,
						field))
			}
		})
	}
	literal("settings", e.settings)
	literal("protectedSettings", e.protected)
	if e.ForceUpdateTag != nil && utf8.RuneCountInString(*e.ForceUpdateTag) > spec.MaxForceUpdateTag {
		j.refuse(e,
			fmt.Sprintf("a forceUpdateTag of over %d characters, which only Holdfast digests", spec.MaxForceUpdateTag))
	}
	if e.RequiredAtCreation && j.style == Resources {
		j.refuse(e,
			"requiredAtCreation in --style resources, which adds it after the scale set is made; use --style inline")
	}
}

// fitsFloat reports whether a number is the same after a trip through a 64-bit float.
func fitsFloat(number string) bool {
	f, err := strconv.ParseFloat(number, 64)
	return err == nil && jsonvalue.Equal([]byte(number), strconv.AppendFloat(nil, f, 'g', -1, 64))
}

func isNumber(n *tree.Node) bool { return n.Is(tree.Plain) && n.Text != "true" && n.Text != "false" }

// adviseOfOwnFields names the fields that direct Holdfast itself, and so have no place in an export.
func (j *job) adviseOfOwnFields(s *set) {
	some := func(holds func(*extension) bool) bool { return slices.ContainsFunc(s.extensions, holds) }
	var kept []string
	for _, field := range []struct {
		name string
		set  bool
	}{
		{"match", true}, {"exclude", len(s.Exclude) > 0}, {"mode", s.Mode != spec.Enforce},
		{"undeclared", s.Undeclared != spec.Keep},
		{"keep", len(s.Keep) > 0}, {"write", s.Write != spec.Separate}, {"allowAKSManaged", s.AllowAKSManaged},
		{
			"rollout",
			string(jsonvalue.Encode(s.Rollout)) != string(jsonvalue.Encode(spec.Rollout{
				BatchPercent: spec.DefaultBatchPercent,
			})),
		},
		{"aliases", some(func(e *extension) bool { return len(e.Aliases) > 0 })},
		{"requires", some(func(e *extension) bool { return len(e.Requires) > 0 })},
		{"prerequisites", some(func(e *extension) bool { return e.Prerequisites != nil })},
	} {
		if field.set {
			kept = append(kept, field.name)
		}
	}
	j.notice(s, "only Holdfast acts on %s, so you choose the scale sets that take this, and when",
		strings.Join(kept, ", "))
}

// advise tells the reader what to mind before using a set's text.
func (j *job) advise(s *set) {
	if s.scaleSet == nil {
		j.adviseOfOwnFields(s)
	} else {
		j.adviseOfScaleSet(s)
	}
	for _, e := range s.extensions {
		if secret := wellknown.MissingSecret(&e.Extension); secret != "" {
			j.notice(s, "%s cannot work without %s, which is not declared; add it to what was exported", e.Name, secret)
		}
		if e.protected != nil || e.FromKeyVault != nil {
			j.notice(s,
				"Holdfast cannot verify protected settings that another tool writes, and would write %s again; "+
					"once that tool carries it, declare it with manage: presence", e.Name)
		}
	}
}
