package spec

import (
	"regexp"
	"strings"
)

const blankStart = "${fill:"

// A name starts with a letter, which passes over the shell's ${fill:-x} and ${fill:0:4}.
var blankForm = regexp.MustCompile(`\$\{fill:([A-Za-z_][\w.-]*)\}`)

// Blank returns the text that stands for a value which a person must supply.
func Blank(name string) string { return blankStart + name + "}" }

// ReplaceBlanks replaces every ${fill:NAME} in one string.
func ReplaceBlanks(text string, value func(name string) string) string {
	if !strings.Contains(text, blankStart) {
		return text
	}
	return blankForm.ReplaceAllStringFunc(text, func(found string) string {
		return value(found[len(blankStart) : len(found)-1])
	})
}

// blanks reports each blank in a document, and whether there was one. Such a
// document is read no further: every other check would only fault the blanks again.
func (p *parser) blanks(n *node) (found bool) {
	ReplaceBlanks(n.text, func(name string) string {
		found, p.partial = true, true
		p.fail(n.line, "the blank "+quote(name)+" is not filled in", "replace all of ${fill:…} with its value")
		return ""
	})
	for _, item := range n.items {
		found = p.blanks(item) || found
	}
	for _, m := range n.members {
		found = p.blanks(m.key) || found
		found = p.blanks(m.value) || found
	}
	return found
}

// LooksLikeReference reports whether a declaration would take some of this
// text for a secret, a target's variable or a blank, or refuse it as a slip for one.
func LooksLikeReference(text string) bool {
	return strings.Contains(text, "${") && (attempt.MatchString(text) || targetAttempt.MatchString(text) || blankForm.MatchString(text))
}
