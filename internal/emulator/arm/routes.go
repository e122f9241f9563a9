package arm

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// needs says what must exist before a route's handler runs.
type needs int

const (
	nothing  needs = iota
	aSet           // the scale set in the path
	aParent        // the same, for a child resource
	uniform        // the same, and not Flexible
	aMachine       // the instance or VM in the path
)

type route struct {
	kind   Kind
	action string
	needs  needs
	handle func(*Cloud, *request) (response, *Error)
}

const (
	setPath      = "virtualmachinescalesets/*"
	instancePath = setPath + "/virtualmachines/*"
	vmPath       = "virtualmachines/*"
	tagsBelow    = "/providers/*/tags/default"
	tagsPath     = setPath + tagsBelow
	tagsType     = "Microsoft.Resources/tags"
)

// routes is keyed by the method and the path after Microsoft.Compute, with * for each name.
var routes = map[string]route{
	"GET virtualmachinescalesets": {List, setType + "/read", nothing, (*Cloud).listSets},
	"GET " + setPath:              {Get, setType + "/read", aSet, (*Cloud).getSet},
	"PUT " + setPath:              {Write, setType + "/write", nothing, (*Cloud).putSet},
	"PATCH " + setPath:            {Write, setType + "/write", aSet, (*Cloud).updateSet},
	"DELETE " + setPath:           {Write, setType + "/delete", nothing, (*Cloud).deleteSet},

	"GET " + setPath + "/extensions":      {List, setType + "/extensions/read", aParent, (*Cloud).listExtensions},
	"GET " + setPath + "/extensions/*":    {Get, setType + "/extensions/read", aParent, (*Cloud).getExtension},
	"PUT " + setPath + "/extensions/*":    {Write, setType + "/extensions/write", aParent, (*Cloud).putExtension},
	"PATCH " + setPath + "/extensions/*":  {Write, setType + "/extensions/write", aParent, (*Cloud).putExtension},
	"DELETE " + setPath + "/extensions/*": {Write, setType + "/extensions/delete", aParent, (*Cloud).deleteExtension},

	"GET " + setPath + "/instanceview":            {Get, setType + "/instanceView/read", uniform, (*Cloud).getSetView},
	"POST " + setPath + "/manualupgrade":          {Write, setType + "/manualUpgrade/action", aSet, (*Cloud).manualUpgrade},
	"GET " + setPath + "/rollingupgrades/latest":  {Get, setType + "/rollingUpgrades/read", aParent, (*Cloud).getRollingUpgrade},
	"POST " + setPath + "/rollingupgrades/cancel": {Write, setType + "/rollingUpgrades/action", aParent, (*Cloud).cancelRollingUpgrade},

	"GET " + setPath + "/virtualmachines":   {List, setType + "/virtualMachines/read", aParent, (*Cloud).listInstances},
	"GET " + instancePath:                   {Get, setType + "/virtualMachines/read", aMachine, (*Cloud).getMachine},
	"GET " + instancePath + "/instanceview": {Get, setType + "/virtualMachines/instanceView/read", aMachine, (*Cloud).getMachineView},
	"POST " + instancePath + "/start":       {Write, setType + "/virtualMachines/start/action", aMachine, (*Cloud).power},
	"POST " + instancePath + "/deallocate":  {Write, setType + "/virtualMachines/deallocate/action", aMachine, (*Cloud).power},

	"GET virtualmachines":                {List, vmType + "/read", nothing, (*Cloud).listMembers},
	"GET " + vmPath:                      {Get, vmType + "/read", aMachine, (*Cloud).getMachine},
	"GET " + vmPath + "/instanceview":    {Get, vmType + "/instanceView/read", aMachine, (*Cloud).getMachineView},
	"POST " + vmPath + "/start":          {Write, vmType + "/start/action", aMachine, (*Cloud).power},
	"POST " + vmPath + "/deallocate":     {Write, vmType + "/deallocate/action", aMachine, (*Cloud).power},
	"POST " + vmPath + "/poweroff":       {Write, vmType + "/powerOff/action", aMachine, (*Cloud).power},
	"GET " + vmPath + "/extensions":      {List, vmType + "/extensions/read", aMachine, (*Cloud).listVMExtensions},
	"GET " + vmPath + "/extensions/*":    {Get, vmType + "/extensions/read", aMachine, (*Cloud).getVMExtension},
	"PUT " + vmPath + "/extensions/*":    {Write, vmType + "/extensions/write", aMachine, (*Cloud).putVMExtension},
	"PATCH " + vmPath + "/extensions/*":  {Write, vmType + "/extensions/write", aMachine, (*Cloud).putVMExtension},
	"DELETE " + vmPath + "/extensions/*": {Write, vmType + "/extensions/delete", aMachine, (*Cloud).deleteVMExtension},

	"GET " + tagsPath:    {Get, tagsType + "/read", aSet, (*Cloud).getTags},
	"PUT " + tagsPath:    {Write, tagsType + "/write", aSet, (*Cloud).writeTags},
	"PATCH " + tagsPath:  {Write, tagsType + "/write", aSet, (*Cloud).writeTags},
	"DELETE " + tagsPath: {Write, tagsType + "/delete", aSet, (*Cloud).writeTags},

	"GET " + vmPath + tagsBelow:    {Get, tagsType + "/read", aMachine, (*Cloud).getTags},
	"PUT " + vmPath + tagsBelow:    {Write, tagsType + "/write", aMachine, (*Cloud).writeTags},
	"PATCH " + vmPath + tagsBelow:  {Write, tagsType + "/write", aMachine, (*Cloud).writeTags},
	"DELETE " + vmPath + tagsBelow: {Write, tagsType + "/delete", aMachine, (*Cloud).writeTags},

	"GET locations/*/operations/*": {Poll, "Microsoft.Compute/locations/operations/read", nothing, (*Cloud).poll},
	"GET " + versionsPath:          {List, versionsAction, nothing, (*Cloud).listVersions},
}

