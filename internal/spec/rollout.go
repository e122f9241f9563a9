package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/document"
)

// DefaultBatchPercent is the share of instances in a batch when none is declared.
const DefaultBatchPercent = 20

// RolloutField is the standard rollout block, for the table of any kind. The names
// in its after are checked against the other declarations of that kind.
func (h *Header) RolloutField(rollout *Rollout, about string) document.Field {
	h.rollout = &draftRollout{Rollout: rollout, stopsAtOnce: true}
	return h.rollout.field(about)
}

// revertibleRolloutField is RolloutField with maxFailures and onFailure.
func (h *Header) revertibleRolloutField(rollout *Rollout, about string) document.Field {
	h.rollout = &draftRollout{Rollout: rollout}
	return h.rollout.field(about)
}

// draftRollout is a rollout whose after is still unchecked.
type draftRollout struct {
	*Rollout
	after []mention
	// stopsAtOnce is set for a kind that tolerates no failure, and has no earlier content to go back to.
	stopsAtOnce bool
	// name and file are its declaration's.
	name string
	file string
}

func (d draftRollout) of(name string, at document.Position) draftRollout {
	d.name = name
	d.file = at.File
	return d
}

func (d *draftRollout) field(about string) document.Field {
	return document.Field{Name: "rollout", About: about, Read: document.Section(d.table, new(document.Object))}
}

var (
	instancesType    = document.OneOf(InstancesNone, InstancesSafe, InstancesAll)
	batchPercentType = percentOr(DefaultBatchPercent)
	onFailureType    = document.Convert(document.OneOf("stop", "rollback"), func(word string) bool {
		return word == "rollback"
	})
	wavesShape = document.ListShape(document.ObjectShape(func(w *Wave) document.Table { return w.table(0) }))
)

func (d *draftRollout) table() document.Table {
	table := d.orderTable()
	if d.stopsAtOnce {
		table.Name = "StoppingRollout"
		return table
	}
	table.Fields = append(table.Fields,
		document.Field{
			Name:  "maxFailures",
			About: "How many targets may fail after the canary before the rollout stops, or a percentage. Default: 0.",
			Read:  shareType(0, Share{}).Into(&d.MaxFailures),
		},
		document.Field{
			Name:  "onFailure",
			About: "rollback takes the targets back to the revision before, once a failure has stopped this one. Default: stop.",
			Read:  onFailureType.Into(&d.RollsBack),
		},
	)
	return table
}

func (d *draftRollout) orderTable() document.Table {
	return document.Table{
		Name: "Rollout",
		Fields: []document.Field{
			{
				Name: "instances",
				About: "Which instances Holdfast may upgrade. safe, the usual default, " +
					"leaves those that would take somebody else's change.",
				Read: instancesType.Into(&d.Instances),
			},
			{
				Name:  "batchPercent",
				About: "The share of instances in one batch. Default: 20.",
				Read:  batchPercentType.Into(&d.BatchPercent),
			},
			{
				Name:  "soak",
				About: "The wait after the first target and each wave, such as 90s, 30m, 1h30m or 2d.",
				Read:  durationOr(0).Into(&d.Soak),
			},
			{
				Name:  "waves",
				About: "The order of targets. Each belongs to the first wave that matches it; the rest go last.",
				Read:  document.Binding{Shape: wavesShape, Read: d.readWaves},
			},
			{
				Name:  "after",
				About: "The names of declarations of the same kind that must finish first.",
				Read:  mentionsType.Into(&d.after),
			},
			{
				Name:       "windows",
				About:      "When instances may be touched. Default: any time.",
				RefuseNull: true,
				Read:       windowsType.Into(&d.Windows),
			},
			{
				Name:  "maxConcurrent",
				About: "How many targets may be changing and not yet verified, or a percentage. Default: 25%.",
				Read:  shareType(1, DefaultMaxConcurrent).Into(&d.MaxConcurrent),
			},
		},
	}
}

// percentOr is a percentage with a default.
func percentOr(otherwise int) document.Type[int] {
	return document.As(document.IntegerShape(1, 100), func(r *document.Reader, v document.Value) int {
		s, ok := r.Text(v)
		if !ok {
			return otherwise
		}
		percent, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSuffix(s, "%"), ".0"))
		if err != nil || percent < 1 || percent > 100 {
			r.Fail(v.Line, v.Name+" cannot be "+document.Quote(s), "use a whole number from 1 to 100")
		}
		return percent
	})
}

var (
	durationForm  = document.NewForm(`^(?:(\d{1,3})d)?(\d.*)?$`)
	durationShape = document.StringShape(`^( *[\d.]+ *(d|h|m|s|ms))+$`)
)

// durationOr is a duration with a default.
func durationOr(otherwise time.Duration) document.Type[time.Duration] {
	return document.As(durationShape, func(r *document.Reader, v document.Value) time.Duration {
		if !v.Given() {
			return otherwise
		}
		return readDuration(r, v)
	})
}

