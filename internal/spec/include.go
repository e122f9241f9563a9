package spec

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"holdfast/internal/document"
	"holdfast/internal/document/textfile"
	"holdfast/internal/document/tree"
)

// The forms of ${file:PATH|FORM}, beside literalForm.
const (
	base64Form = "base64"
	// utf16Form is what PowerShell's -EncodedCommand takes.
	utf16Form = "base64-utf16"
)

const ifLiteral = "; if the text is meant for the machine, end it with |literal}"

// Included is a file that a declaration refers to.
type Included struct {
	// Name is its path, on the same terms as the name of the declaration's file.
	Name string
	// Data is UTF-8 with LF line ends, unless it is Binary.
	Data   []byte
	Binary bool
}

// includer puts files in the place of ${file:PATH}, while a source is read.
type includer struct {
	// file is the one that is being read.
	file     File
	included map[string]Included
	// size counts every use of a file.
	size int
	// used is set once a text has come out otherwise than it is written.
	used bool
	// literals are the references that have been left as text, in a file that is Literal.
	literals []string
}

// expand is the reader's Expand. A value that cannot be expanded is reported, and stays as it is.
func (in *includer) expand(r *document.Reader, v document.Value) document.Value {
	if !v.IsSingle() {
		return v
	}
	text := replaceLookalikes(v.Text, func(l lookalike) string { return in.replace(r, v, l) })
	if text == v.Text {
		return v
	}
	in.used = true
	v.Node = &tree.Node{Kind: tree.Text, Line: v.Line, Text: text}
	return v
}

func (in *includer) replace(r *document.Reader, v document.Value, l lookalike) string {
	switch {
	case in.file.Literal && l.isFile():
		in.literals = append(in.literals, l.text)
		r.RefuseNew(v.Line, "${file:…} in "+v.Name+" stays as text, as it was before Holdfast read files",
			"end it with |literal}")
		return l.text
	case l.closed && l.form == literalForm && !in.file.Literal:
		return l.literal()
	case !l.isFile():
		cause, remedy := l.nearMiss(v.Name)
		r.RefuseNew(v.Line, cause, remedy+" If not, end it with |literal}")
		return l.text
	case in.size > MaxIncludedTotal:
		return l.text // that has been reported
	}
	text, problem := in.content(r, l)
	in.size += len(text)
	if in.size > MaxIncludedTotal {
		problem = &document.Problem{
			Cause: fmt.Sprintf("the files that the declarations take in pass the limit of %d MiB, counting each use",
				MaxIncludedTotal>>20),
			Remedy: "have the machines download the larger ones",
		}
	}
	if problem != nil {
		r.Fail(v.Line, problem.Cause, problem.Remedy)
		return l.text
	}
	if l.form == "" {
		checkIncludedText(r, v.Line, l.argument, text)
	}
	return text
}

func (in *includer) content(r *document.Reader, l lookalike) (string, *document.Problem) {
	switch {
	case !l.closed:
		return "", &document.Problem{
			Cause:  "a ${file:…} is not closed, or its path varies",
			Remedy: "write ${file:PATH}, with a fixed path",
		}
	case !slices.Contains([]string{"", base64Form, utf16Form}, l.form):
		return "", &document.Problem{
			Cause: "${file:…} has no form " + document.QuoteKey(l.form),
			Remedy: r.Suggest(l.form, []string{base64Form, utf16Form, literalForm},
				"use |base64, |base64-utf16 or |literal"),
		}
	}
	file, problem := in.read(l.argument)
	if problem != nil {
		return "", problem
	}
	if file.Binary {
		if l.form != base64Form {
			return "", includeProblem(l.argument, "is not text", "take it in with |base64")
		}
		return base64.StdEncoding.EncodeToString(file.Data), nil
	}
	text := string(file.Data)
	if isBatchFile(file.Name) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if l.form == "" {
		return text, nil
	}
	return encodeIncluded(l, text)
}

// isBatchFile picks out what cmd.exe runs, which misses labels in a file with LF line ends.
func isBatchFile(name string) bool {
	return slices.Contains([]string{".bat", ".cmd"}, strings.ToLower(filepath.Ext(name)))
}

// encodeIncluded refuses what the encoding would hide from later checks.
func encodeIncluded(l lookalike, text string) (string, *document.Problem) {
	const asArgument = "pass the value to the script from outside it, or take the file in without base64"
	switch {
	case holdsSecretAttempt(text), holdsTargetAttempt(text), placeholderForm.MatchString(text):
		return "", includeProblem(l.argument,
			"holds a ${secret:…}, ${target:…} or ${fill:…}, which cannot be filled in within base64", asArgument)
	case LooksSecret("", text):
		return "", includeProblem(l.argument, "holds a literal that looks like a secret",
			"keep it in Key Vault, and "+asArgument)
	}
	if l.form == utf16Form {
		text, _ = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(text) // it is valid UTF-8
	}
	return base64.StdEncoding.EncodeToString([]byte(text)), nil
}

// checkIncludedText looks at a file that stands as if it were written in place. Its own ${file:…} is not read in turn.
func checkIncludedText(r *document.Reader, line int, name, text string) {
	refusePlaceholders(r, &tree.Node{Kind: tree.Text, Line: line, Text: text})
	replaceLookalikes(text, func(l lookalike) string {
		if !l.isFile() {
			cause, remedy := l.nearMiss("the file " + document.Quote(name))
			r.Notice(line, cause, remedy)
		}
		return ""
	})
}

