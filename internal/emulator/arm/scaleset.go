package arm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// The provisioning states, and the statuses of an operation.
const (
	Creating   = "Creating"
	Updating   = "Updating"
	Deleting   = "Deleting"
	Succeeded  = "Succeeded"
	Failed     = "Failed"
	Canceled   = "Canceled"
	inProgress = "InProgress"
)

const (
	computeProvider = "Microsoft.Compute"

	setType = "Microsoft.Compute/virtualMachineScaleSets"
	vmType  = "Microsoft.Compute/virtualMachines"
)

// ScaleSetID returns a scale set's resource id.
func ScaleSetID(subscription, group, name string) string {
	return GroupID(subscription, group) + "/providers/" + setType + "/" + name
}

type scaleSet struct {
	lane
	id, subscription, group, name string

	serial   int
	uniqueID string
	created  time.Time
	etag     int
	model    *model
	single   *resource // the VM or Arc machine, if this only stands in for one
	attached ScaleSet  // what its machines are like, if the model has no profile

	instances    []*instance
	nextInstance int
	rolling      *rollingUpgrade
	waiting      []*operation // every unfinished operation on the set or an instance

	leaving         extensions // out of the model, but still Deleting
	failedExtension string     // the one whose write was the last operation, and failed
	holds           []string   // lower-case names of extensions whose deletion may not end

	rendered []byte // the body that a read returns, without its id; nil when out of date
}

func (c *Cloud) newScaleSet(subscription, group, name string, m *model) *scaleSet {
	return &scaleSet{
		id: ScaleSetID(subscription, group, name), subscription: subscription, group: group, name: name,
		serial: c.next(), uniqueID: uuid.NewString(), created: c.now, etag: 1, model: m,
	}
}

func (s *scaleSet) scopes() [2]string {
	return [2]string{
		strings.ToLower("/subscriptions/" + s.subscription),
		strings.ToLower(GroupID(s.subscription, s.group)),
	}
}

func (c *Cloud) insert(s *scaleSet) {
	c.ensureGroup(s.subscription, s.group, s.model.Location)
	c.sets[strings.ToLower(s.id)] = s
	for _, scope := range s.scopes() {
		c.scopes[scope] = append(c.scopes[scope], s)
	}
}

func (c *Cloud) remove(s *scaleSet) {
	delete(c.sets, strings.ToLower(s.id))
	for _, scope := range s.scopes() {
		c.scopes[scope] = slices.DeleteFunc(c.scopes[scope], func(other *scaleSet) bool { return other == s })
	}
	c.resize(s, 0)
	c.discard(s.id)
	for _, op := range slices.Clone(s.waiting) {
		c.end(op, Canceled, preempted())
	}
}

// store makes m the set's model, and returns the instances that the write must wait for.
func (c *Cloud) store(s *scaleSet, m *model) []*instance {
	changed := m.version != s.model.version
	s.model, s.rendered = m, nil
	var added []*instance
	if m.SKU.Capacity != nil {
		added = c.resize(s, *m.SKU.Capacity)
	}
	if m.policy() != Rolling {
		c.endRolling(s, rollingCancelled, nil)
	}
	switch {
	case !c.follows(s):
	case m.policy() == Automatic:
		return c.upgrade(s.instances)
	case m.policy() == Rolling && (changed || !s.rolling.running()):
		c.startRolling(s)
	}
	return added
}

// follows reports whether the set's live instances can be given a newer model.
func (c *Cloud) follows(s *scaleSet) bool {
	return !s.model.flexible() || s.model.hasProfile() && !c.opts.Switches.FlexibleIgnoresModel
}

func (s *scaleSet) grows(m *model) bool { return value(m.SKU.Capacity) > len(s.instances) }

// resize removes the newest instances or adds some, and returns those added.
func (c *Cloud) resize(s *scaleSet, capacity int) (added []*instance) {
	for len(s.instances) > capacity {
		gone := s.instances[len(s.instances)-1]
		c.stop(gone.timer)
		c.discard(gone.resourceID())
		delete(c.members, strings.ToLower(gone.resourceID()))
		s.instances = s.instances[:len(s.instances)-1]
	}
	for len(s.instances) < capacity {
		i := &instance{
			set:    s,
			serial: c.next(),
			number: s.nextInstance,
			id:     strconv.Itoa(s.nextInstance),
			vmID:   uuid.NewString(),
		}
		s.nextInstance++
		if s.model.flexible() {
			i.id = s.name + "_" + i.id
			c.members[strings.ToLower(i.resourceID())] = i
		}
		c.deliverModel(i)
		i.phase = Creating
		s.instances = append(s.instances, i)
		added = append(added, i)
	}
	return added
}

func (s *scaleSet) instance(id string) *instance {
	if id == "" && s.single != nil && len(s.instances) == 1 {
		return s.instances[0]
	}
	if n := slices.IndexFunc(s.instances, func(i *instance) bool { return strings.EqualFold(i.id, id) }); n >= 0 {
		return s.instances[n]
	}
	return nil
}

func (s *scaleSet) modelsInUse() int {
	versions := map[int]bool{}
	for _, i := range s.instances {
		versions[i.model.version] = true
	}
	return len(versions)
}

func (s *scaleSet) etagText() string { return `"` + strconv.Itoa(s.etag) + `"` }

func (s *scaleSet) state() string {
	if s.op != nil {
		return cmp.Or(s.op.phase, Updating)
	}
	if s.failed {
		return Failed
	}
	return Succeeded
}

// extensionState is the provisioning state of the extension sub-resource.
func (c *Cloud) extensionState(s *scaleSet, e *extension) string {
	switch {
	case slices.Contains(s.leaving, e):
		return Deleting
	case s.op != nil && e.named(s.op.extension):
		return Creating
	case e.named(s.failedExtension):
		return Failed
	}
	state := Succeeded
	for _, i := range s.instances {
		switch have := i.find(e.name); {
		case have == nil && c.follows(s):
			state = Creating
		case have != nil && have.state == Failed && have.digest == e.digest:
			return Failed
		}
	}
	return state
}
