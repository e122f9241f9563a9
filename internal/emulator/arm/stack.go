package arm

import (
	"net/http"
	"strings"
)

// StackAudience is the token audience of a Cloud that is an Azure Stack Hub.
const StackAudience = "https://management.adfs.stack.localhost/7e4a4700-0000-4000-8000-0000000000a5"

// stackVersions are the newest of the profile 2020-09-01-hybrid, by provider.
var stackVersions = map[string]string{
	"microsoft.compute": "2020-06-01", "microsoft.network": "2018-11-01", "microsoft.storage": "2019-06-01",
	"microsoft.resources": "2019-10-01", "microsoft.authorization": "2015-07-01", "microsoft.keyvault": "2019-09-01",
}

func stackMetadata(base string) []byte {
	return encode(object{
		"galleryEndpoint": base + "/gallery/", "graphEndpoint": base + "/graph/", "portalEndpoint": base + "/portal/",
		"authentication": object{"loginEndpoint": base + "/adfs", "audiences": []string{StackAudience}},
	})
}

// checkStack refuses, on Azure Stack Hub, the providers, API versions and members that it lacks.
func (c *Cloud) checkStack(r *request) *Error {
	if !c.opts.Stack {
		return nil
	}
	newest := stackVersions[strings.ToLower(r.at.namespace())]
	version := r.query.Get("api-version")
	if newest == "" || r.at.is("Microsoft.Network/applicationGateways") {
		return refusal(http.StatusNotFound, "InvalidResourceNamespace", "The resource type '%s' is not available.",
			r.at.kind)
	}
	if version > newest {
		return refusal(http.StatusBadRequest, "NoRegisteredProviderFound",
			"No registered resource provider found for API version '%s' and type '%s'. The newest supported api-version is '%s'.",
			version, r.at.kind, newest)
	}
	newer := []string{"suppressFailures", "protectedSettingsFromKeyVault"}
	if r.onVM() {
		newer = append(newer, "provisionAfterExtensions")
	}
	var body object
	if decode(r.body, &body) == nil {
		for _, member := range newer {
			if _, sent := dig(body, "properties")[member]; sent {
				return badRequest("Could not find member '%s' on object of type 'Properties'.", member)
			}
		}
	}
	return nil
}
