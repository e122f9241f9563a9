package spec

import (
	"fmt"
	"strconv"
	"strings"

	"holdfast/internal/document"
)

// Share is a number of targets, or a percentage of them.
type Share struct {
	N       int  `json:"n"`
	Percent bool `json:"percent,omitempty"`
}

// Of returns how many of a total the share is. A percentage rounds up.
func (s Share) Of(total int) int {
	if s.Percent {
		return (total*s.N + 99) / 100
	}
	return s.N
}

func (s Share) String() string {
	if s.Percent {
		return strconv.Itoa(s.N) + "%"
	}
	return strconv.Itoa(s.N)
}

const mostInShare = 1_000_000

// shareType reads a share of at least so many. One that equals the default is left unset, and so starts no revision.
func shareType(least int, otherwise Share) document.Type[Share] {
	percentages := `[1-9]\d?|100`
	if least == 0 {
		percentages += "|0"
	}
	shape := document.EitherShape(document.IntegerShape(least, mostInShare),
		document.StringShape(`^ *(`+percentages+`) *% *$`))
	return document.As(shape, func(r *document.Reader, v document.Value) Share {
		text, ok := r.Text(v)
		if !ok {
			return Share{}
		}
		digits, percent := strings.CutSuffix(text, "%")
		digits = strings.TrimSuffix(strings.TrimSpace(digits), ".0")
		n, err := strconv.Atoi(digits)
		if err != nil || n < least || n > mostInShare || percent && n > 100 || strconv.Itoa(n) != digits {
			r.Fail(
				v.Line,
				v.Name+" cannot be "+document.Quote(text),
				fmt.Sprintf("give a whole number of targets from %d up, or a percentage such as 10%%", least),
			)
			return Share{}
		}
		share := Share{N: n, Percent: percent}
		if share == otherwise || n == 0 {
			return Share{}
		}
		return share
	})
}
