package arm

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	arcProvider = "Microsoft.HybridCompute"
	arcType     = arcProvider + "/machines"
	arcPath     = "machines/*"
)

// ArcStatus says whether an Arc machine's agent is in touch.
type ArcStatus string

// The statuses of an Arc machine.
const (
	Connected    ArcStatus = "Connected"
	Disconnected ArcStatus = "Disconnected"
	Expired      ArcStatus = "Expired"
)

// ArcAgent is what an administrator has set on an Arc machine itself. The zero value allows everything.
type ArcAgent struct {
	// Allow, unless empty, and Block list extensions as Publisher/Type. Block wins.
	Allow, Block []string
	// Monitor is the mode that allows only MonitorModeExtensions, which then show as the allow list.
	Monitor bool
	// ExtensionsDisabled turns the extension manager off.
	ExtensionsDisabled bool
}

// MonitorModeExtensions are some of those that monitor mode allows.
var MonitorModeExtensions = []string{
	"Microsoft.Azure.Monitor/AzureMonitorLinuxAgent",
	"Microsoft.Azure.Monitor/AzureMonitorWindowsAgent",
}

func (a ArcAgent) allowList() []string {
	if a.Monitor {
		return MonitorModeExtensions
	}
	return a.Allow
}

func (a ArcAgent) allows(e *extension) bool {
	name, allowed := e.Publisher+"/"+e.Type, a.allowList()
	return !a.ExtensionsDisabled && !containsFold(a.Block, name) && (len(allowed) == 0 || containsFold(allowed, name))
}

func (a ArcAgent) configuration() object {
	entries := func(names []string) []object {
		list := []object{}
		for _, name := range names {
			publisher, kind, _ := strings.Cut(name, "/")
			list = append(list, object{"publisher": publisher, "type": kind})
		}
		return list
	}
	configuration := object{
		"configMode": "full", "extensionsEnabled": "true",
		"extensionsAllowList": entries(a.allowList()), "extensionsBlockList": entries(a.Block),
	}
	if a.Monitor {
		configuration["configMode"] = "monitor"
	}
	if a.ExtensionsDisabled {
		configuration["extensionsEnabled"] = "false"
	}
	return configuration
}

// arcState is what an Arc machine has and a VM lacks.
type arcState struct {
	status  ArcStatus
	changed time.Time
	agent   ArcAgent
}

// arcRoutes is to Microsoft.HybridCompute what routes is to Compute. The generic store writes the machine itself.
var arcRoutes = map[string]route{
	"GET machines":   {List, arcType + "/read", nothing, (*Cloud).listArcMachines},
	"GET " + arcPath: {Get, arcType + "/read", aMachine, (*Cloud).getMachine},

	"GET " + arcPath + "/extensions":      {List, arcType + "/extensions/read", aMachine, (*Cloud).listVMExtensions},
	"GET " + arcPath + "/extensions/*":    {Get, arcType + "/extensions/read", aMachine, (*Cloud).getVMExtension},
	"PUT " + arcPath + "/extensions/*":    {Write, arcType + "/extensions/write", aMachine, (*Cloud).putArcExtension},
	"PATCH " + arcPath + "/extensions/*":  {Write, arcType + "/extensions/write", aMachine, (*Cloud).putArcExtension},
	"DELETE " + arcPath + "/extensions/*": {Write, arcType + "/extensions/delete", aMachine, (*Cloud).deleteArcExtension},

	"GET " + arcPath + tagsBelow:    {Get, tagsType + "/read", aMachine, (*Cloud).getTags},
	"PUT " + arcPath + tagsBelow:    {Write, tagsType + "/write", aMachine, (*Cloud).writeTags},
	"PATCH " + arcPath + tagsBelow:  {Write, tagsType + "/write", aMachine, (*Cloud).writeTags},
	"DELETE " + arcPath + tagsBelow: {Write, tagsType + "/delete", aMachine, (*Cloud).writeTags},

	"GET locations/*/operationstatus/*":  {Poll, arcProvider + "/locations/operationstatus/read", nothing, (*Cloud).poll},
	"GET locations/*/operationresults/*": {Poll, arcProvider + "/locations/operationresults/read", nothing, (*Cloud).poll},
}

func init() {
	defineType(resourceType{
		name: arcType, immediate: true,
		validate: func(_ *Cloud, _ *request, _ *resource, doc object) *Error {
			if kind := text(doc, "identity", "type"); kind != "" && !strings.EqualFold(kind, "SystemAssigned") {
				return invalid("identity.type")
			}
			return needLocation(doc)
		},
		stored: (*Cloud).storeSingle,
		render: func(c *Cloud, _ *request, res *resource, body object) {
			i := c.members[strings.ToLower(res.id)]
			if i == nil {
				return // the write that would have made it was dropped
			}
			delete(body, "etag")
			body["resources"] = c.machineExtensions(i, true)
			merge(dig(body, "properties"), object{
				"vmId":               i.vmID,
				"status":             string(i.arc.status),
				"lastStatusChange":   i.arc.changed.UTC().Format(time.RFC3339),
				"agentConfiguration": i.arc.agent.configuration(),
			})
		},
		removed: (*Cloud).removeSingle,
	})
}

func (c *Cloud) listArcMachines(r *request) (response, *Error) {
	if err := cmp.Or(c.checkParent(r), c.checkRegistered(r.subscription, arcProvider)); err != nil {
		return response{}, err
	}
	machines := c.singles[singlesKey(r.scope(), arcType)]
	return page(r, c.opts.PageSize, machines, func(i *instance) int { return i.serial },
		func(b []byte, i *instance) []byte {
			body := c.vmBody(r, i)
			c.spellInList(r, i, body)
			delete(body, "resources")
			return append(b, encode(body)...)
		})
}

func (c *Cloud) withArc(id string, f func(*instance)) error {
	return c.withInstance(id, "", func(i *instance) *Error {
		if i.arc == nil {
			return badRequest("'%s' is not an Arc machine.", id)
		}
		f(i)
		return nil
	})
}

// SetArcStatus connects or disconnects an Arc machine, or lets it expire. Once connected, it runs what was waiting.
func (c *Cloud) SetArcStatus(id string, status ArcStatus) error {
	return c.withArc(id, func(i *instance) {
		i.arc.status, i.arc.changed = status, c.now
		c.raiseAsPlatform(i, arcType+"/write", i.set.id, http.MethodPut)
		c.resumeArc(i)
	})
}

// ConfigureArcAgent replaces what is set on an Arc machine itself. What is installed stays. It raises no event.
func (c *Cloud) ConfigureArcAgent(id string, agent ArcAgent) error {
	agent.Allow, agent.Block = slices.Clone(agent.Allow), slices.Clone(agent.Block)
	return c.withArc(id, func(i *instance) { i.arc.agent = agent })
}
