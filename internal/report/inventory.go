package report

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/report/inventory"
)

// InventoryStyle says how much the text of an inventory shows.
type InventoryStyle struct {
	// Whole lists every target under each version, and not only the first few.
	Whole bool
	// Declared is set if declarations were given.
	Declared bool
}

const targetsShown = 5

// place is where an extension is.
type place struct {
	target *inventory.Target
	*inventory.Installed
}

// Inventory prints each extension with its versions, and under each of those its targets and machines.
func (p *Printer) Inventory(all *inventory.Inventory, style InventoryStyle) {
	name := namer(all.Targets, func(t inventory.Target) fleet.ID { return t.ID })
	places := map[string][]place{}
	var bare []fleet.ID
	machines := 0
	for i := range all.Targets {
		target := &all.Targets[i]
		for j := range target.Extensions {
			key := strings.ToLower(target.Extensions[j].ExtensionType().String())
			places[key] = append(places[key], place{target, &target.Extensions[j]})
		}
		if len(target.Extensions) == 0 {
			bare = append(bare, target.ID)
		}
		if target.Machines != nil {
			machines += *target.Machines
		}
	}

	cut := false
	for _, extension := range all.Extensions {
		heading := fmt.Sprintf("%s: %s at %s",
			extension.Type, phrase.Count(extension.Targets, "target"),
			phrase.Count(extension.DistinctVersions(), "version"))
		p.Line("%s  %s", p.paint(bold, Plain(heading)), p.paint(dim, Plain("("+extension.ExtensionType().String()+")")))
		where := places[strings.ToLower(extension.ExtensionType().String())]
		for _, version := range extension.Versions {
			p.Line("  %s: %s", Plain(versionWords(version.Version)), spread(version.Count))
			lines := placeLines(where, name, style, func(at place) bool {
				return at.Status != evidence.Absent && at.Version == version.Version
			})
			cut = p.places(lines, style) || cut
		}
		if lines := placeLines(where, name, style, func(at place) bool {
			return at.Status == evidence.Absent
		}); len(lines) > 0 {
			p.Line("  %s", p.paint(yellow, "in the model, and not on these machines:"))
			cut = p.places(lines, style) || cut
		}
		p.Line("")
	}
	if len(bare) > 0 {
		shown := namesShown
		if style.Whole {
			shown = len(bare)
		}
		p.Line("%s with none: %s", phrase.Count(len(bare), "target"), Plain(listOf(shown, bare, name)))
	}
	p.Line("%s on %s.",
		phrase.Count(len(all.Extensions), "extension"),
		spread(inventory.Count{Targets: len(all.Targets), Machines: machines}))
	if cut {
		p.Line("--machines lists every target and machine.")
	}
}

func versionWords(version inventory.Version) string {
	if version.Reported {
		return version.Number
	}
	return cmp.Or(version.Number, "no version") + ", as configured"
}

func spread(count inventory.Count) string {
	if count.Machines == 0 {
		return phrase.Count(count.Targets, "target")
	}
	return phrase.Count(count.Targets, "target") + ", " + phrase.Count(count.Machines, "machine")
}

// placeLines puts first the machines on which the extension has failed.
func placeLines(where []place, name func(fleet.ID) string, style InventoryStyle, fits func(place) bool) []string {
	var failed, others []string
	for _, at := range where {
		if !fits(at) {
			continue
		}
		var remarks []string
		if len(at.Instances) > 0 && !at.target.ID.IsMachine() {
			runs := 5
			if style.Whole {
				runs = len(at.Instances)
			}
			remarks = append(remarks, phrase.Count(len(at.Instances), "instance")+": "+Instances(at.Instances, runs))
		}
		if at.Status != evidence.Succeeded && at.Status != evidence.Absent {
			remarks = append(remarks, strings.ReplaceAll(string(at.Status), "-", " "))
		}
		if style.Declared && len(at.Sets) == 0 {
			remarks = append(remarks, "not declared")
		}
		line := name(at.target.ID) + "  " + strings.Join(remarks, "; ")
		if at.Status == evidence.Failed {
			failed = append(failed, line)
		} else {
			others = append(others, line)
		}
	}
	return append(failed, others...)
}

func (p *Printer) places(lines []string, style InventoryStyle) (cut bool) {
	for i, line := range lines {
		if i == targetsShown && !style.Whole {
			p.Line("      and %d more", len(lines)-i)
			return true
		}
		p.Line("      %s", Plain(line))
	}
	return false
}

// InventoryCSV writes a row for each extension on each machine, and one for each target that has
// none or could not be read.
func InventoryCSV(w io.Writer, all *inventory.Inventory) error {
	out := newSheet(w, "targetType", "instance", "extension", "publisher", "type", "version", "reported", "status",
		"extensionSets", "reason")
	for _, target := range all.Targets {
		if len(target.Extensions) == 0 {
			out.row(target.ID, string(target.Type), "", "", "", "", "", "", "none")
		}
		for _, has := range target.Extensions {
			instances := has.Instances
			if len(instances) == 0 {
				instances = []string{""}
			}
			for _, instance := range instances {
				out.row(target.ID, string(target.Type), instance, has.Name, has.Publisher, has.Type, has.Number,
					strconv.FormatBool(has.Reported), string(has.Status), strings.Join(has.Sets, ", "))
			}
		}
	}
	for _, unreadable := range all.Unreadable {
		out.row(unreadable.Scope, "", "", "", "", "", "", "", "unreadable", "", unreadable.Reason)
	}
	for _, denied := range all.Denied {
		out.row(denied.Scope, "", "", "", "", "", "", "", "denied", "", denied.Reason)
	}
	return out.close()
}
