package exporter

import (
	"encoding/json"
	"fmt"

	"holdfast/internal/convert/origin"
	"holdfast/internal/document"
	"holdfast/internal/document/tree"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

const noteComment = "Optional, and holds no secret: with it, holdfast import gives back the declaration."

func ownName(e *extension) string { return e.Name }

// note returns the set's origin note, or "" if it needs none.
func (s *set) note(exportedName func(*extension) string) string {
	note := origin.Note{Secrets: map[string]string{}, Protected: map[string]json.RawMessage{}}
	whole := s.scaleSet == nil && len(s.extensions) == len(s.Extensions)
	if whole {
		note.Set = s.ownFields().JSON()
	}
	for _, e := range s.extensions {
		name := exportedName(e)
		if !e.protected.IsEmpty() {
			note.Protected[name] = e.ProtectedSettings
		}
		if whole {
			note.Extensions = append(note.Extensions, origin.Extension{As: name, Fields: filled(e.ownFields(name))})
		}
	}
	for _, name := range s.secretNames() {
		note.Secrets[name] = s.Secrets[name].String()
	}
	if !whole && len(note.Protected) == 0 {
		return ""
	}
	return note.String()
}

func filled(object *tree.Node) json.RawMessage {
	if len(object.Members) == 0 {
		return nil
	}
	return object.JSON()
}

// when returns a value as a declaration spells it, or nil if it is not wanted.
func when(wanted bool, value any) *tree.Node {
	if !wanted {
		return nil
	}
	values, _ := document.ReadJSON("", jsonvalue.Encode(value), 1) // it is part of a declaration that has loaded
	return append(values, nil)[0]
}

// ownFields are those of the set that no tool has a place for. An import is
// always in audit mode, and cannot count on the sets that rollout.after names.
func (s *set) ownFields() *tree.Node {
	r := s.Rollout
	waves, windows := tree.NewList(), tree.NewList()
	for _, wave := range r.Waves {
		waves.Items = append(waves.Items,
			tree.NewObject().Add("name", tree.String(wave.Name)).Add("match", when(true, wave.Match)).
				Add("percent", when(wave.Percent > 0, wave.Percent)).
				Add("approval", when(wave.Approval, true)).
				Add("soak", when(wave.Soak != r.Soak, wave.Soak.String())))
	}
	clock := func(minutes int) *tree.Node { return tree.String(fmt.Sprintf("%02d:%02d", minutes/60, minutes%60)) }
	for _, window := range r.Windows {
		var days []string
		for _, day := range window.Days {
			days = append(days, day.String())
		}
		windows.Items = append(windows.Items, tree.NewObject().Add("days", when(days != nil, days)).
			Add("start", clock(window.Start)).Add("end", clock(window.End)).Add("timeZone",
			tree.String(window.TimeZone)))
	}
	rollout := tree.NewObject().Add("instances", when(r.Instances != "", r.Instances)).
		Add("batchPercent", when(r.BatchPercent != spec.DefaultBatchPercent, r.BatchPercent)).Add("soak",
		when(r.Soak != 0, r.Soak.String())).
		Add("maxConcurrent", when(r.MaxConcurrent.N > 0, r.MaxConcurrent.String())).
		Add("maxFailures", when(r.MaxFailures.N > 0, r.MaxFailures.String())).
		Add("onFailure", when(r.RollsBack, "rollback")).
		Add("waves", when(r.Waves != nil, json.RawMessage(waves.JSON()))).Add("windows",
		when(r.Windows != nil, json.RawMessage(windows.JSON())))
	return tree.NewObject().Add("name", tree.String(s.Name)).Add("match", when(true, s.Match)).Add("exclude",
		when(len(s.Exclude) > 0, s.Exclude)).
		Add("undeclared", when(s.Undeclared != spec.Keep, s.Undeclared)).Add("keep", when(len(s.Keep) > 0, s.Keep)).
		Add("write", when(s.Write != spec.Separate, s.Write)).Add("allowAKSManaged", when(s.AllowAKSManaged, true)).
		Add("rollout", when(len(rollout.Members) > 0, filled(rollout)))
}

// ownFields are those of the extension that a tool has no place for, or cannot tell from ones left out.
func (e *extension) ownFields(exportedName string) *tree.Node {
	off := func(flag *bool) *tree.Node { return when(flag != nil && !*flag, false) }
	return tree.NewObject().Add("name", when(e.Name != exportedName, e.Name)).
		Add("autoUpgradeMinorVersion", when(e.AutoUpgradeMinorVersion != nil, e.AutoUpgradeMinorVersion)).
		Add("enableAutomaticUpgrade", off(e.EnableAutomaticUpgrade)).Add("suppressFailures", off(e.SuppressFailures)).
		Add("forceUpdateTag", when(e.ForceUpdateTag != nil && *e.ForceUpdateTag == "", "")).
		Add("provisionAfter", when(e.ProvisionAfter != nil && len(e.ProvisionAfter) == 0, e.ProvisionAfter)).
		Add("protectedSettings", when(e.Unstated == spec.ProtectedNone, e.Unstated)).
		Add("aliases", when(len(e.Aliases) > 0, e.Aliases)).Add("requires", when(e.Requires != nil, e.Requires)).
		Add("prerequisites", when(e.Prerequisites != nil, e.Prerequisites)).
		Add("requiredAtCreation",
			when(e.RequiredAtCreation != spec.RequiredAtCreation(e.ExtensionType()), e.RequiredAtCreation))
}
