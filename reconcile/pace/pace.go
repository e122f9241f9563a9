// Package pace says how long the engine waits: between looks, after faults, and before it gives up. It is pure.
package pace

import (
	"hash/fnv"
	"time"

	"holdfast/internal/fleet"
)

const (
	// LongestBackoff bounds the wait after a fault that may pass by itself.
	LongestBackoff = 15 * time.Minute
	// FirstRefusalWait is for a refusal, which needs a person and so is asked again rarely.
	FirstRefusalWait = 5 * time.Minute
	// LongestRefusalWait bounds the waits that follow it.
	LongestRefusalWait = time.Hour
	// FailureThreshold is how many faults in a row make a target failed, though it is still retried.
	FailureThreshold = 6

	// RunLimit is Azure's default time budget for a machine's extensions.
	RunLimit = 90 * time.Minute
	// HealthLimit is how long a machine or a workload may take to be seen to work, after a change.
	HealthLimit = 20 * time.Minute

	// StuckAfter is how long a deletion, or somebody else's operation, may run before the wait is called a hold.
	StuckAfter = 30 * time.Minute
	// OverdueAfter is past Azure's longest time budget for extensions.
	OverdueAfter = 2 * time.Hour
	// AbandonAfter is when a read of the target is believed over an operation that never ends.
	AbandonAfter = 6 * time.Hour

	// TotalsEvery is how many poll intervals lie between two sums of a large rollout.
	TotalsEvery = 3
)

// NextPass is when to check again on something that has been going on since a given time:
// soon at first, then less often.
func NextPass(poll time.Duration, since, now time.Time) time.Time {
	wait := now.Sub(since) / 4
	return now.Add(min(max(wait, poll), 30*poll))
}

// BackOff doubles with each attempt, up to a limit.
func BackOff(first, limit time.Duration, attempt int) time.Duration {
	doublings := min(max(attempt-1, 0), 16)
	return min(first<<doublings, limit)
}

// Jitter gives each target its own steady share of a span, so that a fleet that met one fault
// does not come back as one.
func Jitter(id fleet.ID, span time.Duration) time.Duration {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(id.Key()))
	return span / 1024 * time.Duration(hash.Sum32()%1024)
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
