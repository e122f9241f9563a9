package enginetest

import (
	"fmt"
	"regexp"

	"holdfast/internal/drift"
)

var missingPermission = regexp.MustCompile(`the permission (\S+) is missing`)

// Uncoded returns an error if a summary says in words alone what programs need: a reason
// without a code, or a permission without its field. Only an earlier release stored such.
func Uncoded(summary drift.Summary) error {
	for _, condition := range summary.Listed() {
		if condition.Code == "" || condition.Code == drift.Unclassified {
			return fmt.Errorf("the reason %q has no code", condition.Message)
		}
		if condition.Code == drift.GroupUnreadable {
			continue // it is about no target
		}
		match := missingPermission.FindStringSubmatch(condition.Message)
		if match != nil && match[1] != condition.Permission {
			return fmt.Errorf("the reason %q has the permission %q", condition.Message, condition.Permission)
		}
	}
	return nil
}

func (w *World) wantCodes(results []drift.Result) {
	w.Helper()
	for _, result := range results {
		if err := Uncoded(result.Summary()); err != nil {
			w.Errorf("%s: %v", result.Target, err)
		}
	}
}
