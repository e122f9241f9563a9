package arm

import (
	"net/http"
	"slices"
	"strings"
)

func (c *Cloud) getSet(r *request) (response, *Error) {
	return response{http.StatusOK, http.Header{"Etag": {r.set.etagText()}}, c.appendSet(nil, r.set, r.set.id)}, nil
}

// setsIn returns the scale sets in the path's scope.
func (c *Cloud) setsIn(r *request) ([]*scaleSet, *Error) {
	if r.group != "" && c.resource(r.scope()) == nil {
		return nil, groupNotFound(r.group)
	}
	return c.scopes[strings.ToLower(r.scope())], nil
}

func (c *Cloud) listSets(r *request) (response, *Error) {
	sets, err := c.setsIn(r)
	if err != nil {
		return response{}, err
	}
	return page(r, c.opts.PageSize, sets, func(s *scaleSet) int { return s.serial },
		func(b []byte, s *scaleSet) []byte {
			if r.group == "" && c.opts.Switches.ListUpperCasesGroups {
				return c.appendSet(b, s, ScaleSetID(s.subscription, strings.ToUpper(s.group), s.name))
			}
			return c.appendSet(b, s, s.id)
		})
}

// appendSet renders a scale set only after it has changed, which keeps lists of a large fleet fast.
func (c *Cloud) appendSet(b []byte, s *scaleSet, id string) []byte {
	if s.rendered == nil {
		s.rendered = c.renderSet(s, nil)
	}
	return appendWithID(b, id, s.rendered)
}

func appendWithID(b []byte, id string, rendered []byte) []byte {
	b = append(append(b, `{"id":`...), encode(id)...)
	return append(append(b, ','), rendered[1:]...)
}

// renderSet returns a scale set's body without its id. It shows the protected
// settings of the extensions in echo.
func (c *Cloud) renderSet(s *scaleSet, echo []extensionBody) []byte {
	doc := s.model.document()
	merge(doc, object{"name": s.name, "type": setType, "etag": s.etagText(), "properties": object{
		"provisioningState": s.state(), "uniqueId": s.uniqueID, "timeCreated": stamp(s.created),
	}})
	c.renderIdentity(doc, s.uniqueID)
	profile := dig(doc, "properties", "virtualMachineProfile")
	hideSecrets(profile)
	shown := s.model.extensions
	if c.opts.Switches.DeletingShownInline {
		shown = slices.Concat(shown, s.leaving)
	}
	if profile != nil && len(shown) > 0 {
		inline := make([]extensionBody, len(shown))
		for i, e := range shown {
			inline[i] = extensionBody{Name: e.name, Properties: e.public(c.opts.Switches)}
			if n := slices.IndexFunc(echo, func(sent extensionBody) bool { return e.named(sent.Name) }); n >= 0 {
				inline[i].Properties.Protected = echo[n].Properties.Protected
			}
		}
		merge(profile, nest(inline, "extensionProfile", "extensions"))
	}
	return encode(doc)
}

func hideSecrets(profile object) {
	delete(profile, "userData")
	delete(dig(profile, "osProfile"), "adminPassword")
	delete(dig(profile, "osProfile"), "customData")
}

type statusCount struct {
	Code  string `json:"code"`
	Count int    `json:"count"`
}

type summary struct {
	Name     string        `json:"name,omitempty"`
	Statuses []statusCount `json:"statusesSummary,omitempty"`
}

func summarize(name string, instances []*instance, stateOf func(*instance) string) summary {
	s := summary{Name: name}
	for _, i := range instances {
		code := provisioningCode(stateOf(i))
		n := slices.IndexFunc(s.Statuses, func(c statusCount) bool { return c.Code == code })
		if n < 0 {
			n, s.Statuses = len(s.Statuses), append(s.Statuses, statusCount{Code: code})
		}
		s.Statuses[n].Count++
	}
	return s
}

func (c *Cloud) getSetView(r *request) (response, *Error) {
	s := r.set
	view := object{
		"virtualMachine": summarize("", s.instances, (*instance).state),
		"statuses":       []status{provisioningStatus(s.state(), c.now)},
	}
	var summaries []summary
	for _, e := range s.model.extensions {
		summaries = append(summaries, summarize(e.name, s.instances, func(i *instance) string {
			if x := i.find(e.name); x != nil {
				return x.state
			}
			return Creating
		}))
	}
	if summaries != nil {
		view["extensions"] = summaries
	}
	return ok(view)
}
