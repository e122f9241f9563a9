package azure

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"holdfast/internal/fleet"
	"holdfast/internal/secret"
)

// Payload is an extension as it is sent.
type Payload struct {
	fleet.Extension
	// Protected is the protected settings as JSON. When zero, they are left out.
	Protected secret.Value
}

// Receipt says that Azure accepted a write. The response's body is never
// kept, since it can echo protected settings.
type Receipt struct {
	Operation   string // where to poll; empty if the write has already finished
	Correlation string
	RetryAfter  time.Duration
}

// PutExtension creates or updates one extension in a scale set's model.
func (c *Compute) PutExtension(ctx context.Context, id fleet.ID, payload Payload) (Receipt, error) {
	return c.write(ctx, id, scaleSets+"/extensions/write",
		func(ctx context.Context, clients *armcompute.ClientFactory) error {
			body := armcompute.VirtualMachineScaleSetExtension{Properties: payload.properties()}
			_, err := clients.NewVirtualMachineScaleSetExtensionsClient().BeginCreateOrUpdate(ctx, id.Group, id.Name,
				payload.Name, body, nil)
			return err
		})
}

// DeleteExtension removes one extension from a scale set's model.
func (c *Compute) DeleteExtension(ctx context.Context, id fleet.ID, name string) (Receipt, error) {
	return c.write(ctx, id, scaleSets+"/extensions/delete",
		func(ctx context.Context, clients *armcompute.ClientFactory) error {
			_, err := clients.NewVirtualMachineScaleSetExtensionsClient().BeginDelete(ctx, id.Group, id.Name, name, nil)
			return err
		})
}

// PatchExtensions replaces a scale set's extension list and mentions nothing
// else, if the scale set is still as it was read.
func (c *Compute) PatchExtensions(ctx context.Context, set *fleet.Resource, payloads []Payload) (Receipt, error) {
	list := make([]*armcompute.VirtualMachineScaleSetExtension, len(payloads))
	for i, payload := range payloads {
		list[i] = &armcompute.VirtualMachineScaleSetExtension{Name: &payload.Name, Properties: payload.properties()}
	}
	body := armcompute.VirtualMachineScaleSetUpdate{Properties: &armcompute.VirtualMachineScaleSetUpdateProperties{
		VirtualMachineProfile: &armcompute.VirtualMachineScaleSetUpdateVMProfile{
			ExtensionProfile: &armcompute.VirtualMachineScaleSetExtensionProfile{Extensions: list},
		},
	}}
	options := &armcompute.VirtualMachineScaleSetsClientBeginUpdateOptions{IfMatch: unlessEmpty(set.ETag)}
	return c.write(ctx, set.ID, scaleSets+"/write", func(ctx context.Context, clients *armcompute.ClientFactory) error {
		_, err := clients.NewVirtualMachineScaleSetsClient().BeginUpdate(ctx, set.ID.Group, set.ID.Name, body, options)
		return err
	})
}

// Upgrade brings the named instances of a Uniform scale set to its latest model.
func (c *Compute) Upgrade(ctx context.Context, id fleet.ID, instances []string) (Receipt, error) {
	if len(instances) == 0 || slices.Contains(instances, "*") {
		return Receipt{}, &Error{Kind: Invalid, Message: "an upgrade must name its instances"}
	}
	return c.write(ctx, id, scaleSets+"/manualUpgrade/action",
		func(ctx context.Context, clients *armcompute.ClientFactory) error {
			body := armcompute.VirtualMachineScaleSetVMInstanceRequiredIDs{InstanceIDs: to.SliceOfPtrs(instances...)}
			_, err := clients.NewVirtualMachineScaleSetsClient().BeginUpdateInstances(ctx, id.Group, id.Name, body, nil)
			return err
		})
}

