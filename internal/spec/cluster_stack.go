package spec

import (
	"holdfast/internal/document"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec/bootstrap"
)

const (
	stackCloud      = "AzureStackCloud"
	stackURLsRemedy = "give azureStack a resourceManagerEndpoint, an activeDirectoryEndpoint and a tokenAudience; " +
		"the stamp lists the last two at /metadata/endpoints?api-version=1.0"
)

var stackURLType = document.Matching(document.NewForm(`^https://[\w.:/-]+$`), 256,
	"give a URL that starts with https://").Like(
	`^https://`)

func (s *ClusterStack) check(o document.Object) {
	keys := []string{"resourceManagerEndpoint", "activeDirectoryEndpoint", "tokenAudience"}
	given := 0
	for _, key := range keys {
		if o.Attempted(key) {
			given++
		}
	}
	if given > 0 && given < len(keys) {
		o.Fail(o.LineOf(keys...), "the stamp's endpoints are incomplete", stackURLsRemedy)
	}
}

func (s *ClusterStack) hasEndpoints() bool { return s != nil && s.ResourceManagerEndpoint != "" }

// environmentFile is what the provider reads from AZURE_ENVIRONMENT_FILEPATH.
func (s *ClusterStack) environmentFile(os fleet.OS) bootstrap.File {
	file := bootstrap.File{Path: "/etc/kubernetes/azurestackcloud.json"}
	if os == fleet.Windows {
		file.Path = `c:\k\azurestackcloud.json`
	}
	file.JSON = string(jsonvalue.Encode(map[string]string{
		"name":                      stackCloud,
		"resourceManagerEndpoint":   s.ResourceManagerEndpoint,
		"activeDirectoryEndpoint":   s.ActiveDirectoryEndpoint,
		"tokenAudience":             s.TokenAudience,
		"serviceManagementEndpoint": s.TokenAudience, // older providers take the audience from this
	})) + "\n"
	return file
}

// RefreshesFiles reports whether a pool's bootstrap keeps azure.json current, as no run command can on a stamp.
func (c *Cluster) RefreshesFiles(pool *ClusterPool) bool {
	return c.Stack.hasEndpoints() && c.azureJSON != nil && pool.Bootstrap != nil &&
		pool.Bootstrap.Extensions[0].Sent != nil
}

// stack keeps the provider on a stamp's nodes from public Azure.
func (r azureJSONRules) stack(cluster *Cluster) {
	if cluster == nil || cluster.Stack == nil {
		return
	}
	switch line := r.draft.clusterLine; {
	case cluster.Stack.hasEndpoints():
	case orEmpty(r.Config.ResourceManagerEndpoint) == "":
		r.reader.RefuseNew(line, "nothing tells the nodes of Cluster/"+cluster.Name+" where the stamp is",
			stackURLsRemedy)
	default:
		r.reader.Notice(line,
			"the nodes of Cluster/"+cluster.Name+" get no environment file, and keep their first azure.json",
			stackURLsRemedy)
	}
	for _, pool := range cluster.Pools {
		if pool.OS == fleet.Windows && r.CertificatePath() != "" {
			r.reader.Fail(
				r.draft.clusterLine,
				"on Azure Stack Hub clientCertificate cannot reach "+pool.noun()+
					", since a Windows command has no room for it",
				"use a client secret, or have the pool's script fetch the certificate",
			)
		}
	}
}
