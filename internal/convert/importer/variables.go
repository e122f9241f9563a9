package importer

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"holdfast/internal/document/tree"
)

// variable is a ${NAME} in a clusterctl template.
type variable struct {
	name string
	// operator is what follows the name, with any variable in it as a stand-in.
	operator string
}

// maxNesting bounds variables within the defaults of variables.
const maxNesting = 8

var (
	// stored finds what only an API server writes. Its objects are no templates: their ${HOME} is the shell's.
	stored       = regexp.MustCompile(`(?im)^\s*"?resourceVersion"?\s*:`)
	variableName = regexp.MustCompile(`^\$\{ *([A-Za-z_]\w*) *`)
	defaultValue = regexp.MustCompile(`^:?[-=]`)
)

// standIn is a word that YAML takes anywhere, as it does not take braces.
// Its first character is from Unicode's private use area.
const standIn = "\U000F4846var"

var standInForm = regexp.MustCompile(standIn + `(\d+)_`)

// prepareTemplate puts stand-ins in place of variables, and reads $$ as $, as clusterctl does.
func (s *session) prepareTemplate(text []byte) []byte {
	if !bytes.Contains(text, []byte("${")) || stored.Match(text) {
		return text
	}
	if bytes.Contains(text, []byte(standIn)) {
		s.fail(0, "the template holds the private character U+F4846; remove it")
		return text
	}
	numbers := map[variable]int{}
	var out []byte
	for line := range bytes.Lines(text) {
		out = append(out, s.standIns(line, numbers)...)
	}
	return out
}

// standIns rewrites one line. A variable that is not closed on it stays as text.
func (s *session) standIns(line []byte, numbers map[variable]int) (out []byte) {
	var open []int // where each unclosed variable starts in out
	for i := 0; i < len(line); i++ {
		switch rest := line[i:]; {
		case bytes.HasPrefix(rest, []byte("$$")):
			i++
		case len(open) < maxNesting && bytes.HasPrefix(rest, []byte("${")) && variableName.Match(rest):
			open = append(open, len(out))
		case rest[0] == '}' && len(open) > 0:
			start := open[len(open)-1]
			open = open[:len(open)-1]
			head := variableName.FindSubmatch(out[start:])
			v := variable{string(head[1]), string(out[start+len(head[0]):])}
			if _, seen := numbers[v]; !seen {
				numbers[v] = len(s.variables)
				s.variables = append(s.variables, v)
			}
			out = append(out[:start], standIn+strconv.Itoa(numbers[v])+"_"...)
			continue
		}
		out = append(out, line[i])
	}
	return out
}

// expand copies a value, with each variable as its default or else as an unknown.
func (s *session) expand(n *tree.Node) *tree.Node {
	n = transform("", n, func(_ string, leaf *tree.Node) *tree.Node {
		leaf.Text = s.expandText(leaf.Text, leaf.Is(tree.Plain), 0)
		return leaf
	})
	n.Walk("", func(_ string, object *tree.Node) {
		for i, m := range object.Members {
			object.Members[i].Key = s.expandText(m.Key, true, 0)
		}
	})
	return n
}

func (s *session) expandText(text string, unquoted bool, depth int) string {
	if !strings.Contains(text, standIn) {
		return text
	}
	return standInForm.ReplaceAllStringFunc(text, func(found string) string {
		number, err := strconv.Atoi(found[len(standIn) : len(found)-1])
		if err != nil || number >= len(s.variables) || depth > maxNesting {
			return found
		}
		v := s.variables[number]
		sign := defaultValue.FindString(v.operator)
		if sign == "" || soundsSecret(v.name) {
			u := unknown{name: v.name, why: "the template's variable " + v.name, secret: soundsSecret(v.name)}
			if strings.Contains(strings.ToLower(v.name), "subscription") {
				u.sample = sampleGUID
			}
			if sign != "" || v.operator == "" {
				return s.mark("variable "+v.name, u)
			}
			u.why += ", as the template alters it"
			return s.mark("variable "+v.name+v.operator, u)
		}
		value := v.operator[len(sign):]
		if !s.spend(len(value)) {
			return ""
		}
		last := len(value) - 1
		if unquoted && found == text && last > 0 && value[0] == value[last] && strings.ContainsAny(value[:1], `"'`) {
			value = value[1:last] // YAML would have taken these quotes
		}
		s.defaults = append(s.defaults, v.name)
		return s.expandText(value, false, depth+1)
	})
}
