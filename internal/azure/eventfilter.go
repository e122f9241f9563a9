package azure

import (
	"encoding/json"
	"slices"
	"strings"
)

// EventFilter is what an event must pass to be delivered by a feed.
type EventFilter struct {
	IncludedEventTypes                 []string
	SubjectBeginsWith, SubjectEndsWith string
	AdvancedFilters                    []advancedFilter
}

type advancedFilter struct {
	Key, OperatorType string
	Values            json.RawMessage // numbers, for some operators
}

// SampleEvent is as much of an event as Holdfast's own filters look at.
type SampleEvent struct{ Type, Subject, Operation string }

// Passes reports whether an event gets through. If known is false, that depends on more than a sample tells.
func (f EventFilter) Passes(event SampleEvent) (passes, known bool) {
	subject := strings.ToLower(event.Subject)
	isType := func(name string) bool { return strings.EqualFold(name, event.Type) }
	switch {
	case len(f.IncludedEventTypes) > 0 && !slices.ContainsFunc(f.IncludedEventTypes, isType),
		!strings.HasPrefix(subject, strings.ToLower(f.SubjectBeginsWith)),
		!strings.HasSuffix(subject, strings.ToLower(f.SubjectEndsWith)):
		return false, true
	}
	known = true
	for _, filter := range f.AdvancedFilters {
		passed, understood := filter.passes(event)
		if understood && !passed {
			return false, true
		}
		known = known && understood
	}
	return known, known
}

// textOperators are those that compare text, without the "Not" that each may have.
var textOperators = map[string]func(value, operand string) bool{
	"stringin":         strings.EqualFold,
	"stringcontains":   strings.Contains,
	"stringbeginswith": strings.HasPrefix,
	"stringendswith":   strings.HasSuffix,
}

func (f advancedFilter) passes(event SampleEvent) (passes, known bool) {
	fields := map[string]string{
		"eventtype":          event.Type,
		"subject":            event.Subject,
		"data.operationname": event.Operation,
	}
	value, sampled := fields[strings.ToLower(f.Key)]
	operator := strings.ToLower(f.OperatorType)
	negated := strings.HasPrefix(operator, "stringnot")
	compare := textOperators[strings.Replace(operator, "stringnot", "string", 1)]
	var operands []string
	err := json.Unmarshal(f.Values, &operands)
	if !sampled || compare == nil || err != nil {
		return false, false
	}
	matched := slices.ContainsFunc(operands, func(operand string) bool {
		return compare(strings.ToLower(value), strings.ToLower(operand))
	})
	return matched != negated, true
}
