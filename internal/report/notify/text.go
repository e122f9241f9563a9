package notify

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

// These bound what a chat shows of a notice.
const (
	shownItems  = 3
	shownCodes  = 5
	shownDetail = 600
	shownOwners = 120
)

var titles = map[Event]struct{ noun, one, many string }{
	RolloutStarted:  {"rollout", "has started", "have started"},
	RolloutWaiting:  {"rollout", "waits for a person", "wait for a person"},
	RolloutStopped:  {"rollout", "has stopped", "have stopped"},
	RolloutFinished: {"rollout", "has ended", "have ended"},
	TargetContested: {"target", "is in conflict with another writer", "are in conflict with another writer"},
	TargetTroubled:  {"target", "has been in trouble for too long", "have been in trouble for too long"},
	TargetRecovered: {"target", "has recovered", "have recovered"},
	TargetRetired:   {"troubled target", "is no longer managed", "are no longer managed"},
	Test:            {"test", "has arrived", "have arrived"},
}

// title holds no user's text.
func (n *Notice) title() string {
	words := titles[n.Event]
	verb := words.many
	if n.Count == 1 {
		verb = words.one
	}
	return "Holdfast: " + phrase.Count(n.Count, words.noun) + " " + verb
}

func (n *Notice) isBad() bool {
	return n.Event == RolloutStopped || n.Event == TargetContested || n.Event == TargetTroubled
}

// paragraph is an item as a chat shows it.
type paragraph struct {
	where, what, since, command string
}

func (n *Notice) paragraphs() []paragraph {
	var all []paragraph
	for _, item := range n.Items[:min(len(n.Items), shownItems)] {
		since := "Since " + item.Since.UTC().Format("2006-01-02 15:04") + " UTC"
		if len(item.Owners) > 0 {
			since += ". Owner: " + cut(inert(strings.Join(item.Owners, ", ")), shownOwners)
		}
		all = append(all, paragraph{
			where:   inert(where(item.Subject)),
			what:    cut(inert(strings.TrimPrefix(phrase.Detailed(item.Status, item.Detail), ": ")), shownDetail),
			since:   since,
			command: inert(item.Command),
		})
	}
	return all
}

func where(subject string) string {
	id, err := fleet.ParseID(subject)
	if err != nil || id.Group == "" {
		return subject
	}
	return id.Group + "/" + id.Name + " in subscription " + id.Subscription
}

// rest sums up what the paragraphs leave out, or is "".
func (n *Notice) rest() string {
	more := n.Count - min(len(n.Items), shownItems)
	if more == 0 {
		return ""
	}
	text := fmt.Sprintf("And %d more.", more)
	var causes []string
	for _, code := range n.commonestCodes() {
		causes = append(causes, fmt.Sprintf("%d %s", n.Codes[code], code))
	}
	if len(causes) > 0 {
		text += " In all: " + inert(phrase.List(causes, shownCodes)) + ". holdfast codes explains those."
	}
	if titles[n.Event].noun == "rollout" {
		return text + " Run: holdfast rollout list"
	}
	return text + " Run: holdfast status"
}

var (
	markup  = strings.NewReplacer("<", "‹", ">", "›", "@", "＠", "://", "[:]//", "](", "] (")
	entity  = regexp.MustCompile(`&(#?\w+;)`)
	braces  = regexp.MustCompile(`\{\{+`)
	website = regexp.MustCompile(`(?i)\b(www)\.`)
)

// inert keeps text from becoming a mention, a link or a card's function. Chats are sent
// plain text to begin with, and this is for the clients that look for those in plain text too.
func inert(text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Cf):
			return -1
		}
		return r
	}, text)
	text = markup.Replace(text)
	text = entity.ReplaceAllString(text, "& $1")
	text = braces.ReplaceAllString(text, "{")
	return website.ReplaceAllString(text, "$1[.]")
}

// cut shortens text to about so many bytes, between characters.
func cut(text string, most int) string {
	if len(text) <= most {
		return text
	}
	for most > 0 && !utf8.RuneStart(text[most]) {
		most--
	}
	return text[:most] + "…"
}
