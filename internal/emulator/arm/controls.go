package arm

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

const enableSucceeded = "Enable succeeded"

// Outcome is how a run of an extension goes. The zero value is success.
type Outcome struct {
	Fail bool
	// Hang keeps it transitioning until FinishHanging, a change to it, or ExtensionTimeBudget.
	Hang bool
	// Unhealthy makes the application unhealthy until the extension runs again or is removed.
	Unhealthy bool
	Message   string
	// EchoProtected appends the protected settings to the message, as a careless script does.
	EchoProtected bool
}

func (o Outcome) message(e *extension) string {
	message := enableSucceeded
	if o.Hang {
		message = "Enable in progress"
	} else if o.Fail {
		message = "Enable failed: the command exited with status 1"
	}
	message = cmp.Or(o.Message, message)
	if o.EchoProtected {
		message += ": " + string(canonical(e.Protected))
	}
	return message
}

// Run is one run of an extension on an instance.
type Run struct {
	Set, Instance string
	Extension     Extension
	Count         int // 1 for the first
	At            time.Time
}

// Rule decides the outcome of the runs that match. Every field that is set must hold.
type Rule struct {
	Set       string
	Extension string // its name
	Instances []string
	// When runs under the Cloud's lock, so it must not call the Cloud.
	When    func(Run) bool
	Outcome Outcome
}

// AddRule applies a rule to later runs. Where several match, the earliest applies.
func (c *Cloud) AddRule(r Rule) (remove func()) { return register(c, &c.rules, r) }

func (c *Cloud) outcome(i *instance, x *installed) Outcome {
	run := func() Run { return Run{i.set.id, i.id, x.exported(), i.runs[strings.ToLower(x.name)], c.now} }
	for _, r := range c.rules {
		if (r.Set == "" || strings.EqualFold(r.Set, i.set.id)) &&
			(r.Extension == "" || x.named(r.Extension)) &&
			(len(r.Instances) == 0 || slices.Contains(r.Instances, i.id)) &&
			(r.When == nil || r.When(run())) {
			return r.Outcome
		}
	}
	if c.opts.CustomScript != nil && strings.HasPrefix(x.Type, "CustomScript") {
		return c.opts.CustomScript(run())
	}
	return Outcome{}
}

func (c *Cloud) withSet(id string, f func(*scaleSet) *Error) error {
	var err *Error
	c.locked(func() {
		c.changes++
		if s := c.sets[strings.ToLower(id)]; s != nil {
			err = f(s)
		} else if i := c.members[strings.ToLower(id)]; i != nil && i.set.single != nil {
			err = f(i.set)
		} else {
			err = c.notFound(id)
		}
	})
	return err.orNil()
}

func (c *Cloud) withInstance(id, instanceID string, f func(*instance) *Error) error {
	return c.withSet(id, func(s *scaleSet) *Error {
		if i := s.instance(instanceID); i != nil {
			return f(i)
		}
		return c.notFound(id + "/virtualMachines/" + instanceID)
	})
}

// Protect turns an instance's protection from scale set actions on or off.
func (c *Cloud) Protect(id, instanceID string, on bool) error {
	return c.withInstance(id, instanceID, func(i *instance) *Error {
		i.protected = on
		return nil
	})
}

// AttachDisk gives an instance a disk of its own, as a Kubernetes volume does. Its model stays the same.
func (c *Cloud) AttachDisk(id, instanceID string, lun int) error {
	return c.withInstance(id, instanceID, func(i *instance) *Error {
		i.attached = append(i.attached, lun)
		return nil
	})
}

// SetHealth says whether an instance's application is healthy. Clients see it
// only where the instance has a health signal.
func (c *Cloud) SetHealth(id, instanceID string, healthy bool) error {
	return c.withInstance(id, instanceID, func(i *instance) *Error {
		i.unhealthy = !healthy
		for _, x := range i.installed {
			x.sickens = x.sickens && !healthy
		}
		return nil
	})
}

// FailExtension fails an extension that an instance already has, without a run or an event.
func (c *Cloud) FailExtension(id, instanceID, name, message string) error {
	return c.withInstance(id, instanceID, func(i *instance) *Error {
		x := i.find(name)
		if x == nil {
			return c.notFound(i.resourceID() + "/extensions/" + name)
		}
		*x = installed{
			extension: x.extension,
			own:       x.own,
			tags:      x.tags,
			op:        x.op,
			state:     Failed,
			message:   message,
			at:        c.now,
		}
		return nil
	})
}

// TagExtension replaces the tags of an extension on a VM, without a run or an event.
func (c *Cloud) TagExtension(id, member, name string, tags map[string]string) error {
	return c.withInstance(id, member, func(i *instance) *Error {
		x := i.find(name)
		if x == nil {
			return c.notFound(i.resourceID() + "/extensions/" + name)
		}
		x.tags = maps.Clone(tags)
		return nil
	})
}

// FinishHanging lets every extension that hangs in a scale set succeed.
func (c *Cloud) FinishHanging(id string) error {
	return c.withSet(id, func(s *scaleSet) *Error {
		for _, i := range slices.Clone(s.instances) {
			if slices.ContainsFunc(i.installed, func(x *installed) bool { return x.hung }) {
				c.endHanging(i, false)
			}
		}
		return nil
	})
}

// HoldDeletion keeps a scale set's extension in Deleting, once somebody
// deletes it, until ReleaseDeletion. Other writes to the set go on meanwhile.
func (c *Cloud) HoldDeletion(id, name string) error {
	return c.withSet(id, func(s *scaleSet) *Error {
		s.holds = append(s.holds, strings.ToLower(name))
		return nil
	})
}

// ReleaseDeletion undoes HoldDeletion.
func (c *Cloud) ReleaseDeletion(id, name string) error {
	return c.withSet(id, func(s *scaleSet) *Error {
		s.holds = slices.DeleteFunc(s.holds, func(held string) bool { return held == strings.ToLower(name) })
		if i := s.instance(""); i != nil && i.arc != nil {
			c.resumeArc(i)
		} else if i != nil {
			c.provision(i)
		}
		c.progress(s)
		return nil
	})
}

// FaultRollingUpgrade stops the rolling upgrade in progress as Faulted.
// Actor.CancelRollingUpgrade stops it as Cancelled.
func (c *Cloud) FaultRollingUpgrade(id string) error {
	return c.withSet(id, func(s *scaleSet) *Error {
		if !s.rolling.running() {
			return noRollingUpgrade(s.name)
		}
		c.endRolling(s, rollingFaulted, upgradeFault(s.rolling.policy))
		c.progress(s)
		return nil
	})
}

// SpendWrites takes up to n tokens from a scale set's bucket, as its autoscaler would.
func (c *Cloud) SpendWrites(id string, n int) error {
	return c.withSet(id, func(s *scaleSet) *Error {
		for range min(n, bucketSize) {
			s.bucket.take(c.now)
		}
		return nil
	})
}
