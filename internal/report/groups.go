package report

import (
	"fmt"

	"holdfast/internal/phrase"
	"holdfast/internal/report/status"
)

const withoutEvents = "only sweeps find drift there; run make deploy again to add its events"

// groupCoverage words what management groups add to the coverage.
func groupCoverage(c status.Coverage, shown int) (counts, lines []string) {
	if n := len(c.WithoutEvents); n > 0 {
		counts = append(counts, phrase.Count(n, "subscription")+" without events")
		lines = append(lines, "no events yet: "+listOf(shown, c.WithoutEvents, Name)+": "+withoutEvents)
	}
	if n := len(c.Left); n > 0 {
		counts = append(counts, phrase.Count(n, "subscription")+" left")
	}
	for _, departure := range c.Left {
		lines = append(lines, Name(departure.Subscription)+" "+departureWords(departure))
	}
	return counts, lines
}

func departureWords(d status.Departure) string {
	return fmt.Sprintf(
		"has left the management group %s, with %s, since %s; if that was meant, run holdfast resync --force %s",
		d.ManagementGroup, phrase.Count(d.Targets, "target"), Clock(d.Since), d.Subscription.Subscription)
}
