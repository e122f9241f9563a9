package report

import (
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

// Exception describes an exception in one line. A record may still hold one
// that has expired by now; a zero now is for those known to be current.
func Exception(e drift.Exception, now time.Time) string {
	what, ends := "every extension", "expires "
	if len(e.Extensions) > 0 {
		what = strings.Join(e.Extensions, ", ")
	}
	if !now.Before(e.Expires) {
		ends = "EXPIRED "
	}
	return what + " of ExtensionSet/" + e.Set + ": " + e.Reason + " (owner " + e.Owner + ", " + ends +
		phrase.Expiry(e.Expires, clockLayout) + ")"
}

func exceptionList(exceptions []drift.Exception, now time.Time) string {
	lines := make([]string, len(exceptions))
	for i, e := range exceptions {
		lines[i] = Exception(e, now)
	}
	return strings.Join(lines, drift.ReasonSeparator)
}

// Exceptions lists each exception once, the first to expire first, with so
// many of the scale sets that it applies to. It has no lines if there are none.
func Exceptions(results []drift.Result, now time.Time, shown int) Topic {
	var topic Topic
	where := map[string][]fleet.ID{}
	expires := map[string]time.Time{}
	excepted := 0
	for _, result := range results {
		excepted += min(len(result.Exceptions), 1)
		for _, e := range result.Exceptions {
			line := Exception(e, now)
			if where[line] == nil {
				topic.Lines = append(topic.Lines, line)
				expires[line] = e.Expires
			}
			where[line] = append(where[line], result.Target)
		}
	}
	slices.SortStableFunc(topic.Lines, func(a, b string) int { return expires[a].Compare(expires[b]) })
	name := namer(results, targetOf)
	for i, line := range topic.Lines {
		topic.Lines[i] += " on " + listOf(shown, where[line], name)
	}
	topic.Title = phrase.Count(len(topic.Lines), "exception") + " on " + phrase.Count(excepted, "target")
	return topic
}

func (p *Printer) exceptions(results []drift.Result, now time.Time) {
	if topic := Exceptions(results, now, namesShown); len(topic.Lines) > 0 {
		p.Line("")
		p.topic(bold, topic)
	}
}
