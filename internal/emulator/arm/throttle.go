package arm

import (
	"net/http"
	"time"
)

const (
	bucketSize   = 12
	bucketRefill = 15 * time.Second // four a minute
	writePolicy  = "UpdateVMScaleSetResource"
)

// bucket is one resource's allowance of writes, shared by all callers. Its zero value is full.
type bucket struct{ fullAt time.Time }

func (b *bucket) debt(now time.Time) time.Duration { return max(b.fullAt.Sub(now), 0) }

func (b *bucket) left(now time.Time) int { return b.leftAt(rate{bucketSize, bucketRefill}, now) }

func (b *bucket) take(now time.Time) time.Duration {
	return b.takeAt(rate{bucketSize, bucketRefill}, now)
}

func (b *bucket) leftAt(r rate, now time.Time) int {
	return r.size - int((b.debt(now)+r.refill-1)/r.refill)
}

// takeAt takes a token, or says how long it will be until there is one.
func (b *bucket) takeAt(r rate, now time.Time) (wait time.Duration) {
	if b.leftAt(r, now) < 1 {
		return b.debt(now) - time.Duration(r.size-1)*r.refill
	}
	b.fullAt = now.Add(b.debt(now) + r.refill)
	return 0
}

func (c *Cloud) charge(r *request, b *bucket) *Error {
	if c.opts.NoThrottle {
		return nil
	}
	wait := b.take(c.now)
	r.tokensLeft = new(b.left(c.now))
	return c.throttled(writePolicy, bucketSize, wait)
}

// throttled is Compute's refusal, or nil if there is no wait.
func (c *Cloud) throttled(policy string, size int, wait time.Duration) *Error {
	if wait == 0 {
		return nil
	}
	return &Error{
		Status: http.StatusTooManyRequests, RetryAfter: wait, Code: "OperationNotAllowed",
		Message: "The server rejected the request because too many requests have been received for this subscription.",
		Details: []*Error{{Code: "TooManyRequests", Target: policy, Message: string(encode(object{
			"operationGroup":      policy,
			"startTime":           stamp(c.now),
			"endTime":             stamp(c.now.Add(wait)),
			"allowedRequestCount": size,
		}))}},
	}
}
