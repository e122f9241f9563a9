package template

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
)

// A template is opaque JSON until it has been worked out.
type (
	object = map[string]any
	array  = []any
)

// run is one deployment, with its modules.
type run struct {
	t     testing.TB
	cloud Cloud
	// managementGroup is set for a deployment to one.
	managementGroup string
	resources       []Resource
	modules         object // what reference() gives for each, by name
}

// scope is what an expression can see.
type scope struct {
	*run
	template, given     object
	subscription, group string
	// bound holds the indexes of loops, and the variables of lambdas.
	bound object
	// variables are those of the template that have been worked out.
	variables object
}

func as[T any](t testing.TB, value any) T {
	typed, ok := value.(T)
	if !ok {
		t.Fatalf("the template has %#v where a %T belongs", value, typed)
	}
	return typed
}

// deploy takes resources in the order given, and returns the outputs.
func (r *run) deploy(template, given object, subscription, group string) object {
	s := scope{run: r, template: template, given: given, subscription: subscription, group: group, bound: object{}, variables: object{}}
	for name, value := range given {
		declared, known := as[object](r.t, template["parameters"])[name].(object)
		if allowed, limited := declared["allowedValues"].(array); !known || limited && !slices.Contains(allowed, value) {
			r.t.Fatalf("the template takes no parameter %s=%v", name, value)
		}
	}
	for _, declared := range as[array](r.t, template["resources"]) {
		resource := as[object](r.t, declared)
		if loop, loops := resource["copy"].(object); loops {
			s.repeat(loop, "", func(each scope) { each.resource(resource) })
		} else {
			s.resource(resource)
		}
	}
	outputs, _ := s.value(template["outputs"]).(object)
	return outputs
}

func (s scope) with(name string, value any) scope {
	s.bound = maps.Clone(s.bound)
	s.bound[name] = value
	return s
}

func (s scope) repeat(loop object, name string, do func(scope)) {
	for i := range int(as[float64](s.t, s.value(loop["count"]))) {
		do(s.with(name, float64(i)))
	}
}

func (s scope) resource(declared object) {
	if s.value(declared["condition"]) == false {
		return
	}
	if declared["type"] != "Microsoft.Resources/deployments" {
		declared = maps.Clone(declared)
		delete(declared, "copy")
		resource := Decode[Resource](s.t, encode(s.t, s.value(declared)))
		resource.In = s.id()
		s.resources = append(s.resources, resource)
		return
	}
	properties, given := as[object](s.t, declared["properties"]), object{}
	for name, argument := range as[object](s.t, s.value(properties["parameters"])) {
		given[name] = as[object](s.t, argument)["value"]
	}
	subscription, _ := s.value(declared["subscriptionId"]).(string)
	group, _ := s.value(declared["resourceGroup"]).(string)
	if subscription == "" {
		group = cmp.Or(group, s.group) // a module without a scope has its parent's
	}
	outputs := s.deploy(as[object](s.t, properties["template"]), given, cmp.Or(subscription, s.subscription), group)
	s.modules[as[string](s.t, s.value(declared["name"]))] = object{"outputs": outputs}
}

func (s scope) id() string {
	if s.managementGroup != "" {
		return "/providers/Microsoft.Management/managementGroups/" + s.managementGroup
	}
	if s.group == "" {
		return "/subscriptions/" + s.subscription
	}
	return "/subscriptions/" + s.subscription + "/resourceGroups/" + s.group
}

// value works out the expressions and loops in a piece of JSON.
func (s scope) value(raw any) any {
	switch raw := raw.(type) {
	case string:
		if strings.HasPrefix(raw, "[") && strings.HasSuffix(raw, "]") {
			return parse(s.t, raw[1:len(raw)-1])(s)
		}
	case array:
		list := array{}
		for _, item := range raw {
			list = append(list, s.value(item))
		}
		return list
	case object:
		fields := object{}
		for key, item := range raw {
			if key == "copy" {
				s.loops(as[array](s.t, item), fields)
			} else {
				fields[as[string](s.t, s.value(key))] = s.value(item)
			}
		}
		return fields
	}
	return raw
}

func (s scope) loops(loops array, into object) {
	for _, item := range loops {
		loop, list := as[object](s.t, item), array{}
		name := as[string](s.t, loop["name"])
		s.repeat(loop, name, func(each scope) { list = append(list, each.value(loop["input"])) })
		into[name] = list
	}
}

// reference stands in for what Azure would say of a resource that it has made.
func (s scope) reference(id string) any {
	path := strings.Split(id, "/")
	name := path[len(path)-1]
	switch path[len(path)-2] {
	case "deployments":
		return s.modules[name]
	case "userAssignedIdentities":
		return object{"clientId": guid(id + "/client"), "principalId": guid(id)}
	case "vaults":
		return object{"location": "region-of-" + name}
	case "systemTopics":
		return object{"identity": object{"principalId": guid(id)}}
	case "storageAccounts":
		return object{"primaryEndpoints": object{"blob": "https://" + name + ".blob." + s.cloud.Storage + "/"}}
	case "namespaces":
		return object{"serviceBusEndpoint": "https://" + name + "." + s.cloud.ServiceBus + ":443/"}
	case "topics":
		return object{"endpoint": "https://" + name + ".region-1." + s.cloud.EventGrid + "/api/events"}
	case "components":
		return object{"ConnectionString": "InstrumentationKey=" + guid(id)}
	case "sites":
		return object{"defaultHostName": name + "." + s.cloud.Sites}
	}
	s.t.Fatalf("nothing stands in for %s", id)
	return nil
}
