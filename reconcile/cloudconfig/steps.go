package cloudconfig

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"holdfast/internal/jsonvalue"
	"holdfast/reconcile/kind"
)

// candidate is a step, and what the state must say if it is taken.
type candidate struct {
	step     kind.Step
	priority priority
	record   func(after *kindState)
}

// priority orders the candidates, lowest first. The loop takes one in a pass.
type priority int

const (
	repairing priority = iota
	inSecret
	rollingOut
	checking
)

// mostSteps bounds the alternatives, each of which has a whole state.
const mostSteps = 8

func (p *planner) propose(step kind.Step, priority priority, record func(after *kindState)) {
	p.candidates = append(p.candidates, candidate{step: step, priority: priority, record: record})
}

// steps returns the most urgent candidates. The plan's state must be final.
func (p *planner) steps() []kind.Step {
	slices.SortStableFunc(p.candidates, func(a, b candidate) int { return cmp.Compare(a.priority, b.priority) })
	var steps []kind.Step
	for _, c := range p.candidates[:min(len(p.candidates), mostSteps)] {
		c.step.State = p.stateWith(func(after *kindState) {
			after.Steps++
			c.record(after)
		})
		c.step.Touches = slices.Concat(c.step.Touches, p.state.PausedAs)
		steps = append(steps, c.step)
	}
	return steps
}

// stateWith returns the plan's final state with an edit.
func (p *planner) stateWith(edit func(*kindState)) json.RawMessage {
	after, _ := loadState(p.out.State) // this plan has encoded it
	edit(after)
	return jsonvalue.Encode(after)
}

// token returns a word that no earlier step had, even if the state has been lost.
func (p *planner) token() string {
	parts := []string{p.config.Name, strconv.Itoa(p.state.Steps), p.now.Format(time.RFC3339Nano)}
	return "r" + jsonvalue.Digest(parts)[:11]
}
