package message

import (
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
)

// fromEvent turns an event that may concern a target into a check. Failed and
// cancelled writes count, since Azure may have stored them.
func fromEvent(event azure.Event) (Message, bool) {
	if strings.EqualFold(event.Type, NewSecretVersion) {
		return fromVault(event)
	}
	kind, isARM := strings.CutPrefix(strings.ToLower(event.Type), "microsoft.resources.resource")
	id, rest, isID := fleet.SplitID(event.Resource)
	if !isARM || !isID {
		return Message{}, false
	}
	action := strings.HasPrefix(kind, "action")
	operation := strings.ToLower(event.Operation)
	about := &Event{Writer: fleet.Writer{AppID: guid(event.AppID), ObjectID: guid(event.ObjectID), At: event.Time}}
	about.Identity = fleet.IdentityName(event.Identity)
	reimage := strings.HasSuffix(operation, "/reimage/action") || strings.HasSuffix(operation, "/reimageall/action")
	if reimage && len(event.Resource) <= longestID {
		about.Reimaged = strings.ToLower(strings.Join(append([]string{id.String()}, rest...), "/"))
	}

	switch {
	case action && about.Reimaged == "" && !strings.HasSuffix(operation, "/start/action"):
		return Message{}, false
	case !id.IsScaleSet():
		return fromOther(event, id, rest, about, kind)
	case action:
		about.Subject = Started
	case strings.HasPrefix(operation, "microsoft.resources/tags/") ||
		under(rest, "providers", "microsoft.resources", "tags"):
		about.Subject = Tags
	case len(rest) == 0 && (operation == "" || strings.HasPrefix(operation, "microsoft.compute/")):
		about.Subject = Model
		about.Deleted = strings.HasPrefix(kind, "delete")
	case len(rest) == 2 && under(rest, "extensions"):
		about.Subject = Model
		if strings.HasPrefix(kind, "write") {
			about.Wrote = rest[1]
		} else {
			about.Removed = rest[1]
		}
	case under(rest, "virtualmachines", "*", "extensions"):
		about.Subject = Instance
	case IsAssociation(rest):
		about.Subject = Association
	default:
		return Message{}, false
	}
	_, err := fleet.ParseID(id.String())
	return Message{Type: Check, Target: id, Event: about, Correlation: guid(event.Correlation)}, err == nil &&
		id.IsScaleSet()
}

// longestID is far above any id that Azure makes.
const longestID = 2048

// fromOther keeps an event about any other resource for the declarations that stand on it.
func fromOther(event azure.Event, group fleet.ID, rest []string, about *Event, kind string) (Message, bool) {
	m := Message{Type: Check, Event: about, Correlation: guid(event.Correlation)}
	action := strings.HasPrefix(kind, "action")
	machine := under(rest, "providers", "microsoft.compute", "virtualmachines", "*")
	about.Subject = Other
	about.Deleted = strings.HasPrefix(kind, "delete")
	about.Resource = strings.ToLower(strings.Join(append([]string{group.String()}, rest...), "/"))
	if machine && (action || under(rest[4:], "extensions")) {
		about.Subject = Member
		if action {
			about.Subject = Started
		}
		// Azure names the members that it creates after their scale set. The
		// guess costs no call: a pass drops it unless it has a record of such a set.
		group.Name = rest[3][:max(strings.LastIndex(rest[3], "_"), 0)]
		if id, err := fleet.ParseID(group.String()); err == nil && id.IsScaleSet() {
			m.Target = id
		}
	}
	return m, (machine || !action) && len(about.Resource) <= longestID
}

// IsAssociation reports whether what follows a resource's id names one of its associations with data collection rules.
func IsAssociation(rest []string) bool {
	return under(rest, "providers", "microsoft.insights", "datacollectionruleassociations")
}

// under reports whether path starts with pattern, in which "*" is any segment.
func under(path []string, pattern ...string) bool {
	return len(path) >= len(pattern) && slices.EqualFunc(path[:len(pattern)], pattern, func(have, want string) bool {
		return want == "*" || strings.EqualFold(have, want)
	})
}

// guid keeps an id that will reach logs and records only if it is one.
func guid(text string) string {
	if !fleet.IsSubscription(text) {
		return ""
	}
	return strings.ToLower(text)
}
