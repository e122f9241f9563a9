package spec

import (
	"slices"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
)

const (
	receiverKind = "Receiver"
	// MaxReceivers bounds the Receivers of one source, whose unsent messages share one record.
	MaxReceivers = 100
)

// Receiver is a channel or a program that is notified. It is no target, and is in no digest.
type Receiver struct {
	Ownership
	Name string
	Type ReceiverType
	// URL holds the webhook's URL, and SigningKey the key that a plain webhook's messages are signed with.
	URL        SecretRef
	SigningKey SecretRef
	// Match says what it hears of. Without any, that is everything.
	Match    []Route
	Topics   []Topic
	Position document.Position
}

// ReceiverType is the form that a receiver takes its messages in.
type ReceiverType string

// The types of receiver.
const (
	Teams   ReceiverType = "teams"
	Slack   ReceiverType = "slack"
	Webhook ReceiverType = "webhook"
)

// Topic is a sort of notification.
type Topic string

// The topics.
const (
	RolloutTopic  Topic = "rollouts"
	ConflictTopic Topic = "conflicts"
	TroubleTopic  Topic = "trouble"
)

// Route selects notifications. All that it gives must hold.
type Route struct {
	// Owners are in lower case.
	Owners []string
	// Tags gives globs by a tag's name in lower case.
	Tags map[string][]string
}

// Takes reports whether the receiver hears of something, given the owners
// of the declarations behind it and its target's tags. A rollout has no tags.
func (r *Receiver) Takes(topic Topic, owners []string, tags map[string]string) bool {
	if len(r.Topics) > 0 && !slices.Contains(r.Topics, topic) {
		return false
	}
	return len(r.Match) == 0 ||
		slices.ContainsFunc(r.Match, func(route Route) bool { return route.takes(owners, tags) })
}

func (r Route) takes(owners []string, tags map[string]string) bool {
	for name, globs := range r.Tags {
		value, has := fleet.Tag(tags, name)
		if !has || !slices.ContainsFunc(globs, func(glob string) bool { return Glob(glob, value) }) {
			return false
		}
	}
	return len(r.Owners) == 0 ||
		slices.ContainsFunc(owners, func(owner string) bool { return fleet.HasName(r.Owners, owner) })
}

// Secrets lists those that it takes to send the receiver a message.
func (r *Receiver) Secrets() []SecretRef {
	if r.Type == Webhook {
		return []SecretRef{r.URL, r.SigningKey}
	}
	return []SecretRef{r.URL}
}

// Receiver returns the one of that name, in any letter case, or nil.
func (d *Declarations) Receiver(name string) *Receiver {
	return findReceiver(d.Receivers, name)
}

func findReceiver(receivers []*Receiver, name string) *Receiver {
	for _, receiver := range receivers {
		if document.Fold(receiver.Name) == document.Fold(name) {
			return receiver
		}
	}
	return nil
}

// RoutingTags picks, from a target's tags, those that some receiver goes by.
func (d *Declarations) RoutingTags(tags map[string]string) map[string]string {
	picked := map[string]string{}
	for _, receiver := range d.Receivers {
		for _, route := range receiver.Match {
			for name := range route.Tags {
				if value, has := fleet.Tag(tags, name); has {
					picked[name] = value
				}
			}
		}
	}
	return picked
}

func (r *Receiver) table() document.Table {
	own := document.Table{
		Fields: []document.Field{
			{
				Name:     "type",
				About:    "teams posts an Adaptive Card, slack a message of blocks, and webhook signed JSON.",
				Required: "add type: teams, slack or webhook",
				Read:     document.OneOf(Teams, Slack, Webhook).Into(&r.Type),
			},
			{
				Name:     "secretUrl",
				About:    "The Key Vault secret that holds the webhook's URL.",
				Required: "put the webhook's URL into a Key Vault secret, and add that secret's URL",
				Read:     secretURLType.Into(&r.URL),
			},
			{
				Name:  "signingSecretUrl",
				About: "For type webhook, the Key Vault secret that holds the key to sign with.",
				Read:  secretURLType.Into(&r.SigningKey),
			},
			{
				Name:       "match",
				About:      "What it hears of: one route, or a list of which any may fit. Default: everything.",
				RefuseNull: true,
				Read:       document.FilledList(document.ObjectOf((*Route).table)).Into(&r.Match),
			},
			{
				Name:       "topics",
				About:      "The sorts of notification that it gets. Default: all.",
				RefuseNull: true,
				Read: document.FilledList(document.OneOf(RolloutTopic, ConflictTopic,
					TroubleTopic)).Into(&r.Topics),
			},
		},
		Check: r.checkSigning,
	}
	const about = "A channel or a program that is told of rollouts and of trouble."
	return declarationTable(receiverKind, about, &r.Name, &r.Ownership, own)
}

func (r *Receiver) checkSigning(o document.Object) {
	switch {
	case r.Type == Webhook && !o.Has("signingSecretUrl"):
		o.Need("signingSecretUrl", "put a random key into a Key Vault secret, and add that secret's URL")
	case r.Type != Webhook && r.Type != "" && o.Has("signingSecretUrl"):
		o.Fail(o.LineOf("signingSecretUrl"), string(r.Type)+" checks no signature", "remove signingSecretUrl")
	}
}

func (r *Route) table() document.Table {
	return document.Table{
		Name: "Route",
		Fields: []document.Field{
			{
				Name:       "owners",
				About:      "The owners of declarations, in any letter case.",
				RefuseNull: true,
				Read:       document.FoldedSet(document.FilledList(document.Text(readSentence))).Into(&r.Owners),
			},
			{
				Name:       "tags",
				About:      "For each tag of the target, a glob or a list of them. A rollout has no tags.",
				RefuseNull: true,
				Read:       selectedTagsType.Into(&r.Tags),
			},
		},
		Check: func(o document.Object) {
			if o.IsEmpty() {
				o.Fail(o.Line, "match is empty", "give it owners or tags, or remove it to hear of everything")
			}
		},
		Refine: func(schema *document.Schema) { schema.MinProperties = 1 },
	}
}

func (s *Source) readReceiver(v document.Value) {
	receiver := &Receiver{Position: s.At(v.Line)}
	s.ReadObject(v, receiver.table())
	first := findReceiver(s.receivers, receiver.Name)
	switch {
	case receiver.Name == "":
	case first != nil:
		s.failDuplicate(v.Line, receiverKind, receiver.Name, first.Position)
	case len(s.receivers) == MaxReceivers:
		s.Fail(v.Line, "there are more than 100 Receivers",
			"let teams share a webhook, which can route by the owners in each message")
	default:
		s.receivers = append(s.receivers, receiver)
	}
}

// noticeUnknownOwners tells of a misspelt owner, which would leave a team unnotified.
func (s *Source) noticeUnknownOwners() {
	var known []string
	for _, set := range s.sets {
		known = append(known, set.Owner)
	}
	for _, target := range s.Targets {
		known = append(known, target.Head().Owner)
	}
	known = slices.DeleteFunc(known, func(owner string) bool { return owner == "" })
	for _, receiver := range s.receivers {
		for _, route := range receiver.Match {
			for _, owner := range route.Owners {
				if fleet.HasName(known, owner) {
					continue
				}
				cause := "Receiver " + receiver.Name + " matches the owner " + document.Quote(owner) +
					", which no declaration has"
				remedy := s.Suggest(owner, known, "give a declaration that owner")
				s.Notices = append(s.Notices, receiver.Position.Problem(cause, remedy))
			}
		}
	}
}
