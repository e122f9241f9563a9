package aks

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

type observer struct {
	observation
	resources *azure.Resources
	want      *spec.AKSCluster
	watched   []string
}

func is(err error, kind azure.Kind) bool { return err != nil && azure.AsError(err).Kind == kind }

func get[T any](ctx context.Context, o *observer, at azure.Ref) (*T, error) {
	body := new(T)
	if err := o.resources.Get(ctx, at, body); is(err, azure.Gone) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return body, nil
}

func (o *observer) readPlain(ctx context.Context, id resource, version string) (err error) {
	if _, known := o.plains[key(id)]; !known {
		o.plains[key(id)], err = get[plain](ctx, o, ref(id, version))
	}
	return err
}

// readCluster reads what tells a teardown.
func (o *observer) readCluster(ctx context.Context) (err error) {
	o.plains, o.networks = map[string]*plain{}, map[string]*network{}
	if o.cluster, err = get[whole[cluster]](ctx, o, ref(o.want.Resource(), clusterVersion)); err != nil {
		return err
	}
	return o.readPlain(ctx, groupOf(o.want.Resource()), groupVersion)
}

func (o *observer) readSurroundings(ctx context.Context, creating bool) error {
	for _, read := range []func(context.Context) error{o.readPools, o.readNetworks, o.readIdentity, o.readZone, o.readRoles} {
		if err := read(ctx); err != nil {
			return err
		}
	}
	if creating {
		if err := o.readRegistrations(ctx); err != nil {
			return err
		}
	}
	if o.zone != "" && (creating || slices.ContainsFunc(o.want.HubNetworks, func(hub resource) bool { return linkTo(o.links, hub) == nil })) {
		return o.readRivals(ctx)
	}
	return nil
}

func (o *observer) readPools(ctx context.Context) (err error) {
	if o.cluster != nil {
		o.pools, err = azure.List[whole[pool]](ctx, o.resources, ref(o.want.Resource()+"/agentPools", clusterVersion))
	}
	return err
}

func (o *observer) readNetworks(ctx context.Context) (err error) {
	for _, id := range append([]resource{o.want.Spoke()}, o.want.HubNetworks...) {
		if id != "" && err == nil {
			o.networks[key(id)], err = get[network](ctx, o, ref(id, networkVersion))
		}
	}
	return err
}

// readWithGroup reads a resource, and its group if it would have to be created.
func (o *observer) readWithGroup(ctx context.Context, id resource, version string) error {
	if err := o.readPlain(ctx, id, version); err != nil || o.plain(id) != nil || o.cluster != nil {
		return err
	}
	return o.readPlain(ctx, groupOf(id), groupVersion)
}

func (o *observer) readIdentity(ctx context.Context) (err error) {
	if id := o.want.Identity; id != "" {
		if err = o.readWithGroup(ctx, id, identityVersion); o.plain(id) != nil {
			o.principalID = o.plain(id).Properties.PrincipalID
		}
	}
	if o.cluster != nil {
		switch live := o.cluster.known.Identity; {
		case o.want.Identity == "" && live.user() != "":
			o.principalID = live.Users[live.user()].PrincipalID
		case o.want.Identity == "":
			o.principalID = live.PrincipalID
		case !live.user().Is(o.want.Identity):
			o.principalID = "" // no role goes to an identity that the cluster does not use
		}
	}
	if !fleet.IsSubscription(o.principalID) { // any GUID has that form; nothing else may go into a filter or a command
		o.principalID = ""
	}
	return err
}

// zones returns the zone that the cluster has or will have, twice if it is a
// custom one. It returns none where the declaration and the cluster disagree.
func zones(c *spec.AKSCluster, live *whole[cluster]) (zone, custom resource) {
	if live == nil {
		return c.CustomZone(), c.CustomZone()
	}
	properties := &live.known.Properties
	mode := properties.Access.zone()
	_, name, named := strings.Cut(properties.PrivateFQDN, ".")
	switch {
	case !c.PrivateCluster || !properties.Access.Private, c.PrivateDNSZone != "" && !strings.EqualFold(mode, c.PrivateDNSZone):
	case strings.HasPrefix(mode, "/"):
		return resource(mode), resource(mode)
	case strings.EqualFold(mode, spec.AKSSystemZone) && named:
		return resource(fleet.ID{Subscription: c.Subscription, Group: properties.NodeResourceGroup}.String() + zonesPath + "/" + name), ""
	}
	return "", ""
}

