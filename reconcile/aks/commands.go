package aks

import (
	"cmp"

	"holdfast/internal/phrase"
)

// azIn writes a command that names a resource by its subscription and group.
func azIn(id resource, words ...string) string {
	return phrase.Az(append(words, "--subscription", id.Group().Subscription, "--resource-group", id.Group().Group)...)
}

func (p *planner) azCluster(verb string) string {
	return azIn(p.want.Resource(), "aks", verb, "--name", p.want.ClusterName)
}

func unlinkCommand(l *link) string {
	return azIn(l.ID, "network", "private-dns", "link", "vnet", "delete",
		"--zone-name", l.ID.Parent().Name(), "--name", l.ID.Name())
}

func peerCommand(from, to resource) string {
	return azIn(from, "network", "vnet", "peering", "create",
		"--vnet-name", from.Name(), "--name", "to-"+to.Name(), "--remote-vnet", string(to), "--allow-vnet-access")
}

func (p *planner) assignCommand(n need) string {
	lookUp := phrase.Az("identity", "show", "--ids", string(p.want.Identity), "--query", "principalId", "--output",
		"tsv")
	return "az role assignment create --assignee-object-id " + cmp.Or(p.have.principalID, `"$(`+lookUp+`)"`) +
		" --assignee-principal-type ServicePrincipal --role " + phrase.ShellWord(n.role.name) +
		" --scope " + phrase.ShellWord(string(n.scope))
}
