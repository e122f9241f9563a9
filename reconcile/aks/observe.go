package aks

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/reconcile/aks/declaration"
)

type observer struct {
	observation
	resources *azure.Resources
	want      *declaration.Cluster
	watched   []string
}

// clone returns an observer whose further reads leave this one as it is.
func (o *observer) clone() *observer {
	other := *o
	other.basics = maps.Clone(o.basics)
	other.networks = maps.Clone(o.networks)
	return &other
}

func is(err error, kind azure.Kind) bool { return err != nil && azure.AsError(err).Kind == kind }

func get[T any](ctx context.Context, o *observer, at azure.Ref) (*T, error) {
	body := new(T)
	err := o.resources.Get(ctx, at, body)
	if is(err, azure.Gone) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return body, nil
}

func (o *observer) readBasic(ctx context.Context, id resource, version string) (err error) {
	if _, known := o.basics[key(id)]; !known {
		o.basics[key(id)], err = get[basicResource](ctx, o, ref(id, version))
	}
	return err
}

// readCluster reads what tells a teardown.
func (o *observer) readCluster(ctx context.Context) (err error) {
	o.basics = map[string]*basicResource{}
	o.networks = map[string]*network{}
	o.cluster, err = get[withRaw[cluster]](ctx, o, ref(o.want.Resource(), clusterVersion))
	if err != nil {
		return err
	}
	return o.readBasic(ctx, groupOf(o.want.Resource()), groupVersion)
}

func (o *observer) readSurroundings(ctx context.Context, creating bool) error {
	reads := []func(context.Context) error{o.readPools, o.readNetworks, o.readIdentity, o.readZone, o.readRoles}
	if creating {
		reads = append(reads, o.readRegistrations)
	}
	for _, read := range reads {
		if err := read(ctx); err != nil {
			return err
		}
	}
	o.complete = true
	unlinked := func(hub resource) bool { return linkTo(o.links, hub) == nil }
	if o.zone != "" && (creating || slices.ContainsFunc(o.want.HubNetworks, unlinked)) {
		return o.readOtherLinks(ctx)
	}
	return nil
}

func (o *observer) readPools(ctx context.Context) (err error) {
	if o.cluster != nil {
		at := ref(o.want.Resource()+"/agentPools", clusterVersion)
		o.pools, err = azure.List[withRaw[pool]](ctx, o.resources, at)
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
	err := o.readBasic(ctx, id, version)
	if err != nil || o.basic(id) != nil || o.cluster != nil {
		return err
	}
	return o.readBasic(ctx, groupOf(id), groupVersion)
}

func (o *observer) readIdentity(ctx context.Context) error {
	if id := o.want.Identity; id != "" {
		if err := o.readWithGroup(ctx, id, identityVersion); err != nil {
			return err
		}
	}
	// Any GUID has a subscription's form. Nothing else may go into a filter or a command.
	if id := o.principal(); fleet.IsSubscription(id) {
		o.principalID = id
	}
	return nil
}

// principal returns the one that needs the roles, or "".
func (o *observer) principal() string {
	declared := o.want.Identity
	if o.cluster != nil {
		live := o.cluster.known.Identity
		switch {
		case declared == "" && live.user() != "":
			return live.Users[live.user()].PrincipalID
		case declared == "":
			return live.PrincipalID
		case !live.user().Is(declared):
			return "" // no role goes to an identity that the cluster does not use
		}
	}
	if identity := o.basic(declared); identity != nil {
		return identity.Properties.PrincipalID
	}
	return ""
}

func (o *observer) readZone(ctx context.Context) error {
	o.zone, _ = zones(o.want, o.cluster)
	if o.zone == "" {
		return nil
	}
	err := o.readWithGroup(ctx, o.zone, zoneVersion)
	if err != nil || o.basic(o.zone) == nil {
		return err
	}
	o.links, err = o.linksOf(ctx, o.zone)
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
	for _, n := range append(o.routeNeeds(o.want), needs(o.want, custom)...) {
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
	for _, a := range assignments {
		if n.role.coveredBy(a.Properties.Role.Name()) {
			meet(a)
			return nil
		}
	}
	var grants azure.Grants
	for _, a := range assignments {
		definition, err := get[roleDefinition](ctx, o, ref(a.Properties.Role, roleVersion))
		if err != nil {
			return err
		}
		if definition != nil {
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
	desired := []registration{{o.want.Subscription, "Microsoft.ContainerService"}}
	if zone := o.want.CustomZone(); zone != "" {
		desired = append(desired, registration{zone.Group().Subscription, "Microsoft.ContainerService"})
		if o.basic(zone) == nil {
			desired = append(desired, registration{zone.Group().Subscription, "Microsoft.Network"})
		}
	}
	if id := o.want.Identity; id != "" && o.basic(id) == nil {
		desired = append(desired, registration{id.Group().Subscription, "Microsoft.ManagedIdentity"})
	}
	for _, r := range slices.Compact(desired) {
		var provider struct{ RegistrationState azureState }
		id := resource("/subscriptions/" + r.subscription + "/providers/" + r.namespace)
		if err := o.resources.Get(ctx, ref(id, groupVersion), &provider); err != nil {
			return err
		}
		if !provider.RegistrationState.is("Registered") {
			o.unregistered = append(o.unregistered, r)
		}
	}
	return nil
}

// readOtherLinks searches every subscription in sight, since a network does not list the zones that it is linked to.
// For a live cluster that only explains a refusal, so no fault in the search keeps a link from being repaired.
func (o *observer) readOtherLinks(ctx context.Context) error {
	subscriptions := slices.Clone(o.watched)
	for _, id := range append([]resource{o.zone}, o.want.HubNetworks...) {
		subscriptions = append(subscriptions, id.Group().Subscription)
	}
	slices.Sort(subscriptions)
	for _, subscription := range slices.Compact(subscriptions) {
		err := o.readOtherLinksIn(ctx, subscription)
		if is(err, azure.Denied) || is(err, azure.Gone) || err != nil && o.cluster != nil {
			o.unsearched = append(o.unsearched, subscription)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (o *observer) readOtherLinksIn(ctx context.Context, subscription string) error {
	at := ref(resource("/subscriptions/"+subscription+zonesPath), zoneVersion)
	all, err := azure.List[basicResource](ctx, o.resources, at)
	if err != nil {
		return err
	}
	for _, zone := range all {
		if zone.ID.Is(o.zone) || !strings.EqualFold(zone.ID.Name(), o.zone.Name()) {
			continue
		}
		links, err := o.linksOf(ctx, zone.ID)
		o.otherLinks = append(o.otherLinks, links...)
		if err != nil {
			return err
		}
	}
	return nil
}
