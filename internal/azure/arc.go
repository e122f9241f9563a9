package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"holdfast/internal/fleet"
)

// Arc machines go through the SDK's pipeline with types of our own.
const (
	arcMachines   = "Microsoft.HybridCompute/machines"
	arcAPIVersion = "2024-07-10"
)

type wireArcMachine struct {
	ID         string
	Location   string
	Tags       map[string]string
	Identity   wireIdentity
	Resources  []wireExtension
	Properties struct {
		ProvisioningState  fleet.ProvisioningState
		VMID               string
		Status             string
		OSType, OSName     string
		AgentConfiguration struct {
			ExtensionsEnabled, ConfigMode            string
			ExtensionsAllowList, ExtensionsBlockList []fleet.ExtensionType
		}
	}
}

// wireArcView is the one status that an Arc machine's extension has.
type wireArcView struct {
	TypeHandlerVersion string
	Status             *struct{ Level, Message, Time string }
}

func (c *Compute) arcURL(path string) string {
	return c.Resources().url(Ref{ID: path, APIVersion: arcAPIVersion})
}

func arcExtension(machine fleet.ID, name string) Ref {
	return Ref{ID: machine.String() + "/extensions/" + name, APIVersion: arcAPIVersion}
}

func isArcOperation(link string) bool {
	return strings.Contains(strings.ToLower(link), "/providers/microsoft.hybridcompute/")
}

func (c *Compute) arcMachine(ctx context.Context, id fleet.ID) (*fleet.Resource, error) {
	var body wireArcMachine
	if err := c.get(ctx, c.arcURL(id.String()), arcMachines+"/read", &body); err != nil {
		return nil, err
	}
	machine, err := body.single(id)
	if err != nil {
		return nil, err
	}
	// Nothing says that a machine which shows no extension has none.
	if body.Resources == nil || slices.ContainsFunc(body.Resources, wireExtension.unread) {
		if body.Resources, err = c.arcExtensions(ctx, id); err != nil {
			return nil, err
		}
	}
	return withInstance(machine, body.instance(machine)), nil
}

func (c *Compute) arcExtensions(ctx context.Context, id fleet.ID) (all []wireExtension, err error) {
	err = pages(ctx, c, c.arcURL(id.String()+"/extensions"), arcMachines+"/extensions/read",
		func(page []wireExtension) error {
			if slices.ContainsFunc(page, wireExtension.unread) {
				return notAsAsked("a list of extensions")
			}
			all = append(all, page...)
			return nil
		})
	return all, err
}

func (c *Compute) arcMachinesFrom(ctx context.Context, scope fleet.ID, link string, visit Page) error {
	first := cmp.Or(link, c.arcURL(scope.String()+"/providers/"+arcMachines))
	err := linkedPages(ctx, c, first, arcMachines+"/read", func(bodies []wireArcMachine, next string) (err error) {
		page := make([]*fleet.Resource, len(bodies))
		for i := range bodies {
			if page[i], err = bodies[i].single(scope); err != nil {
				return err
			}
			page[i].Single.Listed = new(bodies[i].instance(page[i]))
		}
		return visit(page, next)
	})
	// No machine can be connected in a cloud that lacks Arc, or to a subscription that has not registered it.
	withoutArc := []string{"InvalidResourceNamespace", "MissingSubscriptionRegistration"}
	if err != nil && link == "" && slices.Contains(withoutArc, AsError(err).Code) {
		return visit(nil, "")
	}
	return err
}

// single converts as much of an Arc machine in the scope as a list shows.
func (w *wireArcMachine) single(scope fleet.ID) (*fleet.Resource, error) {
	id, err := fleet.ParseID(w.ID)
	p := &w.Properties
	if err != nil || id.Type != fleet.ArcType || !scope.Contains(id) || p.ProvisioningState == "" && p.Status == "" {
		return nil, notAsAsked("an Arc machine that was asked for")
	}
	machine := newSingle(id)
	machine.UniqueID = p.VMID
	machine.Location = w.Location
	machine.Tags = w.Tags
	machine.State = p.ProvisioningState
	machine.Identity = w.Identity.kinds()
	if os := fleet.OS(strings.ToLower(cmp.Or(p.OSType, p.OSName))); os == fleet.Linux || os == fleet.Windows {
		machine.OS = os
	}
	return machine, nil
}

