package demo

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/funchost"
)

// entry is one thing that the local Azure saw happen.
type entry struct {
	at          time.Time
	label, text string
	// status is what a handler answered, if this entry is such an answer.
	status drift.Status
}

// journal collects events, invocations and writes from their many goroutines.
type journal struct {
	mu      sync.Mutex
	entries []entry
}

func (j *journal) add(e entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, e)
}

// take returns, in order, what has happened since it was last called.
func (j *journal) take() []entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := j.entries
	j.entries = nil
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	return entries
}

func (j *journal) event(body []byte) {
	if n := readNotice(body); !n.echo() {
		j.add(entry{at: time.Now(), label: "event", text: n.deed()})
	}
}

func (j *journal) write(call arm.Call) arm.Verdict {
	j.add(entry{at: call.Time, label: "write", text: describeWrite(call)})
	return arm.Proceed
}

func (j *journal) invocation(inv funchost.Invocation) {
	now, trigger := time.Now(), readNotice(inv.Body)
	if inv.Err != nil {
		j.add(entry{
			at:     now,
			label:  "handler",
			text:   inv.Function + " failed: " + inv.Err.Error(),
			status: drift.Failed,
		})
		return
	}
	for _, result := range resultsOf(inv) {
		e := entry{
			at:     now,
			label:  "handler",
			status: result.Status,
			text:   "takes " + trigger.String() + ": " + result.Target.Name,
		}
		continues := trigger.echo() || trigger.Type == "holdfast.followup"
		switch {
		case continues &&
			(result.Status == drift.Pending || result.Status == drift.Contested || result.Status == drift.Held):
			continue // it is waiting for Azure, or its write speaks for it
		case result.Status != drift.Pending:
			e.text += " is " + strings.ReplaceAll(string(result.Status), "-", " ")
		case len(result.Changes) == 0:
			continue
		default:
			e.text += " has drifted (" + describeChanges(result.Changes) + ")"
		}
		if !continues {
			e.at = now.Add(-inv.Duration) // ahead of any write that it made
		}
		j.add(e)
	}
}

func resultsOf(inv funchost.Invocation) []drift.Result {
	var reply struct {
		ReturnValue struct{ Results []drift.Result }
	}
	_ = json.Unmarshal(inv.Reply, &reply) // not every function answers with results
	return reply.ReturnValue.Results
}

func describeChanges(changes []drift.Change) string {
	texts := make([]string, len(changes))
	for i, change := range changes {
		texts[i] = string(change.Action) + " " + change.Name
	}
	return strings.Join(texts, ", ")
}
