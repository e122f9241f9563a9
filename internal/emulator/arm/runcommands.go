package arm

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Managed run commands, after the SDK's models and Microsoft's guide to them:
// a write runs the script, unless the script is the one that is there already;
// protected parameters are never returned; a script's failure shows only in the
// instance view, unless treatFailureAsDeploymentFailure is set.

const (
	instanceCommandType = setType + "/virtualMachines/runCommands"
	vmCommandType       = vmType + "/runCommands"
	// commandOutputLimit is how much of the end of each stream an instance view keeps.
	commandOutputLimit = 4096
)

// Script is one execution of a run command.
type Script struct {
	// Machine is its name, such as web_0.
	Machine string
	OS      OS
	Name    string
	Source  string
	// Parameters holds the protected ones too.
	Parameters map[string]string
}

// ScriptResult is how an execution goes. The zero value is a silent success.
type ScriptResult struct {
	ExitCode      int
	Output, Error string
	// Hang leaves it running.
	Hang bool
	// NotStarted fails the resource itself, as a broken agent does.
	NotStarted bool
}

// Guests says how machines run their commands.
type Guests struct {
	// Run runs under the Cloud's lock, so it must not call the Cloud.
	Run func(Script) ScriptResult
	// Reimaged, if set, is told a machine's name, under the lock.
	Reimaged func(machine string)

	// What follows is not known of the real service.

	// ReimageReplays runs a machine's commands again once it has been reimaged.
	ReimageReplays bool
	// ReimageRenamesDisk lets a reimage show in the machine's ids.
	ReimageRenamesDisk bool
	// StaleViews shows the previous execution until the next one has ended.
	StaleViews bool
}

// SetGuests replaces the way that machines run their commands.
func (c *Cloud) SetGuests(g Guests) { c.locked(func() { *stateOf[Guests](c) = g }) }

type commandState struct {
	machine *instance
	ran     string // the script that ran last
	view    object
}

func init() {
	defineType(commandRules(instanceCommandType))
	defineType(commandRules(vmCommandType))

	defineRoute("POST "+setType+"/*/virtualMachines/*/reimage", route{
		Write,
		setType + "/virtualMachines/reimage/action",
		aMachine,
		(*Cloud).reimage,
	})
	defineRoute("POST "+vmType+"/*/reimage", route{Write, vmType + "/reimage/action", aMachine, (*Cloud).reimage})
}

func commandRules(name string) resourceType {
	return resourceType{
		name:     name,
		validate: validateCommand,
		stored:   storeCommand,
		finish:   finishCommand,
		render:   renderCommand,
	}
}

func validateCommand(_ *Cloud, r *request, _ *resource, doc object) *Error {
	switch {
	case text(doc, "location") == "":
		return locationRequired()
	case len(dig(doc, "properties", "source")) != 1:
		return invalid("source")
	case r.instance != nil && r.instance.stopped:
		return notRunning()
	}
	return nil
}

func storeCommand(c *Cloud, res *resource) {
	state, known := res.private.(*commandState)
	if !known {
		state = &commandState{machine: c.members[strings.ToLower(res.parent)]}
		if parent, _ := parseAddress(res.parent); state.machine == nil {
			state.machine = c.sets[strings.ToLower(parent.parent)].instance(parent.name)
		}
		res.private = state
	}
	if state.ran != text(res.doc, "properties", "source", "script") &&
		(state.view == nil || !stateOf[Guests](c).StaleViews) {
		state.view = object{"executionState": "Pending"}
	}
}

func finishCommand(c *Cloud, res *resource) *Error {
	if res.private.(*commandState).ran == text(res.doc, "properties", "source", "script") {
		return nil
	}
	return c.runCommand(res)
}

func (c *Cloud) runCommand(res *resource) *Error {
	state := res.private.(*commandState)
	guests := stateOf[Guests](c)
	properties := dig(res.doc, "properties")
	script := Script{
		Machine: state.machine.name(), OS: state.machine.model.os(),
		Name: res.name, Source: text(properties, "source", "script"), Parameters: map[string]string{},
	}
	for _, p := range append(objects(properties["parameters"]), objects(properties["protectedParameters"])...) {
		script.Parameters[text(p, "name")] = text(p, "value")
	}
	result := ScriptResult{NotStarted: state.machine.stopped}
	if guests.Run != nil && !result.NotStarted {
		result = guests.Run(script)
	}
	failure := &Error{
		Code:    "VMExtensionProvisioningError",
		Message: "VM has reported a failure when processing extension '" + res.name + "'.",
	}
	if result.NotStarted {
		return failure
	}
	tail := func(s string) string { return s[max(0, len(s)-commandOutputLimit):] }
	state.ran, state.view = script.Source, object{
		"executionState": Succeeded,
		"exitCode":       result.ExitCode,
		"output":         tail(result.Output),
		"error":          tail(result.Error),
		"startTime":      stamp(c.now.Add(-time.Second)),
		"endTime":        stamp(c.now),
	}
	switch {
	case result.Hang:
		state.view = object{"executionState": "Running", "startTime": stamp(c.now)}
	case result.ExitCode != 0:
		state.view["executionState"], state.view["executionMessage"] = Failed, cmp.Or(tail(result.Error),
			"Execution failed")
		if properties["treatFailureAsDeploymentFailure"] == true {
			return failure
		}
	}
	return nil
}

func renderCommand(_ *Cloud, r *request, res *resource, body object) {
	properties := dig(body, "properties")
	delete(properties, "protectedParameters")
	delete(properties, "runAsPassword")
	if state, known := res.private.(*commandState); known && r.expandsView() && !state.machine.stopped {
		properties["instanceView"] = state.view
	}
}

// reimage gives a machine a fresh OS disk. Its extensions are not run again here.
func (c *Cloud) reimage(r *request) (response, *Error) {
	i, takesEffect := r.instance, r.takesEffect()
	return c.accepted(r, c.operate(r, c.opts.OperationDuration, func() *Error {
		if takesEffect {
			c.wipe(i)
		}
		return nil
	}))
}

func (c *Cloud) wipe(i *instance) {
	guests := stateOf[Guests](c)
	key := strings.ToLower(i.resourceID())
	if guests.Reimaged != nil {
		guests.Reimaged(i.name())
	}
	if guests.ReimageRenamesDisk {
		i.vmID = uuid.NewString()
	}
	if guests.ReimageReplays {
		for _, res := range append(c.childrenOf(key, instanceCommandType), c.childrenOf(key, vmCommandType)...) {
			_ = c.runCommand(res) // its view says how it went
		}
	}
}

// Reimage gives an instance a fresh OS disk.
func (a Actor) Reimage(id, instanceID string) error {
	return a.cloud.withInstance(id, instanceID, func(i *instance) *Error {
		return a.execute(http.MethodPost, i.resourceID()+"/reimage", nil)
	})
}
