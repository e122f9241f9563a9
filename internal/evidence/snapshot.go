// Package evidence keeps a daily, append-only record of what ran on every
// machine, and answers from it what held on a past day.
package evidence

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
)

// Snapshot is one check of all the machines of a scale set. It holds no
// settings, and nothing that an extension has said.
type Snapshot struct {
	header
	Target   fleet.ID   `json:"target"`
	UniqueID string     `json:"uniqueId,omitempty"`
	Checked  time.Time  `json:"checked"`
	Declared []Declared `json:"declared"`
	// Published is the published version of the declarations that was current.
	Published string `json:"published,omitempty"`
	// Groups hold every machine once. Machines that are alike share a group.
	Groups []Group `json:"groups"`
}

// Declared is an extension that a scale set should have, or would but for an exception.
type Declared struct {
	Name      string `json:"name"`
	Publisher string `json:"publisher"`
	Type      string `json:"type"`
	// Set and Revision name the declaration that it comes from.
	Set       string           `json:"extensionSet"`
	Revision  string           `json:"revision"`
	Exception *drift.Exception `json:"exception,omitempty"`
}

// ExtensionType returns the extension's publisher and type.
func (d Declared) ExtensionType() fleet.ExtensionType {
	return fleet.ExtensionType{Publisher: d.Publisher, Type: d.Type}
}

// Group is machines on which the same was seen.
type Group struct {
	Instances []string    `json:"instances"`
	Power     fleet.Power `json:"power,omitempty"`
	// Provisioning is set for machines that Azure was creating or deleting.
	Provisioning bool `json:"provisioning,omitempty"`
	// Extensions are all that they have, declared or not.
	Extensions []Extension `json:"extensions"`
}

// types returns the publisher/type of each extension.
func (g *Group) types() []string {
	types := make([]string, len(g.Extensions))
	for i, has := range g.Extensions {
		types[i] = has.Handler().String()
	}
	return types
}

// Extension is one extension on a machine.
type Extension struct {
	Name      string `json:"name"`
	Publisher string `json:"publisher"`
	Type      string `json:"type"`
	// Version is the one that the guest agent says it runs.
	Version string `json:"version,omitempty"`
	Status  Status `json:"status"`
}

// Handler returns the extension's publisher and type.
func (e Extension) Handler() fleet.ExtensionType {
	return fleet.ExtensionType{Publisher: e.Publisher, Type: e.Type}
}

// Status is how an extension stood on a machine.
type Status string

// The statuses.
const (
	// Succeeded takes the guest agent's word, and none from Azure against it.
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	// Transitioning is being installed, updated or removed.
	Transitioning Status = "transitioning"
	// Unreported is on the machine's list, and the guest agent says nothing of it.
	Unreported Status = "unreported"
	// Absent is never stored: it is what a report calls an extension that a machine lacks.
	Absent Status = "absent"
)

// Observe makes the snapshot of one reading of a scale set and all its
// instances. Extensions that are declared absent do not belong in declared.
func Observe(set *fleet.Resource, instances []fleet.Instance, declared []Declared, checked time.Time) Snapshot {
	snapshot := Snapshot{
		Target: set.ID, UniqueID: set.UniqueID, Checked: checked.UTC(),
		Declared: append([]Declared{}, declared...), Groups: []Group{},
	}
	slices.SortStableFunc(snapshot.Declared, func(a, b Declared) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Set, b.Set))
	})
	// Azure lists in no fixed order, and the digest must not depend on it.
	instances = slices.Clone(instances)
	slices.SortFunc(instances, func(a, b fleet.Instance) int { return compareInstances(a.ID, b.ID) })
	alike := map[string]int{}
	for i := range instances {
		group := observeMachine(&instances[i])
		key := string(jsonvalue.Encode(group))
		if _, seen := alike[key]; !seen {
			alike[key] = len(snapshot.Groups)
			snapshot.Groups = append(snapshot.Groups, group)
		}
		members := &snapshot.Groups[alike[key]].Instances
		*members = append(*members, instances[i].ID)
	}
	return snapshot
}

// compareInstances puts 9 before 10.
func compareInstances(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

func observeMachine(instance *fleet.Instance) Group {
	group := Group{
		Power: instance.Power, Extensions: []Extension{},
		Provisioning: instance.State.Is(fleet.Creating) || instance.State.Is(fleet.Deleting),
	}
	for _, has := range instance.Extensions {
		report := instance.Reports[drift.Key(has.Name)]
		group.Extensions = append(group.Extensions, Extension{
			Name:      has.Name,
			Publisher: has.Publisher,
			Type:      has.Type,
			Version:   report.Version,
			Status:    statusOf(has.State, report.State),
		})
	}
	slices.SortFunc(group.Extensions, func(a, b Extension) int { return strings.Compare(a.Name, b.Name) })
	return group
}

// StatusOn says how one of a machine's extensions stands.
func StatusOn(instance *fleet.Instance, has *fleet.Extension) Status {
	return statusOf(has.State, instance.Reports[drift.Key(has.Name)].State)
}

func statusOf(azure, agent fleet.ProvisioningState) Status {
	switch {
	case azure.Is(fleet.Failed) || agent.Is(fleet.Failed):
		return Failed
	case azure != "" && !azure.Is(fleet.Succeeded), agent != "" && !agent.Is(fleet.Succeeded):
		return Transitioning
	case agent == "":
		return Unreported
	}
	return Succeeded
}

// Digest is the same for two checks that saw the same, whenever they were made.
func (s Snapshot) Digest() string {
	s.header = header{}
	s.Checked = time.Time{}
	s.Target = fleet.ID{}
	return shortHash(jsonvalue.Encode(s))
}
