package arm

import (
	"slices"
	"time"
)

// AgentTimeout is how long a write waits for a silent agent before it fails.
const AgentTimeout = 25 * time.Minute

// SilenceAgent stops or resumes the reports of a single VM's agent. While it is
// silent nothing runs, and a write fails after AgentTimeout. It raises no event.
func (c *Cloud) SilenceAgent(id string, silent bool) error {
	return c.withInstance(id, "", func(i *instance) *Error {
		if i.arc != nil {
			return badRequest("'%s' is an Arc machine: use SetArcStatus.", id)
		}
		i.silent = silent
		for _, x := range i.installed {
			if !silent && x.unreported && c.opts.Switches.ReturningAgentCatchesUp {
				x.state, x.unreported = Updating, false
			}
		}
		i.unreported = false
		if i.hasQueued() {
			c.provision(i)
		}
		return nil
	})
}

func (i *instance) hasQueued() bool {
	return slices.ContainsFunc(i.installed, func(x *installed) bool { return x.pending() || x.state == Deleting })
}

// awaitAgent fails what is queued, unless the agent reports in time. A deletion stays queued.
func (c *Cloud) awaitAgent(i *instance) {
	if !i.hasQueued() {
		return
	}
	i.timer = c.in(AgentTimeout, func() {
		i.unreported = true
		for _, x := range i.installed {
			if x.pending() {
				x.state = Failed
				x.unreported = true
				x.hung = false
				x.at = c.now
			}
		}
		c.progress(i.set)
	})
}

type handlerView struct {
	Type    string `json:"type"`
	Version string `json:"typeHandlerVersion"`
	Status  status `json:"status"`
}

// agentView is the vmAgent of a running machine's instance view.
func (c *Cloud) agentView(i *instance) object {
	if i.silent {
		return object{"vmAgentVersion": "Unknown", "statuses": []status{{
			Code: "ProvisioningState/Unavailable", Level: "Warning", DisplayStatus: "Not Ready",
			Message: "VM Agent is unresponsive.", Time: stamp(c.now),
		}}}
	}
	ready := status{Code: provisioningCode(Succeeded), Level: "Info", DisplayStatus: "Ready"}
	if i.set.single == nil {
		return object{"statuses": []status{ready}}
	}
	agent, handler := ready, ready
	agent.Message = "Guest Agent is running"
	agent.Time = stamp(c.now)
	handler.Message = "Plugin enabled"
	view := object{"vmAgentVersion": "2.9.1.1", "statuses": []status{agent}}
	var handlers []handlerView
	for _, x := range i.installed {
		handlers = append(handlers, handlerView{Type: x.handler(), Version: x.view().Version, Status: handler})
	}
	if handlers != nil {
		view["extensionHandlers"] = handlers
	}
	return view
}
