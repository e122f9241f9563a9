package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultBatchPercent is the share of instances in a batch when none is declared.
const DefaultBatchPercent = 20

var (
	rolloutShape = shape{noun: "rollout", names: []string{"instances", "batchPercent", "soak", "waves", "after", "windows"}}
	waveShape    = shape{noun: "the wave", names: []string{"name", "match", "soak"}}
	windowShape  = shape{noun: "the window", names: []string{"days", "start", "end", "timeZone"}}
)

func (p *parser) rollout(from field) (r Rollout, after []mention) {
	f, ok := p.fields(from, rolloutShape)
	if !ok {
		return Rollout{BatchPercent: DefaultBatchPercent}, nil
	}
	r.Instances = choose(p, f.get("instances"), InstancesNone, InstancesSafe, InstancesAll)
	r.BatchPercent = p.batchPercent(f.get("batchPercent"))
	r.Soak = p.duration(f.get("soak"), 0)
	r.Waves = p.waves(f.get("waves"), r.Soak)
	for _, item := range p.filled(f.strict("windows")) {
		if window, ok := p.fields(field{"a window", item.node}, windowShape); ok {
			r.Windows = append(r.Windows, p.window(window))
		}
	}
	return r, p.mentions(f.get("after"))
}

func (p *parser) batchPercent(f field) int {
	s, ok := p.text(f)
	if !ok {
		return DefaultBatchPercent
	}
	percent, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSuffix(s, "%"), ".0"))
	if err != nil || percent < 1 || percent > 100 {
		p.fail(f.line, "batchPercent cannot be "+quote(s), "use a whole number from 1 to 100")
	}
	return percent
}

var durationForm = regexp.MustCompile(`^(?:(\d{1,3})d)?(\d.*)?$`)

func (p *parser) duration(f field, otherwise time.Duration) time.Duration {
	const day, most = 24 * time.Hour, 365
	s, ok := p.text(f)
	if !ok {
		return otherwise
	}
	if parts := durationForm.FindStringSubmatch(strings.ReplaceAll(fold(s), " ", "")); parts != nil {
		days, _ := strconv.Atoi(parts[1])
		rest, err := time.ParseDuration(cmp.Or(parts[2], "0"))
		if err == nil && rest <= time.Duration(most-days)*day {
			return time.Duration(days)*day + rest
		}
	}
	p.fail(f.line, f.name+" cannot be "+quote(s), fmt.Sprintf("give a time with its unit, such as 90s, 30m, 1h30m or 2d, up to %dd", most))
	return 0
}

var waveNameForm = regexp.MustCompile(`^\PC+$`)

func (p *parser) waves(from field, soak time.Duration) []Wave {
	var waves []Wave
	lines := map[string]int{}
	takesAll := 0 // the line of a wave that leaves nothing for later ones
	for i, item := range from.entries() {
		f, ok := p.fields(field{"a wave", item.node}, waveShape)
		if !ok {
			continue
		}
		wave := Wave{
			Name:  cmp.Or(p.matching(f.get("name"), waveNameForm, MaxNameLength, "use printable characters"), fmt.Sprintf("wave %d", i+1)),
			Match: p.selector(f.need("match", "say which scale sets it takes, or take the rest with match: {all: true}")),
			Soak:  p.duration(f.get("soak"), soak),
		}
		if first, taken := lines[fold(wave.Name)]; taken {
			p.fail(item.line, fmt.Sprintf("duplicate wave name %s, first given on line %d", quote(wave.Name), first), "rename one of them")
		}
		if takesAll > 0 {
			p.notice(item.line, fmt.Sprintf("this wave stays empty, since the one on line %d takes every scale set", takesAll), "move that one to the end")
		} else if wave.Match.takesAll() {
			takesAll = item.line
		}
		lines[fold(wave.Name)] = item.line
		waves = append(waves, wave)
	}
	return waves
}

func (p *parser) window(f fields) Window {
	var w Window
	for _, item := range p.filled(f.strict("days")) {
		w.Days = append(w.Days, p.days(item)...)
	}
	slices.Sort(w.Days)
	if w.Days = slices.Compact(w.Days); len(w.Days) == 7 {
		w.Days = nil
	}
	w.Start = p.clock(f.need("start", `add one, such as start: "02:00"`), minutesPerDay-1)
	w.End = p.clock(f.need("end", `add one, such as end: "05:00"`), minutesPerDay) % minutesPerDay

	const zoneRemedy = "give an IANA name in its exact letter case, such as Europe/Berlin or UTC"
	zone := f.need("timeZone", zoneRemedy)
	if name, ok := p.text(zone); ok {
		if w.TimeZone, w.Location = name, loadZone(name); w.Location == nil {
			p.fail(zone.line, "unknown timeZone "+quote(name), zoneRemedy)
		}
	}
	return w
}

// days reads a day, or a range of them, which may wrap round the week.
func (p *parser) days(f field) []time.Weekday {
	s, ok := p.text(f)
	if !ok {
		return nil
	}
	from, to, isRange := strings.Cut(s, "-")
	if !isRange {
		to = from
	}
	first, last := weekday(from), weekday(to)
	if first < 0 || last < 0 {
		p.fail(f.line, quote(s)+" is not a day", "write days as in [sat, sunday] or mon-fri")
		return nil
	}
	days := []time.Weekday{first}
	for day := first; day != last; {
		day = (day + 1) % 7
		days = append(days, day)
	}
	return days
}

// weekday takes three or more of a day's first letters, and gives -1 for anything else.
func weekday(word string) time.Weekday {
	word = fold(strings.TrimSpace(word))
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(word) >= 3 && strings.HasPrefix(fold(day.String()), word) {
			return day
		}
	}
	return -1
}

var clockForm = regexp.MustCompile(`^(\d\d?):([0-5]\d)(:00)?$`)

// clock reads a time of day as minutes after midnight.
func (p *parser) clock(f field, latest int) int {
	s, ok := p.text(f)
	if !ok {
		return 0
	}
	if parts := clockForm.FindStringSubmatch(s); parts != nil {
		hour, _ := strconv.Atoi(parts[1])
		minute, _ := strconv.Atoi(parts[2])
		if hour*60+minute <= latest {
			return hour*60 + minute
		}
	}
	p.fail(f.line, f.name+" cannot be "+quote(s), `give a time on the 24-hour clock, such as "02:00" or "22:30"`)
	return 0
}

// follower is a declaration whose rollout may wait for others of its kind.
type follower struct {
	name, file string
	after      []mention
	rollout    *Rollout
}

// linkAfter checks rollout.after among the declarations of one kind, and spells each entry as its declaration does.
func (p *parser) linkAfter(kind string, all []follower) {
	index, names := map[string]int{}, make([]string, len(all))
	for i, one := range slices.Backward(all) { // of two namesakes, the first counts
		index[fold(one.name)], names[i] = i, one.name
	}
	waits := make([][]edge, len(all))
	for i, one := range all {
		p.file = one.file
		for _, m := range one.after {
			if to, ok := index[fold(m.name)]; ok {
				waits[i] = append(waits[i], edge{to, p.at(m.line)})
				one.rollout.After = append(one.rollout.After, names[to])
			} else if !p.partial {
				p.fail(m.line, "after names "+quote(m.name)+", which is no declared "+kind, p.suggest(m.name, names, "declare it in the same source, or remove it"))
			}
		}
		slices.Sort(one.rollout.After)
		one.rollout.After = slices.Compact(one.rollout.After)
	}
	p.refuseCycles("after", names, waits)
}