func (w *wireArcMachine) instance(machine *fleet.Resource) fleet.Instance {
	settings := &w.Properties.AgentConfiguration
	instance := fleet.Instance{
		ID:         machine.ID.Name,
		OS:         machine.OS,
		State:      machine.State,
		Identity:   machine.Identity,
		Extensions: extensions(w.Resources),
		Reports:    map[string]fleet.Report{},
		Limits: fleet.ExtensionLimits{
			Off:         strings.EqualFold(settings.ExtensionsEnabled, "false"),
			MonitorOnly: strings.EqualFold(settings.ConfigMode, "monitor"),
			Allowed:     settings.ExtensionsAllowList,
			Blocked:     settings.ExtensionsBlockList,
		},
	}
	withArcDefaults(instance.Extensions)
	if !strings.EqualFold(w.Properties.Status, "Connected") {
		instance.Agent = fleet.Disconnected
		return instance // any status of an extension is an old one
	}
	instance.Power = fleet.Running
	for i := range w.Resources {
		if extension := &w.Resources[i]; extension.Properties.InstanceView.Status != nil {
			instance.Reports[strings.ToLower(extension.Name)] = arcReport(extension)
		}
	}
	return instance
}

func withArcDefaults(list []fleet.Extension) {
	for i := range list {
		if list[i].EnableAutomaticUpgrade == nil {
			list[i].EnableAutomaticUpgrade = new(true)
		}
	}
}

// arcState is an extension's state, given the level of its status.
func arcState(stored fleet.ProvisioningState, level string) fleet.ProvisioningState {
	if strings.EqualFold(level, "Error") && !stored.Busy() {
		return fleet.Failed
	}
	return stored
}

func arcReport(extension *wireExtension) fleet.Report {
	view := &extension.Properties.InstanceView
	report := fleet.Report{
		State:   extension.Properties.ProvisioningState,
		Version: view.TypeHandlerVersion,
		Message: view.Status.Message,
	}
	report.Time, _ = time.Parse(time.RFC3339, view.Status.Time) // most statuses have none
	report.State = arcState(report.State, view.Status.Level)
	return report
}

// arcExtensionBody has all that Arc takes. It stores no order, and neither suppresses failures nor reads a vault.
type arcExtensionBody struct {
	Location   string            `json:"location"`
	Tags       map[string]string `json:"tags,omitempty"`
	Properties struct {
		Publisher               string          `json:"publisher"`
		Type                    string          `json:"type"`
		TypeHandlerVersion      string          `json:"typeHandlerVersion,omitempty"`
		AutoUpgradeMinorVersion *bool           `json:"autoUpgradeMinorVersion,omitempty"`
		EnableAutomaticUpgrade  *bool           `json:"enableAutomaticUpgrade,omitempty"`
		ForceUpdateTag          string          `json:"forceUpdateTag,omitempty"`
		Settings                json.RawMessage `json:"settings,omitempty"`
		ProtectedSettings       json.RawMessage `json:"protectedSettings,omitempty"`
	} `json:"properties"`
}

func (c *Compute) putArcExtension(ctx context.Context, id fleet.ID, location string, payload Payload) (Receipt, error) {
	body := arcExtensionBody{Location: location, Tags: payload.Tags}
	p := &body.Properties
	p.Publisher = payload.Publisher
	p.Type = payload.Type
	p.TypeHandlerVersion = payload.Version
	p.AutoUpgradeMinorVersion = payload.AutoUpgradeMinorVersion
	p.EnableAutomaticUpgrade = payload.EnableAutomaticUpgrade
	p.ForceUpdateTag = payload.ForceUpdateTag
	p.Settings = payload.Settings
	p.ProtectedSettings = json.RawMessage(payload.Protected.Reveal())
	request, err := JSON(body)
	if err != nil {
		return Receipt{}, err
	}
	return c.Resources().Put(ctx, arcExtension(id, payload.Name), request)
}
