package arm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	rollingForward   = "RollingForward"
	rollingCompleted = "Completed"
	rollingFaulted   = "Faulted"
	rollingCancelled = "Cancelled"
)

type rollingPolicy struct {
	Batch             int    `json:"maxBatchInstancePercent"`
	Unhealthy         int    `json:"maxUnhealthyInstancePercent"`
	UnhealthyUpgraded int    `json:"maxUnhealthyUpgradedInstancePercent"`
	Pause             string `json:"pauseTimeBetweenBatches"`
}

func (p rollingPolicy) withDefaults() rollingPolicy {
	return rollingPolicy{
		cmp.Or(p.Batch, 20),
		cmp.Or(p.Unhealthy, 20),
		cmp.Or(p.UnhealthyUpgraded, 20),
		cmp.Or(p.Pause, "PT0S"),
	}
}

// pause reads an ISO 8601 duration of hours, minutes and seconds.
func (p rollingPolicy) pause() (time.Duration, error) {
	return time.ParseDuration(strings.ToLower(strings.TrimPrefix(p.withDefaults().Pause, "PT")))
}

type rollingUpgrade struct {
	code                 string
	err                  *Error
	policy               rollingPolicy
	started, changed     time.Time
	pending, batch, done []*instance
	paused               *timer
}

func (u *rollingUpgrade) running() bool { return u != nil && u.code == rollingForward }

func unwell(instances []*instance) (n int) {
	for _, i := range instances {
		if !i.stopped && (!i.healthy() || i.failure() != nil) {
			n++
		}
	}
	return n
}

func (c *Cloud) startRolling(s *scaleSet) {
	c.endRolling(s, rollingCancelled, nil)
	stale := slices.DeleteFunc(slices.Clone(s.instances), func(i *instance) bool { return i.protected || c.latest(i) })
	if len(stale) == 0 {
		return
	}
	policy := s.model.Properties.UpgradePolicy.RollingUpgradePolicy.withDefaults()
	s.rolling = &rollingUpgrade{code: rollingForward, policy: policy, started: c.now, changed: c.now, pending: stale}
	sick := slices.DeleteFunc(slices.Clone(s.instances), func(i *instance) bool { return i.stopped || i.healthy() })
	if len(sick)*100 > policy.Unhealthy*len(s.instances) {
		c.endRolling(s, rollingFaulted, &Error{Code: "MaxUnhealthyInstancePercentExceededBeforeRollingUpgrade",
			Message: fmt.Sprintf(
				"Rolling Upgrade failed because more than %d%% of the instances were unhealthy before it began.",
				policy.Unhealthy)})
		return
	}
	c.nextBatch(s)
}

func (c *Cloud) nextBatch(s *scaleSet) {
	u := s.rolling
	u.pending = slices.DeleteFunc(u.pending, func(i *instance) bool { return !slices.Contains(s.instances, i) })
	n := min(len(u.pending), max(1, len(s.instances)*u.policy.Batch/100))
	u.batch = c.upgrade(u.pending[:n])
	u.pending = u.pending[n:]
	c.progressRolling(s)
}

// progressRolling judges a batch that has finished, and starts the next.
func (c *Cloud) progressRolling(s *scaleSet) {
	u := s.rolling
	if !u.running() || u.paused.pending() || slices.ContainsFunc(u.batch, (*instance).busy) {
		return
	}
	u.done, u.batch = append(u.done, u.batch...), nil
	switch {
	case unwell(u.done)*100 > u.policy.UnhealthyUpgraded*len(u.done):
		c.endRolling(s, rollingFaulted, upgradeFault(u.policy))
	case len(u.pending) == 0:
		c.endRolling(s, rollingCompleted, nil)
	default:
		pause, _ := u.policy.pause() // checked when it was written
		u.paused = c.in(pause, func() {
			c.nextBatch(s)
			c.progress(s)
		})
	}
}

func upgradeFault(p rollingPolicy) *Error {
	return &Error{Code: "MaxUnhealthyUpgradedInstancePercentExceededInRollingUpgrade",
		Message: fmt.Sprintf("Rolling Upgrade failed because more than %d%% of the upgraded instances are unhealthy.",
			p.UnhealthyUpgraded)}
}

// endRolling ends the upgrade in progress, if there is one. Instances under way still finish.
func (c *Cloud) endRolling(s *scaleSet, code string, err *Error) {
	if u := s.rolling; u.running() {
		c.stop(u.paused)
		u.code, u.err, u.changed = code, err, c.now
		u.done, u.batch = append(u.done, u.batch...), nil
	}
}

func (c *Cloud) getRollingUpgrade(r *request) (response, *Error) {
	u := r.set.rolling
	if u == nil {
		return response{}, c.notFound(r.path)
	}
	action, failed := "Start", unwell(u.done)
	if u.code == rollingCancelled {
		action = "Cancel"
	}
	properties := object{
		"policy": u.policy,
		"runningStatus": object{
			"code": u.code, "startTime": stamp(u.started), "lastAction": action, "lastActionTime": stamp(u.changed),
		},
		"progress": object{
			"successfulInstanceCount": len(u.done) - failed, "failedInstanceCount": failed,
			"inProgressInstanceCount": len(u.batch), "pendingInstanceCount": len(u.pending),
		},
	}
	if u.err != nil {
		properties["error"] = u.err
	}
	return ok(object{"type": setType + "/rollingUpgrades", "location": r.set.model.Location, "properties": properties})
}

func (c *Cloud) cancelRollingUpgrade(r *request) (response, *Error) {
	if !r.set.rolling.running() {
		return response{}, noRollingUpgrade(r.set.name)
	}
	op := c.begin(r, nil)
	if r.takesEffect() {
		c.endRolling(r.set, rollingCancelled, nil)
		c.progress(r.set)
	}
	return c.accepted(r, op)
}
