package jsonvalue_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/big"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"holdfast/internal/jsonvalue"
)

// TestMain seeds the properties. Flags on the command line still override these.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestSettingsAreEqualWhenTheyMeanTheSame(t *testing.T) {
	for _, row := range []struct {
		a, b  string
		equal bool
	}{
		{``, `{}`, true}, {`null`, ` { } `, true}, {`""`, `"{}"`, true},
		{`" {\"a\": [1.0, {\"b\": -0}]}"`, `{"a":[1,{"b":0}]}`, true},
		{`{"a":"\u00e9\/"}`, `{"a":"é/"}`, true},
		{`{"a":1e999999999}`, `{"a":10E+999999998}`, true},
		{`{"a":null}`, `{}`, false}, {`{"a":1}`, `{"a":"1"}`, false}, {`{"a":{}}`, `{"a":[]}`, false},
		{`{"a":"{}"}`, `{"a":{}}`, false}, {`"not JSON"`, `{}`, false}, {`{broken`, `{}`, false},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false},
		{`{"a":1e99999999999999999999}`, `{"a":1e99999999999999999998}`, false},
	} {
		if jsonvalue.Equal([]byte(row.a), []byte(row.b)) != row.equal || jsonvalue.Equal([]byte(row.b), []byte(row.a)) != row.equal {
			t.Errorf("%s and %s: want equal to be %t", row.a, row.b, row.equal)
		}
	}
}

func TestNumbersAreEqualWhenExactArithmeticSaysSo(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[19][01]{0,22})(\.[01]{1,22})?([eE][+-]?[0-9]{1,2})?`)
	exact := func(text string) *big.Rat {
		value, _ := new(big.Rat).SetString(text)
		return value
	}
	outcomes := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		a := number.Draw(t, "a")
		shift := rapid.IntRange(-30, 30).Draw(t, "shift")
		respelled := new(big.Rat).Mul(exact(a), exact(fmt.Sprint("1e", shift))).FloatString(160)
		b := rapid.SampledFrom([]string{
			number.Draw(t, "other"), fmt.Sprint(respelled, "e", -shift), fmt.Sprint(respelled, "1e", -shift), fmt.Sprint(respelled, "e", 1-shift),
		}).Draw(t, "b")
		want := exact(a).Cmp(exact(b)) == 0
		outcomes[want]++
		x, y := json.RawMessage(`{"n":[`+a+`]}`), json.RawMessage(`{"n":[`+b+`]}`)
		if jsonvalue.Equal(x, y) != want || (jsonvalue.Digest(x) == jsonvalue.Digest(y)) != want {
			t.Fatalf("%s and %s: want equal to be %t", a, b, want)
		}
	})
	if len(outcomes) != 2 {
		t.Errorf("the cases were one-sided: %v", outcomes)
	}
}

func TestADifferenceHasItsPathAndEveryDigit(t *testing.T) {
	var got []string
	for _, d := range jsonvalue.Diff("s", []byte(`{"a":{"b":1.10},"c.d":null,"same":1}`), []byte(`{"a":{"b":12345678901234567890},"e":["<"],"same":1.0}`)) {
		got = append(got, fmt.Sprintf("%s|%s|%s|%s", d.Path, d.Key, d.Have, d.Want))
	}
	if want := []string{`s.a.b|b|1.10|12345678901234567890`, `s["c.d"]|c.d|null|`, `s.e|e||["<"]`}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestMapStringsChangesOnlyStringValues(t *testing.T) {
	got := jsonvalue.MapStrings([]byte(`{"a":["x",1.50,{"b":"y"}],"c":null}`), func(key, value string) string {
		return key + `"` + strings.ToUpper(value)
	})
	if string(got) != `{"a":["a\"X",1.50,{"b":"b\"Y"}],"c":null}` {
		t.Errorf("got %s", got)
	}
}

// Digests are stored on scale sets and in records, so this value must not
// change. It starts the SHA-256 of {"a":[15e-1,1e2,0],"b":"<é>"}.
func TestTheDigestNeverChanges(t *testing.T) {
	if got := jsonvalue.Digest(json.RawMessage(`{"b": "\u003c\u00e9>", "a": [1.50, 100, -0.0]}`)); got != "10ef723658747675a39d10e77e172ef7" {
		t.Errorf("got %s", got)
	}
}

func TestAListOfStringsHasTheDigestOfItsJSON(t *testing.T) {
	anyBytes := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	rapid.Check(t, func(t *rapid.T) {
		list := rapid.SliceOf(rapid.OneOf(rapid.String(), anyBytes)).Draw(t, "list")
		if got, want := jsonvalue.Digest(list), jsonvalue.Digest(jsonvalue.Encode(list)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

// Records and replies were read by encoding/json, and must go on meaning the same.
func TestUnmarshalReadsAsEncodingJSONDoes(t *testing.T) {
	type inner struct{ ID string }
	type body struct {
		Name     string
		Count    int
		Raw      json.RawMessage
		Inner    *inner
		Tags     map[string]string
		Packed   []byte
		Snake    string `json:"a_b"`
		Modified time.Time
	}
	for _, text := range []string{
		`{"name": "a", "COUNT": 1, "inner": {"id": "x"}, "unknown": [1]}`,
		`{"name": "first", "Name": "second", "tags": {"a": "1"}, "tags": {"b": "2"}}`,
		`{"raw": {"n": 12345678901234567890.10 }, "packed": "AQI=", "ab": "no", "a-b": "no"}`,
		`{"name": null, "raw": null, "inner": null, "modified": "2026-01-02T03:04:05.6Z"}`,
		"{\"name\": \"Zo\xeb \\ud800\"}",
		`{"count": "one", "name": "read on"}`,
		`{"name": "cut", "count":`,
		`{"name": "a"} {}`,
		`null`,
		``,
	} {
		var got, want body
		gotErr, wantErr := jsonvalue.Unmarshal([]byte(text), &got), json.Unmarshal([]byte(text), &want)
		if !reflect.DeepEqual(got, want) || (gotErr == nil) != (wantErr == nil) {
			t.Errorf("%s: got %+v, %v; want %+v, %v", text, got, gotErr, want, wantErr)
		}
	}
}
