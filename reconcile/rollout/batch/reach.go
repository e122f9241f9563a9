package batch

import (
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
)

// This file says when a write to a machine's extensions would be in vain. It holds for
// single machines, the members of a Flexible scale set and a Cluster's machines alike.

// Unreachable says why a machine can take no change now, or returns nil. The reason follows the machine's name.
func Unreachable(m *fleet.Instance) *Condition {
	held := func(code drift.Code, reason string) *Condition {
		return &Condition{Status: drift.Held, Code: code, Reason: reason}
	}
	switch {
	case m.Power == fleet.Stopped:
		return held(InstanceStopped, "stopped, and will catch up once started")
	case m.Agent == fleet.Disconnected:
		return held(Disconnected,
			"disconnected from Azure Arc, so nothing is known of its extensions, and will catch up once connected; "+
				"azcmagent check, on the machine, says why")
	case m.Agent == fleet.Silent:
		return held(AgentSilent, "running, but its guest agent is silent, so nothing is known of its extensions, "+
			"and will catch up once that answers; check the agent and its network")
	}
	return nil
}

// monitorPublishers are those of the extensions that Arc's monitor mode allows, for a machine that does not list them.
var monitorPublishers = []string{
	"Microsoft.Azure.Monitor", "Microsoft.Azure.Monitoring.DependencyAgent", "Microsoft.EnterpriseCloud.Monitoring",
	"Microsoft.Azure.AzureDefenderForServers", "Microsoft.Azure.AzureDefenderForSQL",
	"Microsoft.Azure.Security.Monitoring", "Qualys",
}

// allowAll is the entry of an allow list that allows everything.
var allowAll = fleet.ExtensionType{Publisher: "Allow", Type: "All"}

// Blocked says why a machine's own settings refuse a change, or returns nil. They never refuse a removal.
func Blocked(m *fleet.Instance, change drift.Change) *Condition {
	if change.Desired == nil || change.Desired.Absent {
		return nil
	}
	limits := &m.Limits
	desired := change.Desired.ExtensionType()
	allowsAny := len(limits.Allowed) == 0 || slices.ContainsFunc(limits.Allowed, allowAll.Is)
	var why string
	switch {
	case limits.Off:
		why = "extensions are turned off there; turn them on"
	case slices.ContainsFunc(limits.Blocked, desired.Is):
		why = "the machine's block list has it; take it out with azcmagent config set extensions.blocklist"
	case !allowsAny && !slices.ContainsFunc(limits.Allowed, desired.Is):
		why = "the machine's allow list lacks it; azcmagent config set extensions.allowlist " +
			strings.ToLower(desired.String()) + " --add allows it"
	case allowsAny && limits.MonitorOnly && !fleet.HasName(monitorPublishers, desired.Publisher):
		why = "the machine's agent is in monitor mode; azcmagent config set config.mode full ends that"
	default:
		return nil
	}
	return &Condition{
		Status: drift.Held,
		Code:   ExtensionBlocked,
		Reason: change.Desired.Name + " is blocked, because " + why + ", or declare an exception",
	}
}
