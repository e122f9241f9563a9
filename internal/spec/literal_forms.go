package spec

import (
	"slices"
	"strings"

	"holdfast/internal/document"
)

// The pieces of the patterns below, all of which are matched against lower case.
const (
	openQuote = `\\?["']?`
	// firstLiteral starts a value that is not a variable, a placeholder, a command's output or another option.
	firstLiteral = `[^\s"'\\$%<{(;&|)=\x60-]`
	literalStart = openQuote + firstLiteral + `[^\s"';&]`
	// sameCommand is the arguments that may lie between a program and its option.
	sameCommand = `(?:[^\n;|&]|&[^&\s]|\\\n)*?\s`
	secretWord  = `(?:(?:account|access|activation|api|auth|certificate|license|secret|shared|workspace)[_-]?key|password|passwd|passphrase|secret|token)`
)

// secretForm is a shape that gives a secret away under any key.
type secretForm struct {
	// words save most text the cost of the pattern: it must hold one of them.
	words   []string
	pattern document.Form
}

func shapeOf(pattern string, words ...string) secretForm {
	return secretForm{words, document.NewForm(pattern)}
}

var secretForms = []secretForm{
	// Secrets that are known by their own look.
	shapeOf(`-----begin [a-z ]*private key`, "private key"),
	shapeOf(`eyj[\w-]{5,}\.eyj[\w-]{5,}\.`, ".eyj"),
	shapeOf(
		`\b(gh[pousr]_|github_pat_|dckr_pat_|[sr]k_live_)[a-z\d]\w{15}`,
		"ghp_",
		"gho_",
		"ghu_",
		"ghs_",
		"ghr_",
		"_pat_",
		"k_live_",
	),
	shapeOf(`\b(glpat-|glrt-|xox[abprs]-|tskey-|hvs\.)[\w-]{16}`, "glpat-", "glrt-", "xox", "tskey-", "hvs."),
	shapeOf(`\bakia[a-z2-7]{16}\b`, "akia"),
	shapeOf(`\dq~[\w~.-]{31}`, "q~"),

	// URLs.
	shapeOf(`://[^\s/:@]*:[^\s/@$<][^\s/@]*@`, "@"),
	shapeOf(`https?://\w[\w.~%+=-]{3,}:?@`, "@"),
	shapeOf(`\bsig=[\w%+/]{8}`, "sig="),
	shapeOf(`[?&](amp;)?(code|key|auth|pwd|pass|jwt|sas|subscription-key|[\w-]*signature)=[\w-][\w.~%+/-]{3}`,
		"?", "&"),
	shapeOf(`hooks\.slack\.com/services/\w+/\w+/\w`, "hooks.slack"),
	shapeOf(`/incomingwebhook/\w`, "/incomingwebhook/"),

	// Headers.
	shapeOf(`bearer +[\w.~+/-]{16}`, "bearer "),
	shapeOf(`authorization`+openQuote+` *[:=] *`+openQuote+`([\w-]+ +[\w+/]|[\w.~+/=-]{16})`, "authorization"),
	shapeOf(
		`\b(x-[\w-]*(key|token)|api-?key|private-token|[\w-]*subscription-key)`+openQuote+` *: *`+literalStart,
		"key",
		"token",
	),

	// Assignments and options.
	shapeOf(secretWord+`(=|\\?": *\\?"| += +\\?["'])`+literalStart, "key", "pass", "secret", "token"),
	shapeOf(`(;\s*pwd|[_-](pass|pwd|pw|pat))=`+literalStart, "pw", "pass=", "pat="),
	shapeOf(
		`(^|\s)--?([a-z-]*`+secretWord+`|pass|pwd?) +`+openQuote+firstLiteral,
		"key",
		"pass",
		"secret",
		"token",
		"-pw",
	),
	shapeOf(`\s[/-](password|passwd|pass|pwd):`+literalStart, "pass", "pwd:"),

	// Options that mean a password only to certain programs.
	shapeOf(`\bcurl\b`+sameCommand+`(-[a-z]*u *|--(proxy-)?user[ =] *)`+openQuote+
		`([^\s:"'-][^\s:"']*)?:`+`[^\s"'\\$%<{(;&|/\x60]`, "curl"),
	shapeOf(`\bcurl\b`+sameCommand+`(-[a-z]*u|--user)[ =] *`+openQuote+`[\w-]{16,}:(\s|\\?["']|$)`, "curl"),
	shapeOf(`\bsshpass +-p *`+literalStart, "sshpass"),
	shapeOf(
		`\b((az|docker|podman|helm|oras|oc)( \w+)? login|sqlcmd)\b`+sameCommand+`-p *`+literalStart,
		" login",
		"sqlcmd",
	),
	shapeOf(`\b(mysql\w*|mariadb)\b`+sameCommand+`-p`+openQuote+`\d*[^\s\d"'\\$%<{(;&|\x60]`, "mysql", "mariadb"),
	shapeOf(`:[^\s"'$|]+\\?["']? *\| *(sudo )?chpasswd`, "chpasswd"),
	shapeOf(`\bnet user +[^\s/]+ +`+openQuote+`[^\s"'\\$%<{(;&|/*>]`, "net user"),
	shapeOf(`\bnet use\b`+sameCommand+`(["']?\\\\\S+|/u(ser)?:\S+) +`+openQuote+`[^\s"'\\$%<{(;&|/*>\d]`, "net use "),
	shapeOf(`convertto-securestring +(-\w+ +)*`+literalStart, "convertto-securestring"),
	shapeOf(`["'][^\s"'$]+\\?["'] *\| *convertto-securestring`, "convertto-securestring"),
	shapeOf(`networkcredential(\]::new)? *\([^,()]*, *\\?["']`+firstLiteral, "networkcredential"),
}

// harmless matches what fits one of the forms, and is no secret: a switch, an option that takes
// no value, the account's name that Azure Repos and Bitbucket put into a URL to clone, and
// DSC's pointer to a protected setting.
var harmless = document.NewForm(
	`=["']?(true|false)\b|--(no|ask)-[a-z-]+|://[\w-]{1,31}@(dev\.azure\.com|bitbucket\.org)/` +
		`|"privatesettingsref:[\w.-]+\\?"`,
)

// plainVariables takes the colon out of variables, where it would read as the one before a password.
var plainVariables = strings.NewReplacer("$env:", "$", "${env:", "${", targetStart, "${")

// holdsSecretForm reports whether text has one of the shapes that give a secret away.
func holdsSecretForm(text string) bool {
	text = plainVariables.Replace(strings.ToLower(text))
	holds := func(word string) bool { return strings.Contains(text, word) }
	for _, form := range secretForms {
		if !slices.ContainsFunc(form.words, holds) || !form.pattern.MatchString(text) {
			continue
		}
		if form.pattern.MatchString(harmless().ReplaceAllString(text, " ;")) {
			return true
		}
	}
	return false
}
