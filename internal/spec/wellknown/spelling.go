package wellknown

import (
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// misspelling says how a publisher and type that are not well known miss a pair that is.
// The cause is "" if they do not.
func misspelling(e *spec.Extension) (cause, remedy string) {
	h := e.ExtensionType()
	if p, _ := find(h); p != nil || h.Publisher == "" {
		return "", ""
	}
	for _, p := range products {
		if p.crossed(h) {
			return e.Name + " has the publisher of one extension and the type of another",
				fmt.Sprintf("use %s on Linux, or %s on Windows", p.linux, p.windows)
		}
	}
	meant := likelyMeant(h)
	if meant == "" {
		return "", ""
	}
	return fmt.Sprintf("%s is declared as %s, which Holdfast does not know", e.Name, h), fmt.Sprintf("did you mean %q?",
		meant)
}

// likelyMeant returns a well-known publisher/type, or else just a publisher, or "".
func likelyMeant(h fleet.ExtensionType) string {
	var publishers, types []string
	for _, known := range knownTypes() {
		publishers = append(publishers, known.Publisher)
	}
	corrected := spec.NearMiss(h.Publisher, publishers)
	publisher := h.Publisher
	if corrected != "" {
		publisher = corrected
	}
	for _, known := range knownTypes() {
		sameType := strings.EqualFold(known.Type, h.Type)
		if strings.EqualFold(known.Publisher, publisher) {
			if sameType {
				return known.String()
			}
			types = append(types, known.Type)
		}
	}
	if meant := spec.NearMiss(h.Type, types); meant != "" {
		return extensionType(publisher, meant).String()
	}
	if corrected != "" {
		return corrected
	}
	return underAnotherPublisher(h)
}

// underAnotherPublisher finds a well-known type that is declared under the wrong one of Microsoft's publishers.
// Microsoft also publishes a type under its own publisher with a suffix, for previews and managed services.
func underAnotherPublisher(h fleet.ExtensionType) string {
	publisher := strings.ToLower(h.Publisher)
	if !strings.HasPrefix(publisher, "microsoft.") {
		return ""
	}
	namesakes := slices.DeleteFunc(knownTypes(), func(known fleet.ExtensionType) bool {
		return !strings.EqualFold(known.Type, h.Type)
	})
	extended := func(known fleet.ExtensionType) bool {
		return strings.HasPrefix(publisher, strings.ToLower(known.Publisher)+".")
	}
	if len(namesakes) == 0 || slices.ContainsFunc(namesakes, extended) {
		return ""
	}
	return namesakes[0].String()
}

func knownTypes() (all []fleet.ExtensionType) {
	for _, p := range products {
		all = append(all, p.linux, p.windows)
	}
	return slices.DeleteFunc(all, func(h fleet.ExtensionType) bool { return h.Publisher == "" })
}
