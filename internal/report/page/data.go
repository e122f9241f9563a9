package page

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/report"
	"holdfast/internal/report/status"
)

// data is what the script is given. Times are Unix seconds, and zero for none.
type data struct {
	At    int64  `json:"at"`
	Scope []text `json:"scope"`
	// Targets are in the order shown: the worst first, and last those that no declaration covers.
	Targets []target  `json:"targets"`
	Alerts  []alert   `json:"alerts"`
	Trends  trends    `json:"trends"`
	Changes changeLog `json:"changes"`
	// Rollouts are the open ones, the most urgent first, and Finished has a line for each that is done.
	Rollouts []rolloutCard `json:"rollouts"`
	Finished []text        `json:"finished"`
	// MoreRollouts counts those of both that are left out.
	MoreRollouts int `json:"moreRollouts"`
	// Abridged counts the targets of which the page has less than the record.
	Abridged int `json:"abridged"`

	// The tables that targets refer to.
	// DeclarationLists have indexes into Declarations, and Inventories into Extensions.
	Types            []targetType  `json:"types"`
	Declarations     []declaration `json:"declarations"`
	DeclarationLists [][]int       `json:"declarationLists"`
	Extensions       []extension   `json:"extensions"`
	Inventories      [][]int       `json:"inventories"`
	Texts            []string      `json:"texts"`
}

// text is an index into data.Texts, where a string that a fleet repeats is kept once. Zero is "".
type text int

const (
	longestText = 2000
	mostAlerts  = 20 // about secrets
	mostLines   = 100
	mostNames   = 25 // in one line
)

// builder gathers the data, and keeps count of its size.
type builder struct {
	report  *status.Report
	texts   []string
	indexes map[string]text
	// spent is about the number of bytes in texts, diffs and histories so far.
	spent int

	types            table[targetType]
	declarations     table[declaration]
	declarationLists table[[]int]
	extensions       table[extension]
	inventories      table[[]int]
	spellings        map[string]string
}

func (b *builder) text(s string) text {
	index, known := b.indexes[s]
	if !known {
		shown := report.Plain(report.Clip(s, longestText))
		encoded, _ := json.Marshal(shown) // a string always has a JSON form
		index = text(len(b.texts))
		b.indexes[s] = index
		b.texts = append(b.texts, shown)
		b.spent += len(encoded)
	}
	return index
}

func (b *builder) all(lines []string) []text {
	indexes := make([]text, len(lines))
	for i, line := range lines {
		indexes[i] = b.text(line)
	}
	return indexes
}

func newBuilder(r *status.Report) *builder {
	return &builder{
		report:           r,
		texts:            []string{""},
		indexes:          map[string]text{"": 0},
		types:            newTable(typeOf(fleet.ScaleSetType)),
		declarations:     newTable(declaration{}),
		declarationLists: newTable([]int{}),
		extensions:       newTable(extension{}),
		inventories:      newTable([]int{}),
		spellings:        spellingsOf(r.Records()),
	}
}

func gather(r status.Report) data {
	b := newBuilder(&r)
	d := data{At: r.At.Unix(), Scope: []text{}, Targets: make([]target, len(r.Results)), Trends: trendsOf(r)}
	for _, asked := range r.Scope {
		d.Scope = append(d.Scope, b.text(asked.String()))
	}
	b.addRollouts(&d, r.Rollouts)
	listed := slices.SortedStableFunc(slices.Values(r.Results), worstFirst)
	for i, t := range listed {
		d.Targets[i] = b.target(t, r.PauseOf(t), r.At)
		if d.Targets[i].Abridged {
			d.Abridged++
		}
	}
	for _, id := range r.Coverage.Unmatched {
		d.Targets = append(d.Targets, b.named(id, string(status.Unmatched)))
	}
	for _, id := range r.Coverage.Excluded {
		d.Targets = append(d.Targets, b.named(id, string(status.Excluded)))
	}
	d.Changes = b.changeLog(listed, len(d.Targets), r)
	d.Alerts = b.alerts(r)
	d.Types = b.types.rows
	d.Declarations = b.declarations.rows
	d.DeclarationLists = b.declarationLists.rows
	d.Extensions = b.extensions.rows
	d.Inventories = b.inventories.rows
	d.Texts = b.texts
	return d
}

// worstFirst orders by status, and then puts first the trouble that has lasted longest.
// Where all is well, the few declarations come before the many resources.
func worstFirst(a, b status.Target) int {
	order := cmp.Compare(slices.Index(drift.Statuses, b.Status), slices.Index(drift.Statuses, a.Status))
	if order != 0 || a.Status.AsDeclared() {
		return cmp.Or(order, cmp.Compare(rankOfType(a.Target.Type), rankOfType(b.Target.Type)))
	}
	return a.Since.Compare(b.Since)
}

// rankOfType is -1 for a kind of declaration.
func rankOfType(t fleet.Type) int { return slices.Index(fleet.ResourceTypes, t) }

func unix(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Unix()
}
