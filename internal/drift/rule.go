package drift

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"holdfast/internal/spec"
)

// Rule names extensions as PUBLISHER/TYPE, with the globs of declarations. Any
// one extension that fits meets it, so Linux and Windows twins can be one rule.
type Rule string

// ruleForm is slow to compile, and few commands need it.
var ruleForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.*?-]{1,256}/[\w.*?-]{1,256}$`) })

// ParseRules checks what a person has typed.
func ParseRules(texts []string) ([]Rule, error) {
	var rules []Rule
	seen := map[string]bool{}
	for _, text := range texts {
		if text = strings.TrimSpace(text); !ruleForm().MatchString(text) {
			return nil, fmt.Errorf(
				"%.100q is not one PUBLISHER/TYPE, such as Microsoft.Azure.Monitor/AzureMonitor*Agent",
				text)
		}
		if key := strings.ToLower(text); !seen[key] {
			seen[key], rules = true, append(rules, Rule(text))
		}
	}
	return rules, nil
}

// Fits reports whether the rule takes in a publisher/type, in any letter case.
func (r Rule) Fits(handler string) bool {
	if !strings.ContainsAny(string(r), "*?") {
		return strings.EqualFold(string(r), handler) // a report asks this for each group of machines
	}
	return spec.Glob(string(r), handler)
}