// PutMachineExtension creates or updates an extension on an Arc machine or a virtual
// machine, which may be a member of a Flexible scale set.
func (c *Compute) PutMachineExtension(
	ctx context.Context,
	id fleet.ID,
	location string,
	payload Payload,
) (Receipt, error) {
	if id.Type == fleet.ArcType {
		return c.putArcExtension(ctx, id, location, payload)
	}
	p := payload.properties()
	if c.OnStack() {
		p.ProvisionAfterExtensions = nil // its API orders only a scale set's extensions
	}
	body := armcompute.VirtualMachineExtension{Location: &location, Properties: &armcompute.VirtualMachineExtensionProperties{
		Publisher:                     p.Publisher,
		Type:                          p.Type,
		TypeHandlerVersion:            p.TypeHandlerVersion,
		AutoUpgradeMinorVersion:       p.AutoUpgradeMinorVersion,
		EnableAutomaticUpgrade:        p.EnableAutomaticUpgrade,
		SuppressFailures:              p.SuppressFailures,
		ForceUpdateTag:                p.ForceUpdateTag,
		ProvisionAfterExtensions:      p.ProvisionAfterExtensions,
		Settings:                      p.Settings,
		ProtectedSettings:             p.ProtectedSettings,
		ProtectedSettingsFromKeyVault: p.ProtectedSettingsFromKeyVault,
	}}
	if len(payload.Tags) > 0 {
		body.Tags = map[string]*string{}
		for name, value := range payload.Tags {
			body.Tags[name] = &value
		}
	}
	return c.write(ctx, id, virtualMachines+"/extensions/write",
		func(ctx context.Context, clients *armcompute.ClientFactory) error {
			_, err := clients.NewVirtualMachineExtensionsClient().BeginCreateOrUpdate(ctx, id.Group, id.Name,
				payload.Name, body, nil)
			return err
		})
}

// DeleteMachineExtension removes an extension from such a machine.
func (c *Compute) DeleteMachineExtension(ctx context.Context, id fleet.ID, name string) (Receipt, error) {
	if id.Type == fleet.ArcType {
		return c.Resources().send(ctx, http.MethodDelete, arcExtension(id, name), Request{})
	}
	return c.write(ctx, id, virtualMachines+"/extensions/delete",
		func(ctx context.Context, clients *armcompute.ClientFactory) error {
			_, err := clients.NewVirtualMachineExtensionsClient().BeginDelete(ctx, id.Group, id.Name, name, nil)
			return err
		})
}

// write starts an operation and takes its URL from the response. The SDK's
// poller is of no use here: it cannot be resumed once the first response says
// Succeeded, which Azure says while the operation still runs.
func (c *Compute) write(
	ctx context.Context,
	id fleet.ID,
	action string,
	begin func(context.Context, *armcompute.ClientFactory) error,
) (Receipt, error) {
	clients, ok := c.writers.Load(id.Subscription)
	if !ok {
		factory, err := armcompute.NewClientFactory(id.Subscription, c.session.credential, c.options)
		if err != nil {
			return Receipt{}, classify(err, action)
		}
		clients, _ = c.writers.LoadOrStore(id.Subscription, factory)
	}
	var response *http.Response
	ctx = policy.WithRetryOptions(policy.WithCaptureResponse(ctx, &response), policy.RetryOptions{MaxRetries: -1})
	err := begin(ctx, clients.(*armcompute.ClientFactory))
	if err != nil && (response == nil || response.StatusCode/100 != 2) {
		return Receipt{}, classify(err, action)
	}
	return receipt(response)
}

func (p Payload) properties() *armcompute.VirtualMachineScaleSetExtensionProperties {
	properties := &armcompute.VirtualMachineScaleSetExtensionProperties{
		Publisher: &p.Publisher, Type: &p.Type, TypeHandlerVersion: unlessEmpty(p.Version),
		AutoUpgradeMinorVersion: p.AutoUpgradeMinorVersion, EnableAutomaticUpgrade: p.EnableAutomaticUpgrade,
		SuppressFailures: p.SuppressFailures, ForceUpdateTag: unlessEmpty(p.ForceUpdateTag),
	}
	if p.Settings != nil {
		properties.Settings = p.Settings
	}
	if p.ProvisionAfter != nil {
		properties.ProvisionAfterExtensions = to.SliceOfPtrs(p.ProvisionAfter...)
	}
	if !p.Protected.IsZero() {
		properties.ProtectedSettings = json.RawMessage(p.Protected.Reveal())
	} else if vault := p.FromKeyVault; vault != nil {
		properties.ProtectedSettingsFromKeyVault = &armcompute.KeyVaultSecretReference{
			SecretURL: &vault.SecretURL, SourceVault: &armcompute.SubResource{ID: &vault.VaultID},
		}
	}
	return properties
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
