package spec

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// The readers here are for what Kubernetes itself defines, whoever runs it.

const (
	labelName  = `([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?`
	labelValue = `([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?`
)

var (
	labelNameForm  = lazyForm(`^` + labelName + `$`)
	labelValueForm = lazyForm(`^` + labelValue + `$`)
	taintForm      = lazyForm(`^` + labelName + `(=` + labelValue + `)?:(NoSchedule|PreferNoSchedule|NoExecute)$`)
)

func (p *parser) nodeLabel(name, value field) (string, string) {
	const rule = "up to 63 letters, digits, '.', '_' and '-', starting and ending with a letter or digit"
	key := p.matching(name, labelNameForm(), MaxPatternLength, "use "+rule+", after an optional domain and '/'")
	if strings.HasPrefix(key, "kubernetes.azure.com/") {
		p.fail(name.line, "Azure keeps the label "+quote(key)+" for itself", "use another prefix")
	}
	text, ok := p.rawText(value)
	if ok && !labelValueForm().MatchString(text) {
		p.fail(value.line, quote(text)+" is not valid for "+value.name, "use "+rule)
	}
	return key, text
}

func (p *parser) taints(f field) (taints []string) {
	seen := map[string]bool{}
	for _, item := range f.entries() {
		taint := p.matching(item, taintForm(), MaxPatternLength, "write it as key=value:NoSchedule; the other effects are PreferNoSchedule and NoExecute")
		if taint != "" && seen[TaintKey(taint)] {
			p.fail(item.line, "taint "+quote(taint)+" repeats an earlier one's key and effect", "keep one of them")
		}
		seen[TaintKey(taint)], taints = true, append(taints, taint)
	}
	slices.Sort(taints)
	return taints
}

// TaintKey is a taint without its value: a node holds one taint for each.
func TaintKey(taint string) string {
	pair, effect, _ := strings.Cut(taint, ":")
	key, _, _ := strings.Cut(pair, "=")
	return key + ":" + effect
}

// CompareKubernetesVersions compares Kubernetes versions as far as both go, so 1.33 equals 1.33.2, and "" equals any.
func CompareKubernetesVersions(a, b string) int {
	if a == "" || b == "" {
		return 0
	}
	left, right := strings.Split(a, "."), strings.Split(b, ".")
	for i := range min(len(left), len(right)) {
		x, _ := strconv.Atoi(left[i])
		y, _ := strconv.Atoi(right[i])
		if x != y {
			return cmp.Compare(x, y)
		}
	}
	return 0
}
