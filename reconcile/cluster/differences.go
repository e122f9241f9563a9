package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/reconcile/cluster/template"
)

// holdDifferences reports what a resource lacks of its declaration. Holdfast
// never writes to one that exists: a PUT would undo what its controllers added.
func (p *planner) holdDifferences(r *template.Resource, live *liveResource) {
	fields := differences(r, live.body)
	if len(fields) == 0 {
		return
	}
	change := drift.Change{Action: drift.Update, Name: label(r), Fields: fields, ReportOnly: true}
	p.out.Changes = append(p.out.Changes, change)
	paths := make([]string, min(len(fields), 3))
	for i := range paths {
		paths[i] = fields[i].Path
	}
	p.out.Conditions.Addf(drift.Held, ResourceDiffers,
		"%s differs from its declaration in %s, which Holdfast does not change in place: %s",
		label(r), strings.Join(paths, ", "), p.howToChange(r))
}

func (p *planner) howToChange(r *template.Resource) string {
	switch {
	case r.Role == template.ScaleSet:
		return fmt.Sprintf("use az vmss update -g %s -n %s; "+
			"or declare a pool of another name, then drain and delete this one", p.ResourceGroup, r.Name)
	case inControlPlane(r):
		return fmt.Sprintf("use az vm update -g %s -n %s; "+
			"or, one machine at a time, delete it and use --force, and it replaces its old etcd member",
			p.ResourceGroup, r.Name)
	case r.Role == template.Machine:
		return fmt.Sprintf("use az vm update -g %s -n %s; "+
			"or drain and delete it, and Holdfast creates it as declared", p.ResourceGroup, r.Name)
	}
	return "edit it to match holdfast render " + p.ID().String() + ", with az resource update --ids " + r.ID
}

type object = map[string]any

// ownRule matches the rules of allowAPI and allowSSH. On Azure Stack Hub each source has a numbered one.
var ownRule = regexp.MustCompile(`^allow-(api|ssh)(-\d+)?$`)

// differences lists what the declaration says and a body does not. What a body
// has beyond it is no difference, but for zones and the ways in from outside.
func differences(r *template.Resource, body json.RawMessage) []drift.Field {
	var have, want object
	if json.Unmarshal(body, &have) != nil || json.Unmarshal(jsonvalue.Encode(r.Body), &want) != nil {
		return nil // both were JSON objects before
	}
	var c comparison
	switch r.Role {
	case template.Telemetry, template.FirewallPolicy, template.StorageAccount:
		return nil
	case template.Gateway:
		// The ingress controller replaces all the rest.
		want = object{"properties": object{"sku": object{"name": lookUp(want, "properties", "sku", "name")}}}
	case template.ScaleSet, template.Machine:
		if want["zones"] == nil {
			want["zones"] = []any{}
		}
	case template.SecurityGroup:
		rules, _ := lookUp(have, "properties", "securityRules").([]any)
		for _, rule := range rules {
			name := normalized(lookUp(rule, "name"))
			declared := counterpart(lookUp(want, "properties", "securityRules"), object{"name": name}, 0)
			if ownRule.MatchString(name) && declared == nil {
				c.differ("securityRules["+name+"]", "present", nil)
			}
		}
		fallthrough
	default:
		delete(want, "tags") // the cloud controller manager keeps these
	}
	c.objects("", have, want)
	return slices.DeleteFunc(c.fields, func(f drift.Field) bool { return isAtCreation(r, f.Path) })
}

func isAtCreation(r *template.Resource, path string) bool {
	return slices.ContainsFunc(r.AtCreation, func(only string) bool {
		return path == only || strings.HasPrefix(path, only+".")
	})
}

// uncompared are the autoscaler's, the extension reconciler's, or worked out from other fields.
var uncompared = set{
	"capacity":             true,
	"tier":                 true,
	"extensionProfile":     true,
	"singlePlacementGroup": true,
	"numberOfProbes":       true,
}

// unreported are left out of a machine that is deallocated.
var unreported = set{"diskSizeGB": true, "storageAccountType": true, "managedDisk": true}

// exact are the lists in which one item more is a difference too.
var exact = set{"zones": true, "sourceAddressPrefixes": true}

type comparison struct{ fields []drift.Field }

func (c *comparison) differ(path string, have, want any) {
	c.fields = append(c.fields, field(path, have, want))
}

func (c *comparison) objects(path string, have any, want object) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		value := lookUp(have, unescape(name))
		inner := strings.TrimPrefix(path+"."+name, ".")
		if name == "properties" {
			inner = path
		}
		if path != "tags" && (uncompared[name] || value == nil && unreported[name]) {
			continue
		}
		declared, isText := want[name].(string)
		if inner == "identity.type" && isText && strings.Contains(normalized(value), normalized(declared)) {
			continue // a policy may have added an identity
		}
		c.values(inner, name, value, want[name])
	}
}

func (c *comparison) values(path, name string, have, want any) {
	switch want := want.(type) {
	case object:
		if have == nil && len(want) == 0 && name != "properties" {
			c.differ(path, nil, want)
		}
		c.objects(path, have, want)
	case []any:
		c.lists(path, name, have, want)
	case string:
		expression := strings.HasPrefix(want, "[") && strings.HasSuffix(want, "]") && !strings.HasPrefix(want, "[[")
		if !expression && normalized(have) != normalized(unescape(want)) {
			c.differ(path, have, unescape(want))
		}
	default:
		omitted := have == nil && (want == false || want == 0.0)
		if have != want && !omitted {
			c.differ(path, have, want)
		}
	}
}

func (c *comparison) lists(path, name string, have any, want []any) {
	items, _ := have.([]any)
	lacks := exact[name] && len(items) != len(want)
	for i, item := range want {
		entry, isObject := item.(object)
		if !isObject {
			same := func(other any) bool { return normalized(other) == normalized(item) }
			lacks = lacks || !slices.ContainsFunc(items, same)
			continue
		}
		at := fmt.Sprintf("%s[%d]", path, i)
		if name, named := entry["name"].(string); named {
			at = path + "[" + name + "]"
		}
		if other := counterpart(have, entry, i); other != nil {
			c.objects(at, other, entry)
		} else {
			c.differ(at, nil, entry)
		}
	}
	if lacks {
		c.differ(path, have, want)
	}
}

// counterpart finds a list's entry by what identifies it, or else by its place.
func counterpart(list any, entry object, place int) any {
	items, _ := list.([]any)
	for _, by := range []string{"lun", "name", "id", "keyData", "certificateUrl"} {
		if entry[by] == nil {
			continue
		}
		same := func(item any) bool { return normalized(lookUp(item, by)) == normalized(entry[by]) }
		if i := slices.IndexFunc(items, same); i >= 0 {
			return items[i]
		}
		return nil
	}
	if place < len(items) {
		return items[place]
	}
	return nil
}

// lookUp follows a path of names, in any letter case.
func lookUp(value any, path ...string) any {
	for _, name := range path {
		within, _ := value.(object)
		value = within[name]
		if value != nil {
			continue
		}
		for other := range within {
			if strings.EqualFold(other, name) {
				value = within[other]
			}
		}
	}
	return value
}

// normalized is a value as Azure compares it: it changes the case of ids, and the spacing of regions and keys.
func normalized(value any) string {
	if value == nil {
		return ""
	}
	return strings.ToLower(strings.Join(strings.Fields(fmt.Sprint(value)), ""))
}

func unescape(text string) string {
	if strings.HasPrefix(text, "[[") && strings.HasSuffix(text, "]") {
		return text[1:]
	}
	return text
}
