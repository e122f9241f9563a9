package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/secret"
	"holdfast/internal/spec"
)

const setPrefix = "ExtensionSet/"

// flat is one declaration as a value for each path.
type flat struct {
	title, digest string
	leaves        map[string]leaf
	// bulky is set for a kind that has too many defaults to list when it is added.
	bulky bool
}

// leaf is a value, and what may be shown of it.
type leaf struct{ value, shown json.RawMessage }

// flattenAll returns the declarations by lower-case KIND/NAME.
func flattenAll(declarations *spec.Declarations) map[string]*flat {
	all := map[string]*flat{}
	if declarations == nil {
		return all
	}
	add := func(f *flat, parts ...json.RawMessage) {
		f.leaves = map[string]leaf{}
		for _, part := range parts {
			f.walk(place{}, part)
		}
		delete(f.leaves, "name")
		all[strings.ToLower(f.title)] = f
	}
	for _, set := range declarations.DeclaredSets() {
		// A set's JSON form leaves out what is no part of a revision.
		rest := struct {
			spec.Ownership
			Priority int `json:"priority,omitempty"`
		}{set.Ownership, set.Priority}
		add(&flat{title: setPrefix + set.Name, digest: set.Digest}, jsonvalue.Encode(set), jsonvalue.Encode(rest))
	}
	for _, target := range declarations.Targets {
		h := target.Head()
		add(&flat{title: h.ID().String(), digest: h.Digest, bulky: true}, jsonvalue.Encode(target),
			jsonvalue.Encode(h.Ownership))
	}
	for _, receiver := range declarations.Receivers {
		add(&flat{title: "Receiver/" + receiver.Name}, encodeReceiver(receiver))
	}
	for _, writer := range declarations.Writers {
		add(&flat{title: "Writer/" + writer.Name}, encodeWriter(writer))
	}
	return all
}

func encodeReceiver(receiver *spec.Receiver) json.RawMessage {
	type route struct {
		Owners []string            `json:"owners,omitempty"`
		Tags   map[string][]string `json:"tags,omitempty"`
	}
	var match []route
	for _, r := range receiver.Match {
		match = append(match, route(r))
	}
	return jsonvalue.Encode(struct {
		spec.Ownership
		Type       spec.ReceiverType `json:"type"`
		URL        spec.SecretRef    `json:"secretUrl"`
		SigningKey spec.SecretRef    `json:"signingSecretUrl,omitzero"`
		Match      []route           `json:"match,omitempty"`
		Topics     []spec.Topic      `json:"topics,omitempty"`
	}{
		Ownership:  receiver.Ownership,
		Type:       receiver.Type,
		URL:        receiver.URL,
		SigningKey: receiver.SigningKey,
		Match:      match,
		Topics:     slices.Sorted(slices.Values(receiver.Topics)),
	})
}

func encodeWriter(writer *spec.Writer) json.RawMessage {
	return jsonvalue.Encode(struct {
		spec.Ownership
		IDs []string `json:"ids"`
	}{writer.Ownership, slices.Sorted(slices.Values(writer.IDs))})
}

// place is where a value lies in a declaration.
type place struct {
	path, key string
	// own is set within the user's own JSON, which is taken as it is, and protected within protected settings.
	own, protected bool
}

func (p place) child(key string) place {
	child := p
	child.key = key
	child.path = strings.TrimPrefix(p.path+"."+key, ".")
	if key == "" || strings.ContainsAny(key, ".[]\" ") {
		child.path = p.path + "[" + strconv.Quote(key) + "]"
	}
	return child
}

func (p place) inRollout() bool { return strings.HasPrefix(p.path, "rollout.") }

func (f *flat) walk(at place, value json.RawMessage) {
	if !at.own {
		if readable, known := asWritten(at, value); known {
			f.put(at, jsonvalue.Encode(readable))
			return
		}
		if f.walkNamed(at, value) {
			return
		}
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) != nil || len(members) == 0 {
		f.put(at, value)
		return
	}
	for key, member := range members {
		child := at.child(key)
		switch {
		case at.own:
		case key == "secretNames": // which follow from the protected settings
			continue
		case key == "rollsBack":
			child, member = at.child("onFailure"), jsonvalue.Encode("rollback")
		case key == "protectedSettingsAre":
			child = at.child("protectedSettings")
		case key == "protectedSettings":
			child.own = true
			child.protected = true
		case slices.Contains([]string{"settings", "config", "verbatim", "tags"}, key):
			child.own = true
		}
		f.walk(child, member)
	}
}

// walkNamed takes a list whose items have names of their own by those, so that a new item moves no other.
func (f *flat) walkNamed(at place, value json.RawMessage) (isNamed bool) {
	var items []map[string]json.RawMessage
	if json.Unmarshal(value, &items) != nil || len(items) == 0 {
		return false
	}
	names := make([]string, len(items))
	for i, item := range items {
		if json.Unmarshal(item["name"], &names[i]) != nil || slices.Contains(names[:i], names[i]) {
			names[i] = strconv.Itoa(i + 1)
		} else if len(item) > 1 {
			delete(item, "name")
		}
	}
	for i, item := range items {
		f.walk(at.child(names[i]), jsonvalue.Encode(item))
	}
	if at.key == "waves" {
		f.put(at, jsonvalue.Encode(names))
	}
	return true
}

// asWritten gives the values that are stored in another form than people write them.
func asWritten(at place, value json.RawMessage) (text string, known bool) {
	var ref spec.SecretRef
	if json.Unmarshal(value, &ref) == nil && ref.Host != "" && ref.Name != "" {
		return ref.String(), true
	}
	if !at.inRollout() {
		return "", false
	}
	var number int64
	var share spec.Share
	var days []time.Weekday
	switch {
	case at.key == "soak" && json.Unmarshal(value, &number) == nil:
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(number).String()), true
	case (at.key == "start" || at.key == "end") && json.Unmarshal(value, &number) == nil:
		return fmt.Sprintf("%02d:%02d", number/60, number%60), true
	case (at.key == "maxConcurrent" || at.key == "maxFailures") && json.Unmarshal(value, &share) == nil:
		return share.String(), true
	case at.key == "days" && json.Unmarshal(value, &days) == nil:
		return strings.Trim(fmt.Sprint(days), "[]"), true
	}
	return "", false
}

// put shows of protected settings only what is wholly a reference to a secret: an old version
// may hold the secret itself.
func (f *flat) put(at place, value json.RawMessage) {
	if at.path == "" {
		return
	}
	shown := jsonvalue.MapStrings(value, func(key, text string) string {
		isURL := at.key == "secretUrl" || at.key == "signingSecretUrl"
		isReference := strings.HasPrefix(at.path, "secrets.") || isURL && !at.own
		if !isReference && spec.LooksSecret(cmp.Or(key, at.key), text) {
			return secret.Redacted
		}
		return text
	})
	if at.protected {
		var text string
		isText := json.Unmarshal(value, &text) == nil
		if !isText || spec.ReplaceSecrets(text, func(string) string { return "" }) != "" {
			shown = jsonvalue.Encode(secret.Redacted)
		}
	}
	f.leaves[at.path] = leaf{value: value, shown: shown}
}
