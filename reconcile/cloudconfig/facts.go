package cloudconfig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

// mostHolders bounds the names on one line of status.
const mostHolders = 100

// holders names, by revision, what does not hold the current one. "" stands for a file that is not known.
type holders map[string][]string

func (h holders) add(revision, name string) { h[revision] = append(h[revision], name) }

// facts says who holds which revision, so that a person knows when an earlier credential can be revoked.
func (p *planner) facts() []string {
	behind := holders{}
	p.addNodeHolders(behind)
	p.addSecretHolders(behind)

	facts := []string{p.currentFact()}
	for _, id := range slices.Sorted(maps.Keys(behind)) {
		facts = append(facts, p.holdersFact(id, behind[id]))
	}
	if orphans, _ := p.orphans(); len(orphans) > 0 {
		facts = append(facts, "no longer matched, and left with the file: "+phrase.List(orphans, mostHolders))
	}
	if secret := p.state.Secret; secret != nil {
		facts = append(facts, secret.Warnings...)
	}
	if advice := p.revocationAdvice(behind); advice != "" {
		facts = append(facts, advice)
	}
	return facts
}

func (p *planner) addNodeHolders(behind holders) {
	nodes := nodesOf(p.pools)
	for _, n := range nodes {
		if n.holds(p.current.ID) {
			continue
		}
		name := n.Name
		if n.Power == fleet.Stopped {
			name += " (stopped)"
		}
		revision := n.Revision
		if revision == p.current.ID || n.Damage != "" && n.Failure == nil {
			revision = ""
		}
		behind.add(revision, name)
	}
	if len(nodes) == 0 {
		return
	}
	for _, pool := range p.pools {
		mayGrow := pool.machines == nil || pool.machines.Count > 0
		if len(pool.nodes) == 0 && mayGrow && pool.LastApplied != "" && pool.LastApplied != p.current.ID {
			behind.add(pool.LastApplied, "the next nodes of "+pool.String())
		}
	}
}

func (p *planner) addSecretHolders(behind holders) {
	switch secret := p.state.Secret; {
	case secret == nil || secret.unreached():
	case secret.Revision != p.current.ID:
		behind.add(secret.Revision, p.secretName())
	case secret.Restart != nil:
		for _, name := range secret.Restart.Left {
			behind.add(secret.LastApplied, "the pods of "+name)
		}
	}
}

func (s *secretState) unreached() bool { return s != nil && !s.UnreachedSince.IsZero() }

func (p *planner) currentFact() string {
	var places []string
	if p.config.Nodes != nil {
		nodes := nodesOf(p.pools)
		current := filter(nodes, func(n *node) bool { return n.holds(p.current.ID) })
		places = append(places, fmt.Sprintf("on %d of %d nodes", len(current), len(nodes)))
	}
	if secret := p.state.Secret; secret != nil && !secret.unreached() && secret.Revision == p.current.ID {
		places = append(places, "in "+p.secretName())
	}
	return "current: " + p.current.String() + ", " + cmp.Or(strings.Join(places, " and "), "not in place yet")
}

func (p *planner) holdersFact(id string, names []string) string {
	who := phrase.List(names, mostHolders)
	switch r := p.state.Revisions[id]; {
	case id == "" || id == p.current.ID:
		return "not delivered, so possibly with an earlier credential: " + who
	case r == nil:
		return "previous: revision " + id + ", still held by " + who
	default:
		return "previous: " + r.String() + ", still held by " + who
	}
}

// revocationAdvice says whether earlier credentials can be revoked, or returns "".
func (p *planner) revocationAdvice(behind holders) string {
	outside := p.unwatched()
	_, orphans := p.orphans()
	hasSecrets := len(p.current.Secrets) > 0
	hasPlaces := len(nodesOf(p.pools)) > 0 || p.state.Secret != nil
	switch {
	case len(outside) > 0:
		return "the nodes in subscription " + phrase.List(outside, 5) +
			" lie outside HOLDFAST_SUBSCRIPTIONS and are not refreshed, so revoke nothing yet"
	case len(orphans) > 0 && hasSecrets:
		return "no longer matched, and so left with an earlier credential: " + phrase.List(orphans, mostHolders) +
			"; revoke nothing that they still use"
	case len(p.staleSecrets()) > 0 && hasSecrets:
		return "no longer declared, and so left with an earlier credential: " +
			phrase.List(p.staleSecrets(), mostHolders) +
			"; revoke nothing that its readers still use, and then --force forgets it"
	case len(p.refusals) > 0 || p.commands.fault != nil || p.state.Secret.unreached():
		return "not everything could be read, so revoke nothing yet"
	case len(behind) == 0 && hasSecrets && hasPlaces:
		return "nothing holds a previous revision: credentials from before " + p.current.versions() +
			" can be revoked, once any reader that Holdfast does not restart has read the file again"
	}
	return ""
}
