package extensions

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// platform lists, as globs over a name or over publisher/type, the extensions
// that a platform needs on its own scale sets. docs/drift.md repeats it.
var platform = []string{
	"Microsoft.AKS/*", "vmssCSE", "AKSLinuxExtension", "*-AKSLinuxBilling", "*-AKSWindowsBilling", // AKS
	"Microsoft.Azure.ContainerUpstream/*",                                                          // CAPZ
	"Microsoft.Azure.ServiceFabric*/*",                                                             // Service Fabric
	"Microsoft.VisualStudio.Services/TeamServicesAgent*", "Microsoft.Azure.DevOps.Pipelines.Agent", // Azure Pipelines
	"Microsoft.ManagedServices/ApplicationHealth*", // health
}

// spared reports whether an undeclared extension stays, whatever `undeclared` says.
func spared(desired drift.Desired, live *fleet.Extension) bool {
	handler := live.Handler
	matches := func(pattern string) bool {
		return spec.Glob(pattern, live.Name) || spec.Glob(pattern, handler.String())
	}
	return slices.ContainsFunc(platform, matches) || slices.ContainsFunc(desired.Keep, matches)
}
