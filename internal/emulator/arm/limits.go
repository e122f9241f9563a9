package arm

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// rate is a token bucket's size, and how long one token takes to come back.
type rate struct {
	size   int
	refill time.Duration
}

func perMinute(size, refill int) rate { return rate{size, time.Minute / time.Duration(refill)} }

// Resource Manager's limits, for each subscription and principal.
var subscriptionRates = map[string]rate{
	"reads": {250, time.Second / 25}, "writes": {200, time.Second / 10}, "deletes": {200, time.Second / 10},
}

// computeLimit is one of Compute's, which all callers share. A zero rate is no limit.
type computeLimit struct {
	policy                 string
	resource, subscription rate
}

// limits holds the buckets of Options.SubscriptionLimits.
type limits struct{ buckets map[string]*bucket }

func (c *Cloud) limitBucket(key ...string) *bucket {
	l := stateOf[limits](c)
	name := strings.ToLower(strings.Join(key, " "))
	if l.buckets == nil {
		l.buckets = map[string]*bucket{}
	}
	if l.buckets[name] == nil {
		l.buckets[name] = &bucket{}
	}
	return l.buckets[name]
}

func (c *Cloud) chargeSubscription(r *request) *Error {
	if !c.opts.SubscriptionLimits || r.byActor || r.onGraph() {
		return nil
	}
	class := "writes"
	switch r.method {
	case http.MethodGet:
		class = "reads"
	case http.MethodDelete:
		class = "deletes"
	}
	b := c.limitBucket(r.subscription, r.claims.ObjectID, class)
	limit := subscriptionRates[class]
	wait := b.takeAt(limit, c.now)
	r.remaining = http.Header{}
	r.remaining.Set("X-Ms-Ratelimit-Remaining-Subscription-"+class, strconv.Itoa(b.leftAt(limit, c.now)))
	if wait > 0 {
		err := refusal(http.StatusTooManyRequests, "SubscriptionRequestsThrottled",
			"Number of '%s' requests for subscription '%s' actor '%s' exceeded. Please try again later.",
			class, r.subscription, r.claims.ObjectID)
		err.RetryAfter = wait
		return err
	}
	return c.chargeCompute(r)
}

func (c *Cloud) chargeCompute(r *request) *Error {
	var limit computeLimit
	switch action := r.route.action; {
	case !strings.HasPrefix(action, "Microsoft.Compute/"):
	case r.route.kind == Poll:
		limit = computeLimit{"GetOperation", perMinute(45, 15), perMinute(15000, 5000)}
	case r.onVM() && r.route.kind == Write:
		limit = computeLimit{policy: "UpdateVM", subscription: perMinute(1500, 500)}
	case r.route.kind == List && action == vmType+"/read":
		limit = computeLimit{policy: "HighCostGet", subscription: perMinute(900, 300)}
	case r.onVM():
		limit = computeLimit{"LowCostGet", perMinute(36, 12), perMinute(24000, 8000)}
	case !strings.HasPrefix(action, setType):
	case r.route.kind == Write:
		limit = computeLimit{policy: "UpdateVMScaleSet", subscription: perMinute(1500, 500)}
	case r.route.kind == List && action == setType+"/read":
		limit = computeLimit{policy: "HighCostGetVMScaleSet", subscription: perMinute(1080, 360)}
	case action == setType+"/instanceView/read", r.route.kind == List && action == setType+"/virtualMachines/read":
		limit = computeLimit{"HighCostGetVMScaleSet", perMinute(30, 10), perMinute(1080, 360)}
	case action == setType+"/read" || action == setType+"/rollingUpgrades/read":
		limit = computeLimit{"GetVMScaleSet", perMinute(36, 12), perMinute(2400, 800)}
	}
	take := func(at rate, key, suffix string) *Error {
		if at.size == 0 {
			return nil
		}
		return c.throttled(limit.policy+suffix, at.size, c.limitBucket(limit.policy, key).takeAt(at, c.now))
	}
	key := r.path
	switch {
	case r.onVM() && r.instance != nil:
		key = r.instance.resourceID()
	case r.set != nil:
		key = r.set.id
	}
	return cmp.Or(take(limit.resource, key, "Resource"),
		take(limit.subscription, r.subscription, "SubscriptionMaximum"))
}
