package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/document"
)

// Refused returns an error for what validate and publish refuse, or nil. Such declarations
// still load, with a notice for each cause, so that what is published goes on being repaired.
func (d *Declarations) Refused() error {
	if len(d.refusals) == 0 {
		return nil
	}
	return document.NewError(slices.Clone(d.refusals)...)
}

// SharedKeys returns the top-level keys, sorted, that both kinds of settings give, in any letter case.
// A key that holds an object in both is left out: extensions divide those between the two, as
// DSC does with configurationArguments and the Azure Monitor agent with proxy.
func SharedKeys(public, protected json.RawMessage) (keys []string) {
	var open, hidden map[string]json.RawMessage
	if json.Unmarshal(protected, &hidden) != nil || json.Unmarshal(public, &open) != nil {
		return nil
	}
	hiddenIsObject := map[string]bool{}
	for key, value := range hidden {
		if !isBlankJSON(value) {
			hiddenIsObject[document.Fold(key)] = strings.HasPrefix(string(value), "{")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(open)) {
		isObject, shared := hiddenIsObject[document.Fold(key)]
		divided := isObject && strings.HasPrefix(string(open[key]), "{")
		if shared && !divided && !isBlankJSON(open[key]) {
			keys = append(keys, key)
		}
	}
	return keys
}

func isBlankJSON(value json.RawMessage) bool { return string(value) == "null" || string(value) == `""` }
