// Package exporter writes ExtensionSets for the tools that also write scale
// sets, so that they keep an extension instead of removing it.
package exporter

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// Style is one way of telling a tool about extensions.
type Style string

// The styles.
const (
	Inline        Style = "inline"
	Orchestrated  Style = "orchestrated"
	Resources     Style = "resources"
	IgnoreChanges Style = "ignore-changes"
)

// Options say what to write.
type Options struct {
	Format string
	// Style is empty for the format's default.
	Style Style
	// Extensions, if any, are the only ones to write.
	Extensions []string
	Now        time.Time
}

// Result is an export, and what its user should know.
type Result struct {
	Text    []byte
	Notices []string
}

// dialect is one style of one format.
type dialect struct {
	format string
	style  Style
	// noun names it in a refusal, and otherwise is what might serve instead.
	noun, otherwise string
	// check refuses what is particular to the tool.
	check func(*job, *extension)
	write func(*job, *set) error
}

// dialects lists each format's default style first.
var dialects = []dialect{
	{"capz", Inline, "CAPZ", "", (*job).checkCAPZ, (*job).capz},
	{"terraform", Inline, "Terraform's extension block", ignoreInstead, (*job).checkTerraform, (*job).terraformBlocks},
	{
		"terraform", Orchestrated, "Terraform's orchestrated scale set", ignoreInstead, (*job).checkTerraform,
		(*job).terraformBlocks,
	},
	{
		"terraform", Resources, "Terraform's extension resource", ignoreInstead, (*job).checkTerraform,
		(*job).terraformResources,
	},
	{"terraform", IgnoreChanges, "", "", nil, nil},
	{"bicep", Resources, "Bicep", "", (*job).checkBicep, (*job).bicepResources},
	{"bicep", Inline, "Bicep", "", (*job).checkBicep, (*job).bicepInline},
}

const ignoreInstead = ", or have Terraform leave extensions to Holdfast with --style ignore-changes"

// Formats are the names of the formats.
func Formats() (names []string) {
	for _, t := range dialects {
		names = append(names, t.format)
	}
	return slices.Compact(names)
}

// Styles are the names of a format's styles, or of all formats' if it is empty.
func Styles(format string) (names []string) {
	for _, t := range dialects {
		if (format == "" || strings.EqualFold(t.format, format)) && !slices.Contains(names, string(t.style)) {
			names = append(names, string(t.style))
		}
	}
	return names
}

func findDialect(o Options) (dialect, error) {
	for _, t := range dialects {
		if strings.EqualFold(t.format, o.Format) &&
			(o.Style == "" || strings.EqualFold(string(t.style), string(o.Style))) {
			return t, nil
		}
	}
	styles := Styles(o.Format)
	if o.Format == "" || styles == nil {
		return dialect{}, fmt.Errorf("--to cannot be %.40q; use one of %s", o.Format, strings.Join(Formats(), ", "))
	}
	return dialect{}, fmt.Errorf("--style cannot be %.40q for %s; use one of %s",
		o.Style, o.Format, strings.Join(styles, ", "))
}

// job is one export.
type job struct {
	dialect
	options Options
	// unmet are the names in the options that no extension has had so far.
	unmet             []string
	out               strings.Builder
	notices, refusals []string
	identifiers       map[string]bool
	// template is set where the text is for clusterctl to expand.
	template bool
	// needsTarget is set once something is refused that an export for one scale set works out.
	needsTarget bool
}

// Export writes the sets one after another, or nothing if the tool cannot express all of them.
func Export(declared []*spec.ExtensionSet, o Options) (*Result, error) {
	j, err := newJob(o)
	if err != nil {
		return nil, err
	}
	var sets []*set
	for _, d := range declared {
		s := &set{ExtensionSet: d, title: "ExtensionSet/" + d.Name}
		for _, e := range d.Extensions {
			if !j.chooses(e.Name) {
				continue
			}
			if err := s.add(e, d); err != nil {
				return nil, err
			}
		}
		if len(s.extensions) > 0 {
			sets = append(sets, s)
		}
	}
	if err := j.checkChoice(); err != nil {
		return nil, err
	}
	if len(sets) == 0 {
		return nil, errors.New("there is nothing to export: no ExtensionSet there declares an extension")
	}
	return j.run(sets)
}

func newJob(o Options) (*job, error) {
	d, err := findDialect(o)
	return &job{dialect: d, options: o, unmet: slices.Clone(o.Extensions), identifiers: map[string]bool{}}, err
}

// chooses reports whether the options take an extension that has these names, and notes that they were met.
func (j *job) chooses(names ...string) bool {
	named := func(name string) bool { return fleet.HasName(names, name) }
	j.unmet = slices.DeleteFunc(j.unmet, named)
	return len(j.options.Extensions) == 0 || slices.ContainsFunc(j.options.Extensions, named)
}

func (j *job) checkChoice() error {
	if len(j.unmet) > 0 {
		return fmt.Errorf("--extension names %.200q, which is not declared there", j.unmet[0])
	}
	return nil
}

func (j *job) run(sets []*set) (*Result, error) {
	if j.style == IgnoreChanges {
		return ignoreChanges(), nil
	}
	for _, s := range sets {
		j.checkSet(s)
	}
	if len(j.refusals) > 0 {
		remedy := "name what can go with --extension NAME" + j.otherwise
		if j.needsTarget {
			remedy = "write what holds on one scale set with --target TARGET, or " + remedy
		}
		return nil, fmt.Errorf("%s\nnothing was written; %s", strings.Join(j.refusals, "\n"), remedy)
	}
	for _, s := range sets {
		if err := j.write(j, s); err != nil {
			return nil, err
		}
		j.advise(s)
	}
	return &Result{Text: []byte(j.out.String()), Notices: j.notices}, nil
}

func (j *job) line(format string, args ...any) { fmt.Fprintf(&j.out, format+"\n", args...) }

// gap parts what comes next from anything before it.
func (j *job) gap() {
	if j.out.Len() > 0 {
		j.line("")
	}
}

// enclose indents lines between an opening and a closing line.
func enclose(open, lines, closing string) string {
	if lines == "" {
		return open + closing
	}
	var out strings.Builder
	for line := range strings.Lines(lines) {
		if line != "\n" {
			out.WriteString("  ")
		}
		out.WriteString(line)
	}
	return open + "\n" + out.String() + closing
}

func (j *job) notice(s *set, format string, args ...any) {
	j.notices = append(j.notices, s.title+": "+fmt.Sprintf(format, args...))
}

var notInIdentifier = regexp.MustCompile(`\W`)

// identifier joins names into one that every tool takes, and that this export has not used.
func (j *job) identifier(names ...string) string {
	base := notInIdentifier.ReplaceAllString(strings.Join(names, "_"), "_")
	if base[0] <= '9' {
		base = "set_" + base
	}
	id := base
	for n := 2; j.identifiers[strings.ToLower(id)]; n++ {
		id = fmt.Sprintf("%s_%d", base, n)
	}
	j.identifiers[strings.ToLower(id)] = true
	return id
}
