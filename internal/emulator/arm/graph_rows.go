package arm

import (
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// graphTypes are all that the table "resources" has here.
var graphTypes = []string{vmType, vmType + "/extensions", arcType, arcType + "/extensions"}

// visibleGraphRows leaves out what is hidden, and what the caller may not read.
func (c *Cloud) visibleGraphRows(r *request, subscriptions []string) iter.Seq[object] {
	g := stateOf[graphState](c)
	readable := map[string]bool{}
	for _, kind := range graphTypes {
		readable[strings.ToLower(kind)] = c.authorize(&request{
			claims:  r.claims,
			route:   route{action: kind + "/read"},
			generic: true,
		}) == nil
	}
	return func(yield func(object) bool) {
		for _, subscription := range subscriptions {
			rows := g.frozen[strings.ToLower(subscription)]
			if g.frozen == nil {
				rows = c.graphRows(subscription)
			}
			for _, row := range rows {
				hidden := slices.ContainsFunc(g.hidden, func(id *string) bool { return within(text(row, "id"), *id) })
				if readable[text(row, "type")] && !hidden && !yield(row) {
					return
				}
			}
		}
	}
}

func (c *Cloud) allGraphRows() map[string][]object {
	rows := map[string][]object{}
	for _, i := range c.members {
		if subscription := strings.ToLower(i.set.subscription); rows[subscription] == nil {
			rows[subscription] = c.graphRows(subscription)
		}
	}
	return rows
}

// graphRows has a row for each machine, Flexible members among them, and one for each of its extensions.
// A row has only the members that a query of Holdfast's reads.
func (c *Cloud) graphRows(subscription string) (rows []object) {
	scope := "/subscriptions/" + subscription
	machines := slices.Concat(c.singles[singlesKey(scope, vmType)], c.singles[singlesKey(scope, arcType)])
	for _, s := range c.scopes[strings.ToLower(scope)] {
		if s.model.flexible() {
			machines = append(machines, s.instances...)
		}
	}
	decoded := map[*extension]object{}
	for _, i := range machines {
		kind := strings.ToLower(vmType)
		properties := object{"vmId": i.vmID, "provisioningState": i.state()}
		if i.arc != nil {
			kind, properties["status"] = strings.ToLower(arcType), string(i.arc.status)
		} else {
			properties["extended"] = nest(i.powerStatus().Code, "instanceView", "powerState", "code")
		}
		rows = append(rows, object{"id": i.resourceID(), "name": i.name(), "type": kind, "properties": properties})
		// The ids of a machine and of its extensions need not agree in case.
		parent := GroupID(i.set.subscription, strings.ToUpper(i.set.group)) + "/providers/" + kind + "/" + i.name()
		for _, x := range i.installed {
			if decoded[x.extension] == nil {
				decoded[x.extension] = c.graphProperties(x.extension)
			}
			properties := maps.Clone(decoded[x.extension])
			properties["provisioningState"] = x.state
			if i.arc != nil {
				properties["instanceView"] = clone(object{"status": x.arcView().Status})
			}
			rows = append(rows, object{
				"id":         parent + "/extensions/" + x.name,
				"name":       x.name,
				"type":       kind + "/extensions",
				"properties": properties,
			})
		}
	}
	return rows
}

var scrubbedKey = regexp.MustCompile(`(?i)command|script|password|secret|token|key`)

func (c *Cloud) graphProperties(e *extension) object {
	properties := dig(clone(object{"properties": e.public(c.opts.Switches)}), "properties")
	if c.opts.Switches.GraphScrubsSettings && properties["settings"] != nil {
		var settings object
		_ = decode(canonical(e.Settings), &settings) // what is not an object has no keys
		maps.DeleteFunc(settings, func(key string, _ any) bool { return scrubbedKey.MatchString(key) })
		properties["settings"] = settings
	}
	return properties
}
