package spec

import (
	"regexp"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/document/tree"
)

const placeholderStart = "${fill:"

// A name starts with a letter, which passes over the shell's ${fill:-x} and ${fill:0:4}.
var placeholderForm = regexp.MustCompile(`\$\{fill:([A-Za-z_][\w.-]*)\}`)

// Placeholder returns the text that stands for a value which a person must supply.
func Placeholder(name string) string { return placeholderStart + name + "}" }

// ReplacePlaceholders replaces every ${fill:NAME} in one string.
func ReplacePlaceholders(text string, value func(name string) string) string {
	if !strings.Contains(text, placeholderStart) {
		return text
	}
	return placeholderForm.ReplaceAllStringFunc(text, func(found string) string {
		return value(found[len(placeholderStart) : len(found)-1])
	})
}

// refusePlaceholders reports each placeholder in a document.
func refusePlaceholders(r *document.Reader, n *tree.Node) {
	ReplacePlaceholders(n.Text, func(name string) string {
		r.Fail(n.Line, "the placeholder "+document.Quote(name)+" is not filled in",
			"replace all of ${fill:…} with its value")
		return ""
	})
	for _, item := range n.Items {
		refusePlaceholders(r, item)
	}
	for _, m := range n.Members {
		refusePlaceholders(r, m.KeyNode)
		refusePlaceholders(r, m.Value)
	}
}

// LooksLikeReference reports whether a declaration would take some of this
// text for a secret, a target's variable, a file or a placeholder, or refuse it as a slip for one.
func LooksLikeReference(text string) bool {
	return holdsSecretAttempt(text) || holdsTargetAttempt(text) || holdsLookalike(text) ||
		placeholderForm.MatchString(text)
}
