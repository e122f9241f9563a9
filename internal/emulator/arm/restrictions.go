package arm

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// Restrictions are what a subscription does not allow to be created.
type Restrictions struct {
	// Machines, unless zero, is the most in the Cloud. It stands for a quota of cores.
	Machines int
	// Sizes are not available.
	Sizes []string
	// Types are denied, in a deployment, by a policy.
	Types []string
	// Extensions are the types of extension that a policy keeps off single machines and Flexible members.
	Extensions []string
	// Late has a deployment accepted, and then fail at the resource. Azure does
	// either, by whether its preflight sees the obstacle.
	Late bool
}

// Restrict replaces the restrictions.
func (c *Cloud) Restrict(r Restrictions) { c.locked(func() { *stateOf[Restrictions](c) = r }) }

// demand is the machines that a new resource asks for.
type demand struct {
	size, location string
	count          int
}

func demandOf(kind string, doc object) demand {
	d := demand{location: text(doc, "location")}
	switch {
	case strings.EqualFold(kind, vmType):
		d.size = text(doc, "properties", "hardwareProfile", "vmSize")
		d.count = 1
	case strings.EqualFold(kind, setType):
		capacity, _ := dig(doc, "sku")["capacity"].(json.Number)
		count, _ := capacity.Int64()
		d.size, d.count = text(doc, "sku", "name"), int(count)
	}
	return d
}

func containsFold(list []string, item string) bool {
	return slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(other, item) })
}

// checkCapacity names no resource, as Compute's own refusals do not.
func (c *Cloud) checkCapacity(d demand) *Error {
	limits := stateOf[Restrictions](c)
	if containsFold(limits.Sizes, d.size) {
		return refusal(http.StatusConflict, "SkuNotAvailable",
			"The requested VM size '%s' is currently not available in location '%s'.",
			d.size, d.location)
	}
	if limits.Machines == 0 || d.count == 0 {
		return nil
	}
	used := len(c.resourcesOf(vmType))
	for _, s := range c.sets {
		used += len(s.instances)
	}
	if used+d.count > limits.Machines {
		return refusal(http.StatusConflict, "QuotaExceeded",
			"Operation could not be completed as it results in exceeding approved Total Regional Cores quota. "+
				"Location: %s, Current Limit: %d, Current Usage: %d, Additional Required: %d.", d.location,
			limits.Machines, used, d.count)
	}
	return nil
}

func (c *Cloud) checkPolicy(a address) *Error {
	if containsFold(stateOf[Restrictions](c).Types, a.kind) {
		return refusal(http.StatusForbidden, "RequestDisallowedByPolicy", "Resource '%s' was disallowed by policy.",
			a.name).at(a.name)
	}
	return nil
}

func (c *Cloud) checkApproved(e *extension) *Error {
	if containsFold(stateOf[Restrictions](c).Extensions, e.Type) {
		return refusal(http.StatusForbidden, "RequestDisallowedByPolicy", "Resource '%s' was disallowed by policy.",
			e.name).at(e.name)
	}
	return nil
}
