package spec

import (
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"

	"holdfast/internal/document"
)

// literalForm ends a ${word:…} that is meant for the machine, and is then dropped.
const literalForm = "literal"

var (
	// lookalikeForm also finds one that is not closed, or that has a target's variable inside it.
	lookalikeForm = regexp.MustCompile(`\$\{(\s*\w+\s*):([^}$\n]*)(\}|\$\{target:)?`)
	// shellOperand is what follows the colon in the shell's ${x:-word}, ${x:2} and ${x:i:1}.
	shellOperand = regexp.MustCompile(`^([-=+?(].*|[\d\s+*-]*|[\w\s+*-]*:[\w\s+*-]*)$`)
)

// lookalike is one ${word:argument|form} that is not the shell's.
type lookalike struct {
	text, word, argument, form string
	closed                     bool
}

// replaceLookalikes replaces each ${file:…} in a text, and each near miss of one of our words.
func replaceLookalikes(text string, replace func(lookalike) string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return lookalikeForm.ReplaceAllStringFunc(text, func(found string) string {
		parts := lookalikeForm.FindStringSubmatch(found)
		l := lookalike{text: found, word: parts[1], argument: parts[2], closed: parts[3] == "}"}
		if at := strings.LastIndex(l.argument, "|"); at >= 0 {
			l.form = strings.TrimSpace(l.argument[at+1:])
			l.argument = l.argument[:at]
		}
		l.argument = strings.TrimSpace(l.argument)
		byTarget := strings.HasSuffix(found, targetStart)
		isShell := shellOperand.MatchString(l.argument) || !l.closed && !strings.Contains(l.argument, ".")
		if isShell && !byTarget || !l.isFile() && l.meant() == "" {
			return found
		}
		return replace(l)
	})
}

func (l lookalike) isFile() bool { return l.word == "file" }

// literal is the text without its |literal.
func (l lookalike) literal() string { return l.text[:strings.LastIndex(l.text, "|")] + "}" }

// meant returns the reference that the word is a slip for, or "".
func (l lookalike) meant() string {
	word := document.Fold(strings.TrimSpace(l.word))
	switch {
	case !l.closed, holdsSecretAttempt(l.text), holdsTargetAttempt(l.text): // the last two have messages of their own
		return ""
	case word == "filebase64", word == "base64file", word == "file64", word == "file_base64":
		return "${file:PATH|base64}"
	case isSlip(word, "file"):
		return "${file:PATH}"
	case isSlip(word, "secret") && l.word != "secret":
		return "${secret:NAME}"
	case isSlip(word, "target") && l.word != "target":
		return "${target:…}"
	}
	return ""
}

// isSlip allows one wrong letter, or two that have changed places. More would take in PowerShell's ${script:x}.
func isSlip(word, ours string) bool {
	if len(word) > len(ours)+1 {
		return false
	}
	for i := range len(ours) - 1 {
		if word == ours[:i]+ours[i+1:i+2]+ours[i:i+1]+ours[i+2:] {
			return true
		}
	}
	return levenshtein.ComputeDistance(word, ours) <= 1
}

// nearMiss words a slip. It leaves out the argument, which may be a secret put where its name belongs.
func (l lookalike) nearMiss(place string) (cause, remedy string) {
	return "${" + l.word + ":…} in " + place + " is not a reference, and would stay as text", "did you mean " +
		l.meant() + "?"
}

func holdsLookalike(text string) (holds bool) {
	replaceLookalikes(text, func(lookalike) string {
		holds = true
		return ""
	})
	return holds
}
