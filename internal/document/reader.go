// Package document reads YAML and JSON into a tree, and the tree into structs.
// It knows no kind of declaration.
//
// A Table lists the fields of one sort of object, once each. The check for
// unknown keys, the reading of values and the JSON Schema all follow from it.
package document

import (
	"bytes"
	"errors"
	"path"
	"strings"

	"holdfast/internal/document/textfile"
	"holdfast/internal/document/tree"
)

// Reader reads the files of one source, and collects their problems. It reads
// on past a problem, so that one run reports them all.
type Reader struct {
	// File is the file that problems are reported in.
	File string
	// OtherNames maps what other tools call a field, in lower case and without '_', to its name here.
	OtherNames map[string]string
	// CheckText, if set, sees each value that is read as text. It reports what it refuses, and then returns false.
	CheckText func(*Reader, Value) bool
	// Expand, if set, is what Expanded does.
	Expand func(*Reader, Value) Value

	Problems []Problem
	// Notices are worth a person's attention, and stop nothing.
	Notices []Problem
	// Refusals are the notices that stop a new source, but not one that is in use.
	Refusals []Problem

	total weight
}

// At returns a place in the current file.
func (r *Reader) At(line int) Position { return Position{File: r.File, Line: line} }

// Fail reports a problem.
func (r *Reader) Fail(line int, cause, remedy string) {
	r.Problems = append(r.Problems, r.At(line).Problem(cause, remedy))
}

// Blame reads a value. If it is a single one, the problems that arise meanwhile are marked InValue.
func (r *Reader) Blame(v Value, read func()) {
	before := len(r.Problems)
	read()
	if !v.IsScalar() {
		return
	}
	for i := before; i < len(r.Problems); i++ {
		r.Problems[i].InValue = true
	}
}

// Expanded is for a field whose text may refer to files. It returns the value with their content in place.
func (r *Reader) Expanded(v Value) Value {
	if r.Expand == nil {
		return v
	}
	return r.Expand(r, v)
}

// Notice reports what is worth knowing.
func (r *Reader) Notice(line int, cause, remedy string) {
	r.Notices = append(r.Notices, r.At(line).Problem(cause, remedy))
}

// RefuseNew reports a notice that is also a refusal.
func (r *Reader) RefuseNew(line int, cause, remedy string) {
	r.Notice(line, cause, remedy)
	r.Refusals = append(r.Refusals, r.At(line).Problem(cause, remedy))
}

// OverLimit reports whether what has been read passes the limits on values or size.
func (r *Reader) OverLimit() bool { return r.total.exceeded() }

// Open makes a file the current one, and returns its documents as far as they can be read.
// An alias shares its anchor's node.
func (r *Reader) Open(file string, data []byte) (documents []*tree.Node, complete bool) {
	r.File = file
	documents, bad := readDocuments(file, data, &r.total)
	if bad != nil {
		r.Fail(bad.line, bad.cause, bad.remedy)
	}
	return documents, bad == nil
}

// EmbeddedJSON reads the JSON values that a string holds.
func (r *Reader) EmbeddedJSON(v Value) (values []*tree.Node, ok bool) {
	values, bad := readJSON([]byte(v.Text), &r.total, v.Line)
	if bad != nil {
		r.Fail(v.Line, "in the string given as "+v.Name+", "+bad.cause, bad.remedy)
	}
	return values, bad == nil
}

// readDocuments returns the file's documents, up to its first fault.
func readDocuments(file string, data []byte, total *weight) ([]*tree.Node, *fault) {
	text, err := textfile.Decode(data)
	if bad, ok := errors.AsType[*textfile.Error](err); ok {
		return nil, newFault(bad.Line, bad.Cause, textfile.Remedy)
	}
	// YAML parsers do not take all of JSON, so JSON has a reader of its own.
	if strings.EqualFold(path.Ext(file), ".json") {
		return readJSON(text, total, 0)
	}
	if bytes.IndexAny(bytes.TrimSpace(text), "{[") == 0 {
		attempt := *total
		documents, bad := readJSON(text, &attempt, 0)
		if bad == nil || !bad.notJSON {
			*total = attempt
			return documents, bad
		}
	}
	return readYAML(text, total)
}