// parse splits the path and picks its route. It leaves the route empty where there is none.
func (r *request) parse() {
	if r.onGraph() {
		r.route = route{List, GraphAction, nothing, (*Cloud).queryGraph}
		r.generic = true
		return
	}
	r.parseCompute()
	var valid bool
	if r.at, valid = parseAddress(r.path); valid && r.route.handle == nil {
		r.route, r.generic = r.genericRoute(), true
	} else if r.route.handle == nil {
		r.route, r.generic = r.providerRoute(), true
	}
}

func (r *request) parseCompute() {
	parts := strings.Split(strings.Trim(r.path, "/"), "/")
	take := func(key string) (name string) {
		if len(parts) >= 2 && strings.EqualFold(parts[0], key) {
			name, parts = parts[1], parts[2:]
		}
		return name
	}
	r.subscription = take("subscriptions")
	r.group = take("resourceGroups")
	table := routes
	switch provider := take("providers"); {
	case r.subscription == "":
		return
	case strings.EqualFold(provider, computeProvider):
		r.provider = computeProvider
	case strings.EqualFold(provider, arcProvider):
		r.provider, table = arcProvider, arcRoutes
	default:
		return
	}
	pattern := make([]string, len(parts))
	for i, part := range parts {
		if part == "" {
			return
		}
		pattern[i] = strings.ToLower(part)
		if i%2 == 1 && pattern[i-1] != "rollingupgrades" && pattern[i-1] != "tags" {
			pattern[i] = "*"
		}
	}
	if r.group != "" || len(parts) == 1 || slices.Index(pattern, "locations") == 0 {
		r.parts, r.route = parts, table[r.method+" "+strings.Join(pattern, "/")]
	}
}

// locate finds the scale set, and the instance, that the path names.
func (c *Cloud) locate(r *request) {
	r.set, r.instance = nil, nil
	switch {
	case len(r.parts) < 2:
	case r.onMachine():
		r.instance = c.members[strings.ToLower(r.rootID())]
		if r.instance != nil {
			r.set = r.instance.set
		}
	default:
		r.set = c.sets[strings.ToLower(r.rootID())]
		if r.set != nil && len(r.parts) >= 4 && strings.EqualFold(r.parts[2], "virtualMachines") {
			r.instance = r.set.instance(r.parts[3])
		}
	}
}

func (c *Cloud) checkNeeds(r *request) *Error {
	switch needs := r.route.needs; {
	case needs == nothing:
	case r.set == nil && (needs == aSet || len(r.parts) == 2):
		return c.notFound(r.rootID())
	case r.set == nil:
		return parentNotFound(r.parts[1])
	case r.set.model.flexible() && !r.onMachine() && (needs == uniform || needs == aMachine):
		return notOnFlexible(r)
	case needs == aMachine && r.instance == nil && !r.onMachine():
		return refusal(http.StatusNotFound, "NotFound", "The instance '%s' was not found.", r.path)
	case needs == aMachine && r.instance == nil:
		return c.notFound(r.path)
	}
	return nil
}

func notOnFlexible(r *request) *Error {
	return badRequest(
		"Operation '%s' is not allowed on Virtual Machine Scale Set '%s', whose orchestration mode is Flexible.",
		r.route.action, r.set.name)
}

// execute answers a request from a known caller. It runs under the lock.
func (c *Cloud) execute(r *request) (response, *Error) {
	c.locate(r)
	if r.route.handle == nil {
		return response{}, refusal(http.StatusBadRequest, "NoRegisteredProviderFound",
			"The local Azure does not serve %s %s.",
			r.method, r.path)
	}
	if r.query.Get("api-version") == "" {
		return response{}, refusal(http.StatusBadRequest, "MissingApiVersionParameter",
			"The api-version query parameter (?api-version=) is required for all requests.")
	}
	if err := c.checkStack(r); err != nil {
		return response{}, err
	}
	if err := c.chargeSubscription(r); err != nil {
		return response{}, err
	}
	r.fault = c.takeFault(r)
	if r.fault != nil && r.fault.Effect == Answer {
		if r.fault.Body != "" {
			return response{status: cmp.Or(r.fault.Status, http.StatusOK), body: []byte(r.fault.Body)}, nil
		}
		return response{}, r.fault.answer(c)
	}
	answer, err := c.dispatch(r)
	if err != nil && r.route.kind == Write && c.opts.Switches.RefusedWritesRaiseEvents {
		c.raise(r.origin(), Failed)
	}
	return answer, err
}

func (c *Cloud) dispatch(r *request) (response, *Error) {
	if r.onGraph() {
		return c.queryGraph(r) // which leaves out what the caller may not read
	}
	if err := c.authorize(r); err != nil {
		return response{}, err
	}
	if err := c.checkGroup(r); err != nil {
		return response{}, err
	}
	if err := c.checkNeeds(r); err != nil {
		return response{}, err
	}
	return r.route.handle(c, r)
}
