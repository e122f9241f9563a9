package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
)

// Single machines are targets of their own, so the cap on targets would let a whole availability set or zone
// take a revision at once. This file takes each a part at a time, and the zones of a region one after another.

const (
	// mostInDomain keeps a domain's record small.
	mostInDomain = 50
	// believeEntryFor is how long an entry counts without a look at its member's place.
	// A member that has gone leaves its entry behind.
	believeEntryFor = 10 * time.Minute
)

// Domain is the machines that stand in for each other: an availability set,
// or a subscription's zonal machines in one region.
type Domain struct {
	// Key is empty for a member that is in none.
	Key string
	// Zone is the member's own, if the domain is a region.
	Zone string
}

func domainOf(set *fleet.Resource) Domain {
	switch single := set.Single; {
	case single == nil:
	case single.AvailabilitySet != "":
		return Domain{Key: strings.ToLower(single.AvailabilitySet)}
	case single.Zone != "":
		region := strings.ToLower(strings.ReplaceAll(set.Location, " ", ""))
		return Domain{Key: set.ID.Subscription + "/" + region, Zone: single.Zone}
	}
	return Domain{}
}

func (d Domain) label() string {
	if d.Zone != "" {
		return "a part of one zone"
	}
	return "a part of the availability set " + d.Key[strings.LastIndex(d.Key, "/")+1:]
}

func (s *Service) domain(reads *lazy.Reads, key string) (*state.Domain, error) {
	return s.domains.At(key).Get(reads, func(ctx context.Context) (*state.Domain, error) {
		return s.records.Domain(ctx, key)
	})
}

// roomInDomain narrows an open gate to what a member's domain allows.
func (s *Service) roomInDomain(reads *lazy.Reads, v *snapshot, q Question, gate Gate) (Gate, error) {
	if !gate.Open || q.Domain.Key == "" {
		return gate, nil
	}
	domain, err := s.domain(reads, q.Domain.Key)
	if err != nil {
		return Gate{}, err
	}
	working, err := s.atWork(reads, q, domain)
	if err != nil {
		return Gate{}, err
	}
	zones := map[string]string{}
	for _, member := range working {
		zones[member.Target.Key()] = member.Zone
	}
	delete(zones, q.Member.Key())
	if hasRoom(slices.Collect(maps.Values(zones)), domain.DoneIn(v.record, q.Domain.Zone), q.Domain.Zone) {
		gate.Line += " " + q.Domain.Key + " " + q.Domain.Zone
		return gate, nil
	}
	return Gate{
		Code: drift.AwaitingSlot,
		Reason: fmt.Sprintf("waiting for its turn: the new revision of %s goes to %s at a time",
			v.title(), q.Domain.label()),
	}, nil
}

// hasRoom is given the zone of each other machine at work. It needs no count of the domain:
// with one at a time, and then a third as many as are done, at most a quarter is ever at work.
func hasRoom(others []string, done int, zone string) bool {
	isOther := func(its string) bool { return its != zone }
	return len(others) < min(max(1, done/3), mostInDomain) && !slices.ContainsFunc(others, isOther)
}

// atWork returns the entries of a domain whose machines may still be at work.
func (s *Service) atWork(reads *lazy.Reads, q Question, domain *state.Domain) (map[string]state.DomainMember, error) {
	working := map[string]state.DomainMember{}
	for _, key := range slices.Sorted(maps.Keys(domain.Updating)) {
		member := domain.Updating[key]
		if q.Now.Sub(member.At) >= believeEntryFor {
			hasPlace, err := s.hasPlaces.At(member.Target.Key()).Get(reads, func(ctx context.Context) (bool, error) {
				record, err := s.records.Target(ctx, member.Target)
				return err == nil && len(record.Places) > 0, err
			})
			if err != nil {
				return nil, err
			}
			if !hasPlace {
				continue
			}
		}
		working[key] = member
	}
	return working, nil
}

// enterDomain adds the member to the record that Ask has gone by.
func (s *Service) enterDomain(ctx context.Context, q Question) error {
	if q.Domain.Key == "" {
		return nil
	}
	var domain *state.Domain
	working, err := lazy.Do(ctx, func(reads *lazy.Reads) (_ map[string]state.DomainMember, err error) {
		if domain, err = s.domain(reads, q.Domain.Key); err != nil {
			return nil, err
		}
		return s.atWork(reads, q, domain)
	})
	if err != nil {
		return err
	}
	working[q.memberKey()+" "+q.Revision.Name] = state.DomainMember{Target: q.Member, Zone: q.Domain.Zone, At: q.Now}
	domain.Updating = working
	return s.records.Save(ctx, domain)
}

// leaveDomain takes a member out of its domain's record.
func (s *Service) leaveDomain(ctx context.Context, revision *state.Revision, o Outcome) error {
	if o.domain.Key == "" {
		return nil
	}
	key := o.member + " " + o.ref.Name
	read := func(ctx context.Context) (*state.Domain, error) { return s.records.Domain(ctx, o.domain.Key) }
	_, err := state.Update(ctx, s.records, read, func(record *state.Domain) bool {
		_, atWork := record.Updating[key]
		delete(record.Updating, key)
		if atWork && o.progress.Phase == state.Verified {
			record.AddDone(revision, o.domain.Zone)
		}
		return atWork
	})
	return err
}
