// Package importer turns what a team has already, live scale sets or another
// tool's files, into declarations.
//
// Each reader builds declarations as trees. Whatever a person should know is a
// comment on the value that it concerns, and whatever they must supply is a
// placeholder in its text. Both are listed again in the result's notes.
package importer

import (
	"errors"
	"fmt"
	"strings"

	"holdfast/internal/convert/origin"
	"holdfast/internal/document"
	"holdfast/internal/document/tree"
	"holdfast/internal/spec"
)

// Declaration is one document of the output.
type Declaration struct {
	Kind, Name string
	Text       []byte
}

// Result is an import.
type Result struct {
	Declarations []Declaration
	// Notes repeat every comment in the declarations.
	Notes []string
	// Placeholders counts the places to fill in.
	Placeholders int
}

// Text returns the declarations as one file.
func (r *Result) Text() (text []byte) {
	for i, d := range r.Declarations {
		if i > 0 {
			text = append(text, "---\n"...)
		}
		text = append(text, d.Text...)
	}
	return text
}

// Input is a file to import.
type Input struct {
	Format string
	File   spec.File
	// More are further files, which only Azure Policy takes.
	More []spec.File
	// Parameters is the parameters file of an ARM template or a policy, or nil.
	Parameters *spec.File
	// Extensions are globs that pick extensions by name or type. Without any, all are imported.
	Extensions []string
}

// session is one import.
type session struct {
	Input
	// err is the first fault in the input. Readers go on, and their work is thrown away.
	err       error
	documents []*draft
	// notes concern the input as a whole.
	notes    []string
	names    map[string]int // how often each name has been asked for
	unknowns []*unknown
	markers  map[string]string // by the unknown's identity
	taken    map[*tree.Node]bool
	// secrets are values that the input shows to be secret, wherever else they turn up.
	secrets map[string]bool
	scrub   *strings.Replacer

	// noted are the notes of exports.
	// origins has them by each protected extension's name, in lower case, and exports by all their names.
	noted            map[string]bool
	origins, exports map[string][]origin.Note

	// variables are a clusterctl template's, by the numbers of their stand-ins.
	variables []variable
	// templated is that of the format.
	templated bool
	choice    choice
	// subject is what a policy is being worked out for, and otherwise nil.
	subject *subject
	// defaults name the variables and parameters whose defaults were taken.
	defaults []string
	// templates counts the ARM templates read, depth the nesting of what is being worked out, and spent its cost.
	templates, depth, spent int
}

const (
	// maxSpent bounds, in bytes, what templates may be worked out to: a few lines can double a value many times.
	maxSpent = 128 << 20
	// valueCost is what a value costs besides its text.
	valueCost = 128
)

// spend counts a cost, and reports whether the work may go on.
func (s *session) spend(cost int) bool {
	s.spent += cost
	if s.spent > maxSpent {
		s.fail(0, "worked out, the template grows past the limit of %d MiB; split it", maxSpent>>20)
	}
	return s.err == nil
}

func newSession(in Input) *session {
	return &session{
		Input:   in,
		names:   map[string]int{},
		markers: map[string]string{},
		taken:   map[*tree.Node]bool{},
		secrets: map[string]bool{},
		noted:   map[string]bool{},
		origins: map[string][]origin.Note{},
		exports: map[string][]origin.Note{},
		choice:  choice{used: map[string]bool{}},
	}
}

// ErrParameters refuses a parameters file beside a format that takes none.
var ErrParameters = errors.New("--parameters is only for --from arm and --from policy")

// Import reads a file.
func Import(in Input) (*Result, error) {
	f, err := findFormat(in.Format)
	if err != nil {
		return nil, err
	}
	switch {
	case in.Parameters != nil && !f.parameters:
		return nil, ErrParameters
	case len(in.Extensions) > 0 && !f.extensions:
		return nil, errors.New("--extension is only for formats that give ExtensionSets, and " + f.name + " gives none")
	case len(in.More) > 0 && f.name != "policy":
		return nil, errors.New("give one FILE; to import several, run import for each with the same --out")
	}
	s := newSession(in)
	s.templated = f.templated
	if f.name == "policy" {
		err = s.readPolicyFiles(f)
	} else {
		err = s.readFile(f)
	}
	if err != nil {
		return nil, err
	}
	if len(s.defaults) > 0 {
		s.note("the template's defaults are taken for %s; check them against what you deploy with",
			strings.Join(distinct(s.defaults), ", "))
	}
	return s.finish()
}

func (s *session) readFile(f format) error {
	documents, err := s.open(f)
	if err == nil {
		f.read(s, documents)
	}
	return err
}

func (s *session) fail(line int, format string, args ...any) {
	if s.err == nil {
		s.err = problem(s.File.Name, line, fmt.Sprintf(format, args...))
	}
}

func problem(file string, line int, cause string) error {
	return &document.Error{
		Problems: []document.Problem{{Position: document.Position{File: file, Line: line}, Cause: cause}},
	}
}

func (s *session) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// remark adds a comment to a value of the output, and returns the value.
func remark(n *tree.Node, format string, args ...any) *tree.Node {
	n.Comments = append(n.Comments, fmt.Sprintf(format, args...))
	return n
}

// unique returns the name, with a number if that scope has it already in any letter case.
func (s *session) unique(scope, name string) string {
	key := func(name string) string { return scope + "/" + strings.ToLower(name) }
	chosen := name
	for s.names[key(chosen)] > 0 {
		s.names[key(name)]++
		chosen = fmt.Sprintf("%s-%d", name, s.names[key(name)])
	}
	s.names[key(chosen)]++
	return chosen
}

// distinct drops empty words, and repeats in any letter case.
func distinct(words []string) (kept []string) {
	seen := map[string]bool{"": true}
	for _, word := range words {
		if key := strings.ToLower(word); !seen[key] {
			seen[key], kept = true, append(kept, word)
		}
	}
	return kept
}
