package report

import (
	"bufio"
	"encoding/csv"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"holdfast/internal/fleet"
)

// sheet is a CSV file whose rows start with the parts of a target's id.
type sheet struct {
	out     *csv.Writer
	columns int
	err     error
}

func newSheet(w io.Writer, columns ...string) *sheet {
	header := append([]string{"target", "subscription", "resourceGroup", "name"}, columns...)
	// The CSV writer takes this buffer for its own, and flushes it.
	s := &sheet{out: csv.NewWriter(bufio.NewWriterSize(w, 64<<10)), columns: len(header)}
	s.out.UseCRLF = true
	// Without the byte order mark, Excel reads the file in the machine's legacy code page.
	if _, s.err = io.WriteString(w, "\ufeff"); s.err == nil {
		s.err = s.out.Write(header)
	}
	return s
}

func (s *sheet) row(id fleet.ID, cells ...string) { s.write(s.prepare(id, cells...)) }

// prepare makes a row of the sheet's width, with every cell safe.
func (s *sheet) prepare(id fleet.ID, cells ...string) []string {
	row := make([]string, s.columns)
	for i, text := range append([]string{id.String(), id.Subscription, id.Group, id.Name}, cells...) {
		row[i] = cell(text)
	}
	if id == (fleet.ID{}) {
		row[0] = ""
	}
	return row
}

func (s *sheet) write(row []string) {
	if s.err == nil {
		s.err = s.out.Write(row)
	}
}

func (s *sheet) close() error {
	s.out.Flush()
	if s.err != nil {
		return s.err
	}
	return s.out.Error()
}

// formula finds where a spreadsheet could begin a formula: at the start of a
// cell, or after a semicolon, which is the separator in many locales.
var formula = regexp.MustCompile(`(^|;)([\pZ"]*[=+\-@＝＋－＠])`)

// longestCell stays under Excel's 32,767 characters, of which an emoji takes two.
const longestCell = 16_000

func cell(text string) string {
	// Most cells start with a letter or a digit, and need no search.
	text = Plain(text)
	start, _ := utf8.DecodeRuneInString(text)
	if strings.Contains(text, ";") || start != '/' && !unicode.IsLetter(start) && !unicode.IsDigit(start) {
		text = formula.ReplaceAllString(text, "$1'$2")
	}
	return Clip(text, longestCell)
}
