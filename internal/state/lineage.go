package state

import (
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

// Lineage lists the recent revisions of one declaration.
type Lineage struct {
	header
	Name string `json:"name"`
	// Revisions are in the order in which they were declared, so the current one is last.
	Revisions []PastRevision `json:"revisions,omitempty"`
	// Rotations are the IDs of the current one's rotations of secrets that vary by target.
	Rotations []string `json:"rotations,omitempty"`
	// Withdrawn is set while nothing is declared under the name.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Formerly are the names that the declaration has had before.
	Formerly []string `json:"formerly,omitempty"`
}

// Current returns the revision that was declared last, or nil.
func (l *Lineage) Current() *PastRevision {
	if len(l.Revisions) == 0 {
		return nil
	}
	return &l.Revisions[len(l.Revisions)-1]
}

// Index returns where a revision is among the Revisions, or -1.
func (l *Lineage) Index(id string) int {
	return slices.IndexFunc(l.Revisions, func(d PastRevision) bool { return d.ID == id })
}

// PastRevision is one revision in a Lineage.
type PastRevision struct {
	ID string `json:"id"`
	// Content is a digest of what it delivers.
	Content string    `json:"content"`
	Since   time.Time `json:"since"`
	// Finished is when it had reached every wave. It is cleared by an undo.
	Finished time.Time `json:"finished,omitzero"`
	// Closed is set once Finished is final, and Superseded once its record says that another has begun.
	Closed     bool `json:"closed,omitempty"`
	Superseded bool `json:"superseded,omitempty"`
}

// Description is what must be known of a revision without its declaration, and what people have done about it.
type Description struct {
	header
	Policy spec.Rollout `json:"policy"`
	Scope  Scope        `json:"scope"`
	// Base is the edit that it is a rotation of, and Undoes the revision that it takes back.
	Base   string `json:"base,omitempty"`
	Undoes string `json:"undoes,omitempty"`
	// Content is a digest of what it delivers, and Edit of the same without the versions of its secrets.
	Content string `json:"content"`
	Edit    string `json:"edit,omitempty"`
	// Digest is that of the declaration as a whole.
	Digest string `json:"digest"`
	// Set is given for an ExtensionSet.
	Set *StoredSet `json:"extensionSet,omitempty"`
	// File is given for a CloudConfig.
	File    *StoredFile `json:"file,omitempty"`
	Actions []Action    `json:"actions,omitempty"`
}

// Scope says where a revision's members are.
type Scope struct {
	// Subscriptions are those in which sweeps count them.
	Subscriptions []string `json:"subscriptions,omitempty"`
	// UnreadGroups are the ids of the management groups that may hide some of them, or their waves.
	UnreadGroups []string `json:"unreadGroups,omitempty"`
	// Parts gives, by MemberKey, the declared members that their own targets count.
	// With AwaitsParts, each is taken to need the revision until it has been counted.
	Parts       map[string]Counted `json:"parts,omitempty"`
	AwaitsParts bool               `json:"awaitsParts,omitempty"`
	// OneTarget is set where all members are parts of one target, which lists them with each question.
	OneTarget bool `json:"oneTarget,omitempty"`
	// Unprovable gives KIND/NAME, by its name in after, of each earlier declaration that has no rollout to prove.
	Unprovable map[string]string `json:"unprovable,omitempty"`
}

// StoredSet is an ExtensionSet with its secrets at their versions, so that it can be given to a target later.
type StoredSet struct {
	Match      spec.Selector             `json:"match"`
	Exclude    []spec.Selector           `json:"exclude,omitempty"`
	Mode       spec.Mode                 `json:"mode"`
	Write      spec.Write                `json:"write"`
	Varies     bool                      `json:"varies,omitempty"`
	Secrets    map[string]spec.SecretRef `json:"secrets,omitempty"`
	Extensions []spec.Extension          `json:"extensions,omitempty"`
	// Withheld gives, by extension, a digest of protected settings that may hold a literal secret, and were left out.
	Withheld map[string]string `json:"withheld,omitempty"`
}

// MatchesAs reports whether the set has just these selectors.
func (s *StoredSet) MatchesAs(match spec.Selector, exclude []spec.Selector) bool {
	own := slices.Concat([]spec.Selector{s.Match}, s.Exclude)
	return jsonvalue.Digest(own) == jsonvalue.Digest(slices.Concat([]spec.Selector{match}, exclude))
}

// SecretsOf lists the secrets of one of the set's extensions, at their versions.
func (s *StoredSet) SecretsOf(extension spec.Extension) (refs []spec.SecretRef) {
	for _, name := range extension.SecretNames {
		refs = append(refs, s.Secrets[name])
	}
	if extension.FromKeyVault != nil {
		refs = append(refs, extension.FromKeyVault.Secret)
	}
	return refs
}

// Unversioned digests one of the set's extensions without the versions of its secrets.
func (s *StoredSet) Unversioned(extension spec.Extension) string {
	parts := []string{s.Withheld[extension.Name]}
	for _, ref := range s.SecretsOf(extension) {
		parts = append(parts, ref.Host, ref.Name)
	}
	extension.FromKeyVault = nil
	return jsonvalue.Digest(append(parts, jsonvalue.Digest(extension)))
}

// DeclaresAs reports whether two sets have the same extensions, the versions of their secrets aside.
func (s *StoredSet) DeclaresAs(other *StoredSet) bool {
	digests := func(set *StoredSet) (all []string) {
		for _, extension := range set.Extensions {
			all = append(all, set.Unversioned(extension))
		}
		slices.Sort(all)
		return all
	}
	return s != nil && other != nil && len(s.Extensions) > 0 && slices.Equal(digests(s), digests(other))
}

// Action is something that was done to a rollout.
type Action struct {
	At     time.Time `json:"at"`
	Action string    `json:"action"`
	// Detail says what it was done to, such as the gate that was opened.
	Detail string `json:"detail,omitempty"`
	By     string `json:"by"`
	Reason string `json:"reason,omitempty"`
}

// ContentStops are the stops of all revisions that deliver one content or one edit, by the name of their declaration.
type ContentStops struct {
	header
	Stops map[string]Stop `json:"stops,omitempty"`
}

// Rollbacks is the one record of the declarations that are rolled back. Every pass reads it.
type Rollbacks struct {
	header
	Rollbacks []Rollback `json:"rollbacks,omitempty"`
}

// Rollback puts an earlier revision in the place of a declaration, for as long as that declares the same.
type Rollback struct {
	Name string `json:"name"`
	// Undone is the revision that is taken back, and To the one before it. Without one, what it added is removed.
	Undone string `json:"undone"`
	To     string `json:"to,omitempty"`
	// Edit is the undone revision's. Content is set too if only the versions of its secrets were new.
	Edit    string `json:"edit"`
	Content string `json:"content,omitempty"`
	// File is what a CloudConfig delivers meanwhile.
	File *StoredFile `json:"file,omitempty"`
	Action
}

// Lineage reads the recent revisions of a declaration.
func (r *Records) Lineage(ctx context.Context, name string) (*Lineage, error) {
	record := &Lineage{Name: name}
	return record, r.load(ctx, lineageKey(name), record)
}

func lineageKey(name string) string {
	return "lineages/" + readable(name) + "-" + hash(strings.ToLower(name))[:8] + ".json"
}

// Lineages reads those of all declarations, withdrawn ones too, but for those that are named.
func (r *Records) Lineages(ctx context.Context, except ...string) ([]*Lineage, error) {
	keys, err := r.store.List(ctx, "lineages/")
	if err != nil {
		return nil, err
	}
	for _, name := range except {
		if i, listed := slices.BinarySearch(keys, lineageKey(name)); listed {
			keys = slices.Delete(keys, i, i+1)
		}
	}
	all := make([]*Lineage, len(keys))
	for i, key := range keys {
		all[i] = &Lineage{}
		if err := r.load(ctx, key, all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Description reads what is known of a revision.
func (r *Records) Description(ctx context.Context, ref RevisionRef) (*Description, error) {
	record := &Description{}
	return record, r.load(ctx, ref.folder()+"description.json", record)
}

// ContentStops reads the stops of a content, by its digest.
func (r *Records) ContentStops(ctx context.Context, content string) (*ContentStops, error) {
	record := &ContentStops{}
	return record, r.load(ctx, "stops/"+content+".json", record)
}

// Rollbacks reads which declarations are rolled back.
func (r *Records) Rollbacks(ctx context.Context) (*Rollbacks, error) {
	record := &Rollbacks{}
	return record, r.load(ctx, "rollbacks.json", record)
}

// DropCounts deletes the counts and outcomes of a revision that is long past. Its stop and its description stay.
func (r *Records) DropCounts(ctx context.Context, ref RevisionRef) error {
	keys, err := r.store.List(ctx, ref.folder())
	for _, key := range keys {
		name := strings.TrimPrefix(key, ref.folder())
		sort, _, _ := strings.Cut(name, "-")
		if err == nil && (sort == "census" || sort == "outcomes" || sort == "ahead") {
			err = r.store.Delete(ctx, key)
		}
	}
	return err
}