func (o *observer) readZone(ctx context.Context) (err error) {
	if o.zone, _ = zones(o.want, o.cluster); o.zone == "" {
		return nil
	}
	if err = o.readWithGroup(ctx, o.zone, zoneVersion); o.plain(o.zone) != nil {
		o.links, err = o.linksOf(ctx, o.zone)
	}
	return err
}

func (o *observer) linksOf(ctx context.Context, zone resource) ([]link, error) {
	return azure.List[link](ctx, o.resources, ref(zone+"/virtualNetworkLinks", zoneVersion))
}

func (o *observer) readRoles(ctx context.Context) error {
	if o.cluster != nil && o.principalID == "" {
		return nil
	}
	_, custom := zones(o.want, o.cluster)
	for _, n := range needs(o.want, custom) {
		// A zone that is yet to be made will inherit from its group.
		scope := n.scope
		if !o.exists(scope) {
			scope = groupOf(scope)
		}
		if o.principalID != "" && o.exists(scope) {
			if err := o.readRole(ctx, &n, scope); err != nil {
				return err
			}
		}
		o.needs = append(o.needs, n)
	}
	return nil
}

// readRole looks through the assignments at and above a scope, to the identity and to its groups.
func (o *observer) readRole(ctx context.Context, n *need, scope resource) error {
	at := ref(scope+assignmentsPath, roleVersion)
	at.Query = url.Values{"$filter": {"atScope() and assignedTo('" + o.principalID + "')"}}
	assignments, err := azure.List[assignment](ctx, o.resources, at)
	if err != nil {
		return err
	}
	meet := func(a assignment) {
		n.met = true
		n.granted, _ = time.Parse(time.RFC3339, a.Properties.CreatedOn)
	}
	if i := slices.IndexFunc(assignments, func(a assignment) bool { return n.role.coveredBy(a.Properties.Role.Name()) }); i >= 0 {
		meet(assignments[i])
		return nil
	}
	var grants azure.Grants
	for _, a := range assignments {
		definition, err := get[struct {
			Properties struct{ Permissions azure.Grants }
		}](ctx, o, ref(a.Properties.Role, roleVersion))
		if err != nil {
			return err
		} else if definition != nil {
			grants = append(grants, definition.Properties.Permissions...)
		}
		if !slices.ContainsFunc(n.role.actions, func(action string) bool { return !grants.Allow(action) }) {
			meet(a)
			break
		}
	}
	return nil
}

func (o *observer) readRegistrations(ctx context.Context) error {
	wanted := []registration{{o.want.Subscription, "Microsoft.ContainerService"}}
	if zone := o.want.CustomZone(); zone != "" {
		wanted = append(wanted, registration{zone.Group().Subscription, "Microsoft.ContainerService"})
		if o.plain(zone) == nil {
			wanted = append(wanted, registration{zone.Group().Subscription, "Microsoft.Network"})
		}
	}
	if id := o.want.Identity; id != "" && o.plain(id) == nil {
		wanted = append(wanted, registration{id.Group().Subscription, "Microsoft.ManagedIdentity"})
	}
	for _, r := range slices.Compact(wanted) {
		var provider struct{ RegistrationState state }
		if err := o.resources.Get(ctx, ref(resource("/subscriptions/"+r.subscription+"/providers/"+r.namespace), groupVersion), &provider); err != nil {
			return err
		}
		if !provider.RegistrationState.is("Registered") {
			o.unregistered = append(o.unregistered, r)
		}
	}
	return nil
}

// readRivals searches every subscription in sight, since a network does not list the zones that it is linked to.
// For a live cluster that only explains a refusal, so no fault in the search keeps a link from being repaired.
func (o *observer) readRivals(ctx context.Context) error {
	subscriptions := slices.Clone(o.watched)
	for _, id := range append([]resource{o.zone}, o.want.HubNetworks...) {
		subscriptions = append(subscriptions, id.Group().Subscription)
	}
	slices.Sort(subscriptions)
	for _, subscription := range slices.Compact(subscriptions) {
		if err := o.readRivalsIn(ctx, subscription); is(err, azure.Denied) || is(err, azure.Gone) || err != nil && o.cluster != nil {
			o.unsearched = append(o.unsearched, subscription)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (o *observer) readRivalsIn(ctx context.Context, subscription string) error {
	all, err := azure.List[plain](ctx, o.resources, ref(resource("/subscriptions/"+subscription+zonesPath), zoneVersion))
	for _, zone := range all {
		if err == nil && !zone.ID.Is(o.zone) && strings.EqualFold(zone.ID.Name(), o.zone.Name()) {
			var links []link
			links, err = o.linksOf(ctx, zone.ID)
			o.rivals = append(o.rivals, links...)
		}
	}
	return err
}
