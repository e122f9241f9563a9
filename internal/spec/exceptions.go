package spec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

// ExpiryNotice is how long before its end an exception is pointed out.
const ExpiryNotice = 14 * 24 * time.Hour

const longestReason = 500

// exceptionsOf is a set's list of exceptions. It is read after the set's extensions.
func exceptionsOf(set *ExtensionSet) document.Type[[]Exception] {
	return document.List(document.ObjectOf(func(e *Exception) document.Table { return e.table(set) }))
}

func (e *Exception) table(set *ExtensionSet) document.Table {
	return document.Table{
		Name:       "Exception",
		Noun:       "the exception",
		Indefinite: "an exception",
		Fields: []document.Field{
			{
				Name:     "match",
				About:    "The targets that are excepted.",
				Required: "say which targets it is for",
				Read:     SelectorType.Into(&e.Match),
			},
			{
				Name:     "extensions",
				About:    "The names of the extensions that they may lack.",
				Required: "list the extensions that it lifts",
				Read:     document.FilledList(document.Text(set.readExceptedName)).Into(&e.Extensions),
			},
			{
				Name:     "reason",
				About:    "Why, as every report shows it.",
				Required: "say why, for whoever reads a report",
				Read:     document.Text(readSentence).Into(&e.Reason),
			},
			{
				Name:     "owner",
				About:    "Who answers for it.",
				Required: "name the person or team that answers for it",
				Read:     document.Text(readSentence).Into(&e.Owner),
			},
			{
				Name:     "expires",
				About:    "Its last day in UTC, such as 2030-03-31, or a moment with its zone.",
				Required: "give its last day, such as expires: 2030-03-31",
				Read:     document.As(document.StringShape(`^\d{4}-\d\d-\d\d`), readExpiry).Into(&e.Expires),
			},
		},
		Check: func(o document.Object) {
			e.Position = o.At(o.Line)
			slices.Sort(e.Extensions)
			e.Extensions = slices.Compact(e.Extensions)
		},
	}
}

// readExceptedName reads the name of one of the set's extensions, and spells it as that does.
func (s *ExtensionSet) readExceptedName(r *document.Reader, v document.Value) string {
	name := NameType.Read(r, v)
	if name == "" {
		return ""
	}
	var declared []string
	for i := range s.Extensions {
		if strings.EqualFold(s.Extensions[i].Name, name) {
			return s.Extensions[i].Name
		}
		declared = append(declared, s.Extensions[i].Name)
	}
	r.Fail(
		v.Line,
		"the exception names "+document.Quote(name)+", which this set does not declare",
		r.Suggest(name, declared, "name one of the set's extensions"),
	)
	return ""
}

// readSentence reads a person's words, as one line.
func readSentence(r *document.Reader, v document.Value) string {
	s, ok := r.Text(v)
	if !ok || !r.WantAtMost(v, longestReason) {
		return ""
	}
	return strings.Join(strings.Fields(s), " ")
}

// readExpiry takes a date for the whole of that day in UTC.
func readExpiry(r *document.Reader, v document.Value) time.Time {
	s, ok := r.Text(v)
	if !ok {
		return time.Time{}
	}
	at, err := time.Parse(time.DateOnly, s)
	if err == nil {
		at = at.AddDate(0, 0, 1)
	} else {
		at, err = time.Parse(time.RFC3339, strings.ToUpper(s))
	}
	at = at.UTC()
	if err != nil || at.Year() < 2000 || at.Year() > 2999 {
		r.Fail(
			v.Line,
			"expires cannot be "+document.Quote(s),
			"give its last day as 2030-03-31, or a moment with its zone as 2030-03-31T17:00:00+01:00",
		)
	}
	return at
}

// Excepted returns the exceptions that apply at present to a scale set.
func (s *ExtensionSet) Excepted(set *fleet.Resource, now time.Time) (current []Exception) {
	for _, exception := range s.Exceptions {
		if now.Before(exception.Expires) && exception.Match.Matches(set) {
			current = append(current, exception)
		}
	}
	return current
}

// Expiring points out the exceptions that have expired, or soon will.
func (d *Declarations) Expiring(now time.Time) (notices []document.Problem) {
	for _, set := range d.ExtensionSets {
		for _, e := range set.Exceptions {
			what := fmt.Sprintf(
				"the exception of %s for %s in ExtensionSet/%s",
				document.Quote(e.Owner),
				strings.Join(e.Extensions, ", "),
				set.Name,
			)
			at := phrase.Expiry(e.Expires, time.RFC3339)
			if left := e.Expires.Sub(now); left <= 0 {
				cause := what + " expired on " + at + ", and no longer applies"
				notices = append(notices, e.Position.Problem(cause, "remove it, or renew it"))
			} else if left <= ExpiryNotice {
				const remedy = "renew it, or Holdfast enforces the declaration there from then on"
				notices = append(notices, e.Position.Problem(what+" expires on "+at, remedy))
			}
		}
	}
	return notices
}