func includeProblem(name, cause, remedy string) *document.Problem {
	return &document.Problem{Cause: "the file " + document.Quote(name) + " " + cause, Remedy: remedy}
}

// cleanPath takes backslashes too, so that a declaration means the same on every system.
func cleanPath(given string) string { return path.Clean(strings.ReplaceAll(given, `\`, "/")) }

// besideFile is the name of a file beside that of a declaration.
func besideFile(declaration, given string) string {
	return filepath.Join(filepath.Dir(declaration), filepath.FromSlash(cleanPath(given)))
}

func (in *includer) read(given string) (Included, *document.Problem) {
	const keepBeside = "keep it in the folder of the declaration's file, or below that"
	name := cleanPath(given)
	var data []byte
	var err error
	switch {
	case !fs.ValidPath(name) || strings.Contains(name, ":") || strings.HasPrefix(name, "~"):
		err = errOutside
	case isHidden(name):
		err = errHidden
	case in.file.Folder == nil:
		return Included{}, includeProblem(given, "cannot be read, since the declaration lies in no folder",
			"give -f a file or a folder, and use holdfast publish for a deployment"+ifLiteral)
	default:
		data, err = in.file.Folder.Read(name)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Included{}, includeProblem(given, "does not exist",
			"give its path from the folder of the declaration's file"+ifLiteral)
	case errors.Is(err, errOutside):
		return Included{}, includeProblem(given, err.Error(), keepBeside+ifLiteral)
	case errors.Is(err, errHidden):
		return Included{}, includeProblem(given, err.Error(), "give it a path without a leading dot")
	case errors.Is(err, errTooLarge):
		return Included{}, includeProblem(given, err.Error(), "have the machine download it")
	case err != nil:
		return Included{}, includeProblem(given, err.Error(), "check the path and its permissions")
	}
	key := besideFile(in.file.Name, given)
	if file, known := in.included[key]; known {
		return file, nil
	}
	file, problem := decodeIncluded(given, data)
	if problem == nil {
		file.Name = key
		in.included[key] = file
	}
	return file, problem
}

// decodeIncluded makes text the same however it was saved. A byte-order mark or a CR would break
// a script's first line, and a checkout on Windows would otherwise run the script again everywhere.
func decodeIncluded(name string, data []byte) (Included, *document.Problem) {
	text, err := textfile.Decode(data)
	file := Included{Data: text}
	if bad, is := errors.AsType[*textfile.Error](err); is {
		if !isBinary(data) {
			return file, includeProblem(name, fmt.Sprintf("cannot be read at its line %d: %s", bad.Line, bad.Cause),
				textfile.Remedy)
		}
		file = Included{Data: data, Binary: true}
	}
	switch {
	case len(file.Data) > MaxIncludedFile:
		return file, includeProblem(name, errTooLarge.Error(), "have the machine download it")
	case len(bytes.TrimSpace(file.Data)) == 0:
		return file, includeProblem(name, "is empty", "fill it in, or remove the reference")
	case bytes.HasPrefix(file.Data, []byte("version https://git-lfs.")):
		return file, includeProblem(name, "is only Git LFS's pointer to its content", "run git lfs pull")
	case !file.Binary && isSourceFile(name, file.Data):
		return file, includeProblem(name, "holds declarations", "name another file")
	}
	return file, nil
}

// isBinary tells an archive from text in an unknown encoding, which has no control character
// but NUL and those of layout.
func isBinary(data []byte) bool {
	return slices.ContainsFunc(data, func(b byte) bool { return 0 < b && b < '\t' || '\r' < b && b < 0x1a })
}

func isSourceFile(name string, text []byte) bool {
	return isDeclarationFile(name) && bytes.Contains(text, []byte(APIVersion))
}

// refuseMisplaced reports a ${file:…}, or a near miss, in a field that takes none. People's own words may mention one.
func refuseMisplaced(r *document.Reader, v document.Value) {
	if slices.Contains([]string{"script", "description", "owner", "reason"}, v.Name) {
		return
	}
	replaceLookalikes(v.Text, func(l lookalike) string {
		cause, remedy := l.nearMiss(v.Name)
		if l.isFile() {
			cause = "${file:…} is not read in " + v.Name
			remedy = "use it in an extension's settings or protectedSettings, or in a pool's script"
		}
		r.RefuseNew(v.Line, cause, remedy)
		return ""
	})
}

// mayBeIncluded finds the files that some text refers to, such as settings in JSON. Those are read last, if at all.
func mayBeIncluded(files []File) map[string]bool {
	names := map[string]bool{}
	for _, file := range files {
		if file.Literal || file.Folder == nil || len(files) == 1 {
			continue
		}
		text, _ := textfile.Decode(file.Data) // its own reading reports a fault
		replaceLookalikes(string(text), func(l lookalike) string {
			names[besideFile(file.Name, l.argument)] = true
			return ""
		})
	}
	return names
}

func (in *includer) has(file File) bool {
	_, included := in.included[filepath.Clean(file.Name)]
	return included
}

func (in *includer) all() (files []Included) {
	for _, file := range in.included {
		files = append(files, file)
	}
	slices.SortFunc(files, func(a, b Included) int { return strings.Compare(a.Name, b.Name) })
	return files
}
