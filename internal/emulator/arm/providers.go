package arm

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// unregistered holds the lower-case ids of the providers that a subscription lacks.
type unregistered []string

var providerPath = regexp.MustCompile(`(?i)^/subscriptions/[^/]+/providers/[^/]+$`)

// providerRoute serves the one path that names a provider and no type.
func (r *request) providerRoute() route {
	if r.method != http.MethodGet || !providerPath.MatchString(r.path) {
		return r.managementGroupRoute()
	}
	return route{Get, "Microsoft.Resources/subscriptions/providers/read", nothing, (*Cloud).getProvider}
}

func providerID(subscription, namespace string) string {
	return strings.ToLower("/subscriptions/" + subscription + "/providers/" + namespace)
}

// Unregister takes a resource provider from a subscription, which starts with all of them.
func (c *Cloud) Unregister(subscription, namespace string) (restore func()) {
	id := providerID(subscription, namespace)
	var ids *unregistered
	c.locked(func() { ids = stateOf[unregistered](c); *ids = append(*ids, id) })
	return func() {
		c.locked(func() { *ids = slices.DeleteFunc(*ids, func(other string) bool { return other == id }) })
	}
}

func (c *Cloud) checkRegistered(subscription, namespace string) *Error {
	if slices.Contains(*stateOf[unregistered](c), providerID(subscription, namespace)) {
		return refusal(http.StatusConflict, "MissingSubscriptionRegistration",
			"The subscription '%s' is not registered to use namespace '%s'.",
			subscription, namespace)
	}
	return nil
}

func (c *Cloud) getProvider(r *request) (response, *Error) {
	state := "Registered"
	if c.checkRegistered(r.subscription, r.last()) != nil {
		state = "NotRegistered"
	}
	return ok(object{"id": r.path, "namespace": r.last(), "registrationState": state})
}
