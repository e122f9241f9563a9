package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"holdfast/internal/phrase"
)

// The readers here give a zero value for a field that was left out, and also
// for one that they have reported.

// rawText reads a scalar as it is spelled, so 1.10 and true are text too.
func (p *parser) rawText(f field) (string, bool) {
	switch {
	case !f.given():
	case !f.isScalar():
		p.fail(f.line, f.name+" must be a single value, but is "+f.describe(), "give one value, in quotes if it holds punctuation")
	case f.isBlank() || f.isNull():
		p.fail(f.line, f.name+" is empty", "give it a value, or remove it")
	case !p.refuseReference(f.node, f.name):
		return f.text, true
	}
	return "", false
}

// text is rawText for fields in which surrounding space means nothing.
func (p *parser) text(f field) (string, bool) {
	s, ok := p.rawText(f)
	if s = strings.TrimSpace(s); ok && s == "" {
		p.fail(f.line, f.name+" is empty", "give it a value, or remove it")
	}
	return s, s != ""
}

// matching reads text of a limited length and form.
func (p *parser) matching(f field, form *regexp.Regexp, most int, remedy string) string {
	s, ok := p.text(f)
	switch {
	case !ok || !p.fits(f, most):
	case !form.MatchString(s):
		p.fail(f.line, quote(s)+" is not valid in "+f.name, remedy)
	default:
		return s
	}
	return ""
}

func (p *parser) fits(f field, most int) bool {
	if utf8.RuneCountInString(f.text) <= most {
		return true
	}
	p.fail(f.line, fmt.Sprintf("%s is longer than the limit of %d characters", f.name, most), "shorten it")
	return false
}

// lazyForm is for patterns with large counts, which would otherwise add milliseconds to every start.
func lazyForm(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var nameForm = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]*\w)?$`)

// name reads a name that is safe in Kind/name, in a URL path and in a file name.
func (p *parser) name(f field) string {
	return p.matching(f, nameForm, MaxNameLength,
		"use ASCII letters, digits, '.', '_' and '-', start with a letter or digit, and do not end in '.' or '-'")
}

func (p *parser) boolean(f field) *bool {
	s, ok := p.text(f)
	if !ok {
		return nil
	}
	switch fold(s) {
	case "true", "yes", "on":
		return new(true)
	case "false", "no", "off":
		return new(false)
	}
	p.fail(f.line, f.name+" cannot be "+quote(s), "use true or false")
	return nil
}

func isTrue(b *bool) bool { return b != nil && *b }

func (p *parser) wholeNumber(f field, least, most int) int {
	s, ok := p.text(f)
	if !ok {
		return 0
	}
	// A leading zero means octal to some readers of YAML.
	n, err := strconv.Atoi(s)
	if err != nil || n < least || n > most || strconv.Itoa(n) != s {
		p.fail(f.line, f.name+" cannot be "+quote(s), fmt.Sprintf("give a whole number from %d to %d", least, most))
		return 0
	}
	return n
}

// choose reads one of the choices, in any letter case.
func choose[T ~string](p *parser, f field, choices ...T) T {
	s, ok := p.text(f)
	if !ok {
		return ""
	}
	words := make([]string, len(choices))
	for i, choice := range choices {
		if words[i] = string(choice); strings.EqualFold(s, words[i]) {
			return choice
		}
	}
	p.fail(f.line, f.name+" cannot be "+quote(s), p.suggest(s, words, "use "+phrase.Or(words)))
	return ""
}

// entries returns a list's items, taking a single value for a list of one.
func (f field) entries() []field {
	if !f.given() {
		return nil
	}
	var items []field
	for _, n := range f.each() {
		items = append(items, field{f.name, n})
	}
	return items
}

// filled is entries for a list that would be misread if it were empty: as
// "none" by some readers, and as "any" by others.
func (p *parser) filled(f field) []field {
	items := f.entries()
	if f.given() && len(items) == 0 {
		p.fail(f.line, f.name+" is an empty list", "list at least one value, or remove it")
	}
	return items
}

// foldedSet reads values whose order and letter case mean nothing.
func foldedSet(items []field, read func(field) string) []string {
	var values []string
	for _, item := range items {
		values = append(values, fold(read(item)))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// mention is a name, and the line that mentions it.
type mention struct {
	name string
	line int
}

func (p *parser) mentions(f field) []mention {
	var found []mention
	for _, item := range f.entries() {
		if name := p.name(item); name != "" {
			found = append(found, mention{name, item.line})
		}
	}
	return found
}
