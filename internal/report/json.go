package report

import (
	"bufio"
	"encoding/json"
	"io"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/report/impact"
)

// OutcomeJSON writes a plan or an apply, one result to a line, without
// holding the whole text in memory.
func OutcomeJSON(w io.Writer, outcome drift.Report) error { return outcomeJSON(w, outcome, nil) }

func outcomeJSON(w io.Writer, outcome drift.Report, change *impact.Impact) error {
	out := bufio.NewWriter(w)
	separator := "\n"
	_, _ = out.WriteString(`{"version":1,"results":[`) // Flush reports any error
	for _, result := range outcome.Results {
		_, _ = out.WriteString(separator)
		_, _ = out.Write(jsonvalue.Encode(result))
		separator = ",\n"
	}
	_, _ = out.WriteString("\n]")
	if c := outcome.Coverage; c != nil {
		_, _ = out.WriteString(`,"coverage":`)
		_, _ = out.Write(jsonvalue.Encode(drift.Coverage{
			Matched:        c.Matched,
			Unmatched:      neverNull(c.Unmatched),
			Excluded:       neverNull(c.Excluded),
			Unreadable:     neverNull(c.Unreadable),
			Idle:           neverNull(c.Idle),
			IdleExceptions: c.IdleExceptions,
		}))
	}
	if change != nil {
		_, _ = out.WriteString(`,"base":`)
		_, _ = out.Write(jsonvalue.Encode(change))
	}
	if len(outcome.Declarations) > 0 {
		_, _ = out.WriteString(`,"declarations":`)
		_, _ = out.Write(jsonvalue.Encode(outcome.Declarations))
	}
	_, _ = out.WriteString("}\n")
	return out.Flush()
}

func neverNull[T any](list []T) []T { return append([]T{}, list...) }

// JSON writes any other report, indented.
func JSON[T any](w io.Writer, report T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}
