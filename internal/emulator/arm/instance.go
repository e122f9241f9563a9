package arm

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// ExtensionTimeBudget is how long an extension hangs before it fails.
const ExtensionTimeBudget = 90 * time.Minute

type instance struct {
	lane   // for writes through the VM routes
	set    *scaleSet
	serial int
	number int
	id     string // the number, or in a Flexible set the VM's name
	vmID   string
	model  *model

	identity object // a Flexible member's, once it has been written; until then it has the model's
	writes   int    // to a member's own body

	attached  []int // the LUNs of disks that are its own
	installed []*installed
	runs      map[string]int // by lower-case extension name
	timer     *timer         // pending while the instance provisions
	phase     string         // its state meanwhile

	stopped, protected, unhealthy bool

	poweredOff   bool // stopped, but not deallocated
	silent       bool // its agent does not report
	unreported   bool // its last write failed for that reason
	hidesFailure bool // it is Succeeded whatever its extensions are
	domains      *domains
	arc          *arcState // nil unless it is an Arc machine
}

// installed is an extension on one instance.
type installed struct {
	*extension
	own     bool // written to the VM, not delivered by the model
	tags    map[string]string
	state   string
	message string
	at      time.Time
	running string     // the full version, once Azure has upgraded it on a VM
	op      *operation // on an Arc machine, where each extension has its own

	unreported     bool // failed because the agent was silent
	hung, timedOut bool
	blocked        bool // failed without running, because a dependency had failed
	sickens        bool // makes the application unhealthy
}

func (x *installed) pending() bool { return x.state == Creating || x.state == Updating }

func (i *instance) name() string {
	if i.set.single != nil {
		return i.id
	}
	return fmt.Sprintf("%s_%d", i.set.name, i.number)
}

// vmResourceID has the group in upper case, as the recorded instance lists do.
func (i *instance) vmResourceID() string {
	if i.set.single != nil {
		return i.set.id
	}
	return GroupID(i.set.subscription, strings.ToUpper(i.set.group)) + "/providers/" + vmType + "/" + i.name()
}

func (i *instance) resourceID() string {
	if i.set.model.flexible() {
		return i.vmResourceID()
	}
	return ScaleSetID(i.set.subscription, strings.ToUpper(i.set.group), i.set.name) + "/virtualMachines/" + i.id
}

func (i *instance) find(name string) *installed {
	if n := slices.IndexFunc(i.installed, func(x *installed) bool { return x.named(name) }); n >= 0 {
		return i.installed[n]
	}
	return nil
}

// extensions lists what the instance has, and is not removing.
func (i *instance) extensions() extensions {
	var l extensions
	for _, x := range i.installed {
		if x.state != Deleting {
			l = append(l, x.extension)
		}
	}
	return l
}

// holds reports whether HoldDeletion keeps an extension on a single machine.
func (i *instance) holds(x *installed) bool {
	return i.set.single != nil && slices.Contains(i.set.holds, strings.ToLower(x.name))
}

func (i *instance) busy() bool { return i.timer.pending() }

func (i *instance) healthy() bool {
	return !i.unhealthy && !slices.ContainsFunc(i.installed, func(x *installed) bool { return x.sickens })
}

// failure blames a silent agent, or else the first extension that has failed, whoever wrote it.
func (i *instance) failure() *Error { return i.failureOf("") }

// failureOf considers only the extension of this name, or all if it is empty.
func (i *instance) failureOf(name string) *Error {
	if i.unreported {
		return agentSilent(i.name())
	}
	for _, x := range i.installed {
		switch {
		case name != "" && !x.named(name):
		case x.state != Failed || x.blocked || x.unreported || value(x.SuppressFailures):
		case x.timedOut:
			return &Error{Code: "VMExtensionProvisioningTimeout", Target: i.id,
				Message: fmt.Sprintf("Provisioning of VM extension '%s' has timed out.", x.name)}
		default:
			return &Error{Code: "VMExtensionProvisioningError", Target: i.id, Message: fmt.Sprintf(
				"VM has reported a failure when processing extension '%s' (publisher '%s' and type '%s'). Error message: '%s'.",
				x.name, x.Publisher, x.Type, x.message)}
		}
	}
	return nil
}

func (i *instance) state() string {
	switch {
	case i.busy():
		return i.phase
	case i.hidesFailure:
	case i.failed || i.failure() != nil:
		return Failed
	}
	return Succeeded
}

