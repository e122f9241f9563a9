package azure

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"sync"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
)

// IndexQuery gives one row for each machine, so that no page ends among a machine's extensions.
// It leaves out the messages of statuses, which hold the output of scripts.
const IndexQuery = `resources
| where type in~ ('microsoft.compute/virtualmachines', 'microsoft.compute/virtualmachines/extensions',
    'microsoft.hybridcompute/machines', 'microsoft.hybridcompute/machines/extensions')
| project machine = tolower(extract('^(/[^/]+){8}', 0, id)), part = pack('type', type, 'name', name,
    'vmId', properties.vmId, 'power', properties.extended.instanceView.powerState.code, 'level', properties.instanceView.status.level,
    'properties', pack('publisher', properties.publisher, 'type', properties.type, 'typeHandlerVersion', properties.typeHandlerVersion,
        'autoUpgradeMinorVersion', properties.autoUpgradeMinorVersion, 'enableAutomaticUpgrade', properties.enableAutomaticUpgrade,
        'suppressFailures', properties.suppressFailures, 'forceUpdateTag', properties.forceUpdateTag, 'settings', properties.settings,
        'provisionAfterExtensions', properties.provisionAfterExtensions, 'provisioningState', properties.provisioningState,
        'protectedSettingsFromKeyVault', properties.protectedSettingsFromKeyVault))
| summarize parts = make_list(part) by id = machine
| order by id asc`

// mostIndexBytes bounds the extensions that an Index holds. Those that are alike count once.
const mostIndexBytes = 24 << 20

// Index is what Resource Graph holds of the machines in some subscriptions. It lags, and leaves
// things out without a sign. It is read when it is first needed, and is safe for concurrent use.
type Index struct {
	compute       *Compute
	subscriptions []string
	sleep         Sleeper

	once     sync.Once
	machines map[string]indexedMachine // by lower-case id
	// parts lets machines share the extensions that are alike, by their JSON.
	parts     map[string]*indexedPart
	partBytes int
	failure   error
}

type indexedMachine struct {
	uniqueID   string
	power      fleet.Power
	extensions []*indexedPart
}

// indexedPart is a machine itself, or one of its extensions.
type indexedPart struct {
	wireExtension
	Type, VMID, Power, Level string
}

type indexRow struct {
	ID    string
	Parts []json.RawMessage
}

// Index returns an index that has made no call yet.
func (c *Compute) Index(subscriptions []string, sleep Sleeper) *Index {
	return &Index{compute: c, subscriptions: subscriptions, sleep: sleep}
}

// Err says why machines are missing from the index, if a query has failed. Call it once all estimates have been made.
func (x *Index) Err() error { return x.failure }

func (x *Index) load(ctx context.Context) {
	if x.compute.session.cloud.stack {
		return // it has no Resource Graph
	}
	x.machines = map[string]indexedMachine{}
	x.parts = map[string]*indexedPart{}
	request := graphRequest{Subscriptions: x.subscriptions, Query: IndexQuery}
	x.failure = queryGraph(ctx, x.compute, x.sleep, request, func(rows []indexRow) {
		for _, row := range rows {
			if machine, whole := x.machineOf(row); whole {
				x.machines[row.ID] = machine
			}
		}
	})
	x.parts = nil
}

func (x *Index) machineOf(row indexRow) (machine indexedMachine, whole bool) {
	for _, raw := range row.Parts {
		part := x.parts[string(raw)]
		if part == nil {
			part = &indexedPart{}
			if jsonvalue.Unmarshal(raw, part) != nil {
				return machine, false
			}
			if !strings.EqualFold(path.Base(part.Type), "extensions") {
				machine.uniqueID = part.VMID
				machine.power = powerOf(wireStatus{Code: part.Power})
				continue
			}
			if part.unread() || x.partBytes+len(raw) > mostIndexBytes {
				return machine, false
			}
			part.Name = path.Base(part.Name)
			x.parts[string(raw)] = part
			x.partBytes += len(raw)
		}
		machine.extensions = append(machine.extensions, part)
	}
	return machine, machine.uniqueID != ""
}

// Estimate returns a listed machine as a read would probably show it. It returns nil if the index lacks the machine, or
// is seen to be behind the list.
// The index has nothing of a virtual machine's agent or health, so they are taken to be well.
func (x *Index) Estimate(ctx context.Context, listed *fleet.Resource) *fleet.Resource {
	x.once.Do(func() { x.load(ctx) })
	indexed, known := x.machines[strings.ToLower(listed.ID.String())]
	if !known || !strings.EqualFold(indexed.uniqueID, listed.UniqueID) {
		return nil
	}
	instance := *listed.Single.Listed
	bodies := make([]wireExtension, len(indexed.extensions))
	for i, part := range indexed.extensions {
		bodies[i] = part.wireExtension
	}
	instance.Extensions = extensions(bodies)
	if listed.ID.Type == fleet.ArcType {
		withArcDefaults(instance.Extensions)
	} else {
		if indexed.power == "" || !sameNames(listed.Single.Listed.Extensions, instance.Extensions) {
			return nil
		}
		instance.Power = indexed.power
	}
	indexed.addReports(&instance, listed.ID.Type)
	machine := *listed
	machine.Single = new(*listed.Single)
	return withInstance(&machine, instance)
}

func sameNames(listed, indexed []fleet.Extension) bool {
	isMissing := func(e fleet.Extension) bool {
		return !slices.ContainsFunc(indexed, func(other fleet.Extension) bool {
			return strings.EqualFold(e.Name, other.Name)
		})
	}
	return len(listed) == len(indexed) && !slices.ContainsFunc(listed, isMissing)
}

// addReports has the agent say of each extension what Azure has stored as its state.
func (m indexedMachine) addReports(instance *fleet.Instance, of fleet.Type) {
	instance.Reports = map[string]fleet.Report{}
	if !instance.Answers() {
		return
	}
	for _, part := range m.extensions {
		report := fleet.Report{State: part.Properties.ProvisioningState}
		if of == fleet.ArcType {
			report.State = arcState(report.State, part.Level)
		} else {
			report.State = fleet.ProvisioningState(strings.ToLower(string(report.State))) // as in a status code
		}
		instance.Reports[strings.ToLower(part.Name)] = report
		if of != fleet.ArcType && strings.HasPrefix(strings.ToLower(part.Properties.Type), "applicationhealth") {
			instance.Health = fleet.Healthy
		}
	}
}
