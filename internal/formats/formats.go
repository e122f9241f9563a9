// Package formats keeps samples of what users have stored with each format, for
// tests that every later release opens them whole. Add samples; never edit one.
package formats

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"testing"

	"holdfast/internal/jsonvalue"
)

//go:embed testdata
var samples embed.FS

// WantWhole fails a test if a sample, opened and written again, has lost or changed anything. Fields may be added.
func WantWhole(t *testing.T, name string, sample, written json.RawMessage) {
	t.Helper()
	for _, d := range jsonvalue.Diff(name, sample, written) {
		if added := d.Have == nil; added || d.Path == name+".serial" {
			continue
		}
		was, is := items(d.Have), items(d.Want)
		if len(was) == 0 || len(was) != len(is) {
			t.Errorf("%s was %s, and is written as %s", d.Path, d.Have, d.Want)
			continue
		}
		for i := range was {
			WantWhole(t, fmt.Sprintf("%s[%d]", d.Path, i), was[i], is[i])
		}
	}
}

// items returns those of a list of objects, and nothing for any other value.
func items(value json.RawMessage) (list []json.RawMessage) {
	var objects []map[string]json.RawMessage
	if json.Unmarshal(value, &objects) != nil {
		return nil
	}
	for _, object := range objects {
		list = append(list, jsonvalue.Encode(object))
	}
	return list
}

// WantStatesWhole checks a kind's own memory in each sample record of a declaration of that kind.
func WantStatesWhole[M any](t *testing.T, kind string) {
	t.Helper()
	names, _ := fs.Glob(samples, "testdata/*/state/targets/declared/*.json") // the pattern is valid
	found := 0
	for _, name := range names {
		var record struct {
			Target string
			Own    json.RawMessage
		}
		var memory M
		data, err := samples.ReadFile(name)
		if err == nil {
			err = json.Unmarshal(data, &record)
		}
		if err == nil && (path.Dir(record.Target) != kind || record.Own == nil) {
			continue
		}
		if err := cmp.Or(err, json.Unmarshal(record.Own, &memory)); err != nil {
			t.Fatal(err)
		}
		found++
		WantWhole(t, record.Target, record.Own, jsonvalue.Encode(memory))
	}
	if found == 0 {
		t.Errorf("there is no sample of a %s", kind)
	}
}
