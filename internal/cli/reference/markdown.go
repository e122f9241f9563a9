package main

import (
	"regexp"
	"strings"
)

// literal matches what is typed as it stands, in a text that was written for a terminal or an editor.
var literal = regexp.MustCompile(strings.Join([]string{
	`--[a-z][a-z-]*`,
	`\$?HOLDFAST_\w+`,
	`\$?\{[^}]+\}`,
	`\[[\d, ]*\]`,
	`\S*[*\\\[<]\S*[^\s.,;]`, // any other word with markup in it
	`[*?]`,
	`\b[a-z]+[A-Z]\w*`,
}, "|"))

// leadingValue matches a word in lower case that starts a sentence, which is then a value.
var leadingValue = regexp.MustCompile(`(^|\. )([a-z][a-z.]*[a-z])([ ,])`)

// markdown sets the literals of a plain text as code, so that none is taken for markup.
func markdown(plain string) string { return literal.ReplaceAllString(plain, "`$0`") }

// sentences is markdown for a text that is in whole sentences.
func sentences(plain string) string {
	return leadingValue.ReplaceAllString(markdown(plain), "$1`$2`$3")
}

// oneLine joins the lines of a comment.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// link leads to a heading of the same page.
func link(text, heading string) string {
	return "[" + text + "](#" + strings.ToLower(strings.ReplaceAll(heading, " ", "-")) + ")"
}
