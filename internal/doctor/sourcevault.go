package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/spec"
)

const deployFromVault = "Microsoft.KeyVault/vaults/deploy/action"

func varies(text string) bool { return strings.Contains(text, "${target:") }

// sourceVaults checks what a write with protectedSettingsFromKeyVault needs of the vault that it names.
func (e *exam) sourceVaults(ctx context.Context, declarations *spec.Declarations) {
	who, mode := e.worker()
	if mode != spec.Enforce {
		return
	}
	vaults := map[string]string{}
	for _, set := range declarations.ExtensionSets {
		for _, extension := range set.Extensions {
			from := extension.FromKeyVault
			if from != nil && set.Mode != spec.Audit && !varies(from.SourceVault) {
				vaults[strings.ToLower(from.SourceVault)] = from.SourceVault
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(vaults)) {
		e.sourceVault(ctx, who, vaults[key])
	}
}

func (e *exam) sourceVault(ctx context.Context, who, id string) {
	deploys, err := e.manager.VaultDeploys(azure.Patient(ctx), id)
	switch {
	case err != nil && azure.AsError(err).Kind == azure.Gone:
		e.add(Failed, "the sourceVault "+id+" does not exist", "correct it in the declarations")
		return
	case err != nil:
		e.unread("the sourceVault "+id, err)
		return
	case !deploys:
		// Azure asks this of a vault that a machine's certificates come from. Of this field its documents say nothing.
		e.add(Warning,
			"the sourceVault "+id+" is not enabled for deployment, so Azure will probably refuse to fetch from it",
			"run az keyvault update --enabled-for-deployment true on it")
	}
	grants, err := e.workerGrants(ctx, id)
	switch {
	case err != nil:
		e.unread("the roles on the sourceVault "+id, err)
	case !grants.Allow(deployFromVault):
		e.add(Failed, who+" lacks "+deployFromVault+" on the sourceVault "+id,
			`deploy in enforce mode with that vault in VAULTS, which assigns the role "Holdfast vault"; or assign another with that action`)
	default:
		e.ok(who + " may name the sourceVault " + id)
	}
}