func readDuration(r *document.Reader, v document.Value) time.Duration {
	const day = 24 * time.Hour
	const mostDays = 365
	s, ok := r.Text(v)
	if !ok {
		return 0
	}
	if parts := durationForm().FindStringSubmatch(strings.ReplaceAll(document.Fold(s), " ", "")); parts != nil {
		days, _ := strconv.Atoi(parts[1])
		rest, err := time.ParseDuration(cmp.Or(parts[2], "0"))
		if err == nil && rest <= time.Duration(mostDays-days)*day {
			return time.Duration(days)*day + rest
		}
	}
	r.Fail(
		v.Line,
		v.Name+" cannot be "+document.Quote(s),
		fmt.Sprintf("give a time with its unit, such as 90s, 30m, 1h30m or 2d, up to %dd", mostDays),
	)
	return 0
}

var waveNameType = document.Matching(printableForm, MaxNameLength, "use printable characters")

func (w *Wave) table(defaultSoak time.Duration) document.Table {
	return document.Table{
		Name:       "Wave",
		Noun:       "the wave",
		Indefinite: "a wave",
		Refine: func(s *document.Schema) {
			either := []*document.Schema{{Required: []string{"match"}}, {Required: []string{"percent"}}}
			s.AllOf = append(s.AllOf, &document.Schema{AnyOf: either})
		},
		Fields: []document.Field{
			{
				Name:  "name",
				About: "What reports call the wave.",
				Read:  waveNameType.Into(&w.Name),
			},
			{
				Name:  "match",
				About: "The targets in the wave.",
				Read:  document.Convert(document.Optional(SelectorType), selectorOrAll).Into(&w.Match),
			},
			{
				Name:  "percent",
				About: "Limits the wave to this share of all the targets, rounded up. It needs no match.",
				Read:  percentOr(0).Into(&w.Percent),
			},
			{
				Name:       "approval",
				About:      "Keeps the wave from starting until somebody runs holdfast rollout promote.",
				RefuseNull: true,
				Read:       document.Boolean.Into(&w.Approval),
			},
			{
				Name:  "soak",
				About: "The wait after this wave. Default: the rollout's.",
				Read:  durationOr(defaultSoak).Into(&w.Soak),
			},
		},
	}
}

func selectorOrAll(given *Selector) Selector {
	if given == nil {
		return Selector{All: true}
	}
	return *given
}

// MostPercentWave is the last position at which a wave may have a percent.
const MostPercentWave = 64

func (d *draftRollout) readWaves(r *document.Reader, v document.Value) {
	lines := map[string]int{}
	takesAll := 0 // the line of a wave that leaves nothing for later ones
	for i, item := range v.Entries() {
		var wave Wave
		o := r.ReadObject(item, wave.table(d.Soak))
		if !o.Exists() {
			continue
		}
		if o.Attempted("match") || !o.Has("percent") && !o.Reported("percent") {
			o.Need("match", "say which targets it takes, give a percent, or take the rest with match: {all: true}")
		}
		if i >= MostPercentWave {
			o.Refuse(fmt.Sprintf("is for the first %d waves only", MostPercentWave), "use fewer waves", "percent")
		}
		if wave.Name == "" {
			wave.Name = fmt.Sprintf("wave %d", i+1)
		}
		if first, taken := lines[document.Fold(wave.Name)]; taken {
			r.Fail(
				item.Line,
				fmt.Sprintf("duplicate wave name %s, first given on line %d", document.Quote(wave.Name), first),
				"rename one of them",
			)
		}
		if takesAll > 0 {
			r.Notice(
				item.Line,
				fmt.Sprintf("this wave stays empty, since the one on line %d takes every target", takesAll),
				"move that one to the end",
			)
		} else if o.Has("match") && wave.Percent == 0 && wave.Match.takesAll() {
			takesAll = item.Line
		}
		lines[document.Fold(wave.Name)] = item.Line
		d.Waves = append(d.Waves, wave)
	}
}

// linkAfter checks rollout.after among the declarations of one kind, and spells each entry as its declaration does.
func linkAfter(s *Source, kind string, all []draftRollout) {
	index := map[string]int{}
	names := make([]string, len(all))
	for i, rollout := range slices.Backward(all) { // of two with one name, the first counts
		index[document.Fold(rollout.name)] = i
		names[i] = rollout.name
	}
	waits := make([][]edge, len(all))
	for i, rollout := range all {
		s.File = rollout.file
		for _, m := range rollout.after {
			if to, declared := index[document.Fold(m.name)]; declared {
				waits[i] = append(waits[i], edge{to: to, at: s.At(m.line)})
				rollout.After = append(rollout.After, names[to])
			} else if !s.Incomplete {
				s.Fail(
					m.line,
					"after names "+document.Quote(m.name)+", which is no declared "+kind,
					s.Suggest(m.name, names, "declare it in the same source, or remove it"),
				)
			}
		}
		slices.Sort(rollout.After)
		rollout.After = slices.Compact(rollout.After)
	}
	refuseCycles(s.Reader, "after", names, waits)
}
