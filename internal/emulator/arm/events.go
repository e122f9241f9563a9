package arm

import (
	"strconv"
	"strings"

	"github.com/google/uuid"

	"holdfast/internal/emulator/identity"
)

// origin is what an event says about the request that caused it.
type origin struct {
	claims                        identity.Claims
	action, subject, subscription string
	method, url                   string
	correlationID, clientID       string
	parent                        string // the scale set, when the subject is its extension
	creates                       bool
}

// outbox holds events until the lock has been released.
type outbox struct {
	queued   [][]byte
	inFlight int
	lose     int
	repeat   int
}

func (o *outbox) take() [][]byte {
	bodies := o.queued
	o.queued = nil
	o.inFlight += len(bodies)
	return bodies
}

func (c *Cloud) deliver(bodies [][]byte) {
	if len(bodies) == 0 {
		return
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.events.inFlight -= len(bodies)
	}()
	for _, body := range bodies {
		c.opts.OnEvent(body)
	}
}

// LoseEvents drops the events of the next n operations to end, or with Always
// of all. Zero ends the loss.
func (c *Cloud) LoseEvents(n int) { c.locked(func() { c.events.lose = n }) }

// RepeatEvents delivers every later event that many extra times, with the same id.
func (c *Cloud) RepeatEvents(extra int) { c.locked(func() { c.events.repeat = max(extra, 0) }) }

func (c *Cloud) raise(o origin, status string) {
	if c.events.lose > 0 {
		c.events.lose--
		return
	}
	if c.events.lose < 0 || c.opts.OnEvent == nil {
		return
	}
	c.queue(o, status)
	if o.parent != "" && c.opts.Switches.ChildWriteRaisesParentEvent {
		o.action, o.subject = setType+"/write", o.parent
		c.queue(o, status)
	}
}

func (c *Cloud) queue(o origin, status string) {
	// Events spell this segment both ways.
	if !c.opts.Switches.CloudEvents {
		o.subject = strings.Replace(o.subject, "/resourceGroups/", "/resourcegroups/", 1)
	}
	event := object{"id": uuid.NewString(), "subject": o.subject, "data": o.data(status)}
	topic := "/subscriptions/" + o.subscription
	at := c.now.UTC().Format("2006-01-02T15:04:05.0000000Z")
	if c.opts.Switches.CloudEvents {
		merge(event, object{"source": topic, "type": o.eventType(status), "time": at, "specversion": "1.0"})
	} else {
		merge(event, object{
			"topic":           topic,
			"eventType":       o.eventType(status),
			"eventTime":       at,
			"dataVersion":     "2",
			"metadataVersion": "1",
		})
	}
	for range 1 + c.events.repeat {
		c.events.queued = append(c.events.queued, encode(event))
	}
}

func (o origin) eventType(status string) string {
	verb := o.action[strings.LastIndex(o.action, "/")+1:]
	ending := map[string]string{Succeeded: "Success", Failed: "Failure", Canceled: "Cancel"}[status]
	return "Microsoft.Resources.Resource" + strings.ToUpper(verb[:1]) + verb[1:] + ending
}

func (o origin) data(status string) object {
	provider, _, _ := strings.Cut(o.action, "/")
	issued := strconv.FormatInt(o.claims.IssuedAt.Unix(), 10)
	data := object{
		"authorization": object{"scope": o.subject, "action": o.action, "evidence": map[string]string{
			"role":                "Contributor",
			"roleAssignmentScope": "/subscriptions/" + o.subscription,
			"roleAssignmentId":    strings.ReplaceAll(o.claims.AppID, "-", ""),
			"roleDefinitionId":    "b24988ac618042a0ab8820f7382dd24c",
			"principalId":         strings.ReplaceAll(o.claims.ObjectID, "-", ""),
			"principalType":       "ServicePrincipal",
		}},
		"claims": map[string]string{
			"aud": o.claims.Audience, "iss": identity.Authority, "ver": "1.0",
			"iat": issued, "nbf": issued, "exp": strconv.FormatInt(o.claims.Expires.Unix(), 10),
			"appid": o.claims.AppID, "appidacr": "2",
			"http://schemas.microsoft.com/identity/claims/objectidentifier": o.claims.ObjectID,
			"http://schemas.microsoft.com/identity/claims/tenantid":         identity.Tenant,
		},
		"correlationId": o.correlationID, "resourceProvider": provider, "resourceUri": o.subject,
		"operationName": o.action, "status": status, "subscriptionId": o.subscription, "tenantId": identity.Tenant,
	}
	if !o.creates {
		data["httpRequest"] = map[string]string{
			"clientRequestId": o.clientID, "clientIpAddress": "127.0.0.1", "method": o.method, "url": o.url,
		}
	}
	return data
}
