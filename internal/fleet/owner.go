package fleet

import "strings"

// Owner is a system that manages scale sets of its own.
type Owner string

// The owners that can be told from a scale set's tags and extensions.
const (
	AKS            Owner = "AKS"
	CAPZ           Owner = "CAPZ"
	AzurePipelines Owner = "Azure Pipelines"
)

// Owner returns the system that manages the scale set, or "".
func (s *Resource) Owner() Owner {
	var capz, pipelines, poolName, aksEngine bool
	for name := range s.Tags {
		name = strings.ToLower(name)
		if strings.HasPrefix(name, "aks-managed-") {
			return AKS
		}
		capz = capz || strings.HasPrefix(name, "sigs.k8s.io_cluster-api-provider-azure_")
		pipelines = pipelines || strings.HasPrefix(name, "__azuredevopselasticpool")
		poolName = poolName || name == "poolname"
		aksEngine = aksEngine || name == "aksengineversion"
	}
	for i := range s.Extensions {
		pipelines = pipelines || s.Extensions[i].IsPipelinesAgent()
	}
	// Older AKS clusters and self-managed aks-engine ones carry the same
	// tags; only AKS names its scale sets and node groups this way.
	namedByAKS := hasPrefixFold(s.ID.Name, "aks") || hasPrefixFold(s.ID.Group, "mc_")
	switch {
	case poolName && (namedByAKS || !aksEngine):
		return AKS
	case capz:
		return CAPZ
	case pipelines:
		return AzurePipelines
	}
	return ""
}

// IsPipelinesAgent reports whether the handler enrols machines in an Azure Pipelines pool.
func (h ExtensionType) IsPipelinesAgent() bool {
	return strings.EqualFold(h.Publisher, "Microsoft.VisualStudio.Services") &&
		hasPrefixFold(h.Type, "TeamServicesAgent")
}

// IsCAPZBootstrap reports whether the handler is the one by which CAPZ checks that its machines have booted.
func (h ExtensionType) IsCAPZBootstrap() bool {
	return strings.EqualFold(h.Publisher, "Microsoft.Azure.ContainerUpstream")
}

// IsHealth reports whether the handler is the Application Health extension.
func (h ExtensionType) IsHealth() bool {
	return strings.EqualFold(h.Publisher, "Microsoft.ManagedServices") && hasPrefixFold(h.Type, "ApplicationHealth")
}

// IsServiceFabricNode reports whether the handler makes machines Service Fabric nodes.
func (h ExtensionType) IsServiceFabricNode() bool {
	return strings.EqualFold(h.Publisher, "Microsoft.Azure.ServiceFabric") && hasPrefixFold(h.Type, "ServiceFabric")
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}