func (c *Cloud) latest(i *instance) bool {
	return i.model.version == i.set.model.version ||
		c.opts.Switches.RevertedModelIsLatest && i.model.digest == i.set.model.digest
}

// upgrade gives the latest model to the instances that are not protected, and returns them.
func (c *Cloud) upgrade(instances []*instance) (reached []*instance) {
	for _, i := range instances {
		if i.protected {
			continue
		}
		if !c.latest(i) || c.opts.Switches.UpgradeRerunsFailed && i.failure() != nil {
			c.deliverModel(i)
		}
		reached = append(reached, i)
	}
	return reached
}

func (c *Cloud) deliverModel(i *instance) {
	i.model = i.set.model
	for _, x := range i.installed {
		if !x.own && i.model.extensions.find(x.name) == nil {
			x.state = Deleting
		}
	}
	for _, e := range i.model.extensions {
		c.install(i, e, false)
	}
	c.provision(i)
}

// install queues e to run, unless the instance has it as it is.
func (c *Cloud) install(i *instance, e *extension, own bool) {
	x := i.find(e.name)
	if x == nil {
		i.installed = slices.DeleteFunc(i.installed, func(other *installed) bool { return other.sharesHandler(e) })
		i.installed = append(i.installed, &installed{extension: e, own: own, state: Creating, at: c.now})
		return
	}
	retry := x.state == Failed && (x.blocked || x.unreported || c.opts.Switches.UpgradeRerunsFailed)
	if x.digest != e.digest || x.state == Deleting || retry {
		*x = installed{extension: e, tags: x.tags, state: Updating, at: c.now}
	}
	x.own = own
}

// provision has the guest agent act on what is queued. A stopped one does so once started.
func (c *Cloud) provision(i *instance) {
	c.stop(i.timer)
	if i.stopped {
		return
	}
	i.phase, i.unreported = Updating, false
	if i.silent {
		c.awaitAgent(i)
		return
	}
	i.timer = c.in(c.opts.OperationDuration, func() {
		c.runExtensions(i)
		c.progress(i.set)
	})
}

func (c *Cloud) runExtensions(i *instance) {
	i.installed = slices.DeleteFunc(i.installed, func(x *installed) bool { return x.state == Deleting && !i.holds(x) })
	ordered, _ := i.extensions().ordered()
	for _, e := range ordered {
		if x := i.find(e.name); x.pending() && !x.hung {
			c.runAfterDependencies(i, x)
		}
	}
	if n := slices.IndexFunc(i.installed, func(x *installed) bool { return x.hung }); n >= 0 {
		left := i.installed[n].at.Add(ExtensionTimeBudget).Sub(c.now)
		i.timer = c.in(max(left, 0), func() { c.endHanging(i, true) })
	}
}

func (c *Cloud) runAfterDependencies(i *instance, x *installed) {
	dependencies := x.ProvisionAfter
	if x.Settings == nil && i.model.os() == Linux {
		dependencies = nil // the Linux agent reads the order from the settings
	}
	for _, name := range dependencies {
		switch d := i.find(name); {
		case d == nil:
		case d.pending():
			return
		case d.state == Failed:
			x.state, x.blocked, x.at = Failed, true, c.now
			x.message = fmt.Sprintf("Skipped, since the extension '%s' that it depends on has failed.", d.name)
			return
		}
	}
	c.run(i, x)
}

func (c *Cloud) run(i *instance, x *installed) {
	if i.runs == nil {
		i.runs = map[string]int{}
	}
	i.runs[strings.ToLower(x.name)]++
	outcome := c.outcome(i, x)
	x.at, x.hung, x.sickens, x.message = c.now, outcome.Hang, outcome.Unhealthy, outcome.message(x.extension)
	switch {
	case outcome.Hang:
	case outcome.Fail:
		x.state = Failed
	default:
		x.state = Succeeded
	}
}

// endHanging ends each extension that hangs, in failure or success.
func (c *Cloud) endHanging(i *instance, timedOut bool) {
	c.stop(i.timer)
	for _, x := range i.installed {
		if !x.hung || x.state == Deleting {
			continue
		}
		x.hung, x.timedOut, x.at = false, timedOut, c.now
		x.state, x.message = Succeeded, enableSucceeded
		if timedOut {
			x.state = Failed
			x.message = "The extension did not report a final status in time."
		}
	}
	if i.arc != nil {
		c.resumeArc(i)
		return
	}
	if !i.stopped {
		c.runExtensions(i)
	}
	c.progress(i.set)
}
