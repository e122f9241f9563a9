package cloudconfig

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/reconcile/cloudconfig/kube"
)

// outageLimit is how long an API server that has been reached before may be away before that is a failure.
const outageLimit = 2 * time.Minute

// liveSecret is the Secret's entry, read as azure.json.
type liveSecret struct {
	kube.Entry
	have     members
	readable bool
}

func (p *planner) secretName() string {
	return "the Secret " + p.config.Kubernetes.Namespace + "/" + p.config.Kubernetes.Secret
}

// planSecret says how the Kubernetes Secret stands. It takes a new revision
// before the nodes do, but they do not wait for a cluster that cannot be reached.
func (p *planner) planSecret() {
	p.state.trackSecret(p.config.Kubernetes)
	state := p.state.Secret
	read := p.kubernetes
	if read == nil {
		return
	}
	if read.connectErr != nil || read.entryErr != nil {
		state.UnreachedSince = cmp.Or(state.UnreachedSince, p.now)
		p.reportUnreached()
		return
	}
	state.UnreachedSince = time.Time{}
	if read.controllersRead {
		state.Warnings = read.warnings
	}
	p.out.Notices = append(p.out.Notices, state.Warnings...)

	live := liveSecret{Entry: read.entry}
	live.have, live.readable = readMembers([]byte(live.Value.Reveal()))
	if len(live.have) > 0 {
		state.Shared = len(differing(p.current.into(live.have), p.current.members())) > 0
	}
	state.Revision = p.identify(live)
	if state.Revision != p.current.ID {
		p.out.Changes = append(p.out.Changes, p.secretChange(live))
		want := p.chooseForSecret(live)
		if want != nil {
			p.proposeSecret(live, want)
			return
		}
	}

	isCurrent := state.Revision == p.current.ID
	if isCurrent && state.Restart != nil && p.isInSecret(state.Restart.Revision, live) {
		// It needed no write of its own, and the readers have yet to see the last.
		state.Restart.Revision = p.current.ID
	}
	if state.owesRestart() {
		p.planRestarts()
	}
	if isCurrent && !state.owesRestart() {
		state.LastApplied = p.current.ID
		state.Restart = nil
	}
}

func placeOfSecret(declared *spec.CloudConfigSecret) string {
	where := *declared
	where.Restart = nil
	return jsonvalue.Digest(where)[:8]
}

// trackSecret starts afresh when the Secret is declared in another place.
func (s *kindState) trackSecret(declared *spec.CloudConfigSecret) {
	name := ""
	if declared != nil {
		name = declared.Key + " in the Secret " + declared.Namespace + "/" + declared.Secret
	}
	s.leaveSecretUnless(name)
	if declared == nil {
		s.Secret = nil
		return
	}
	place := placeOfSecret(declared)
	if s.Secret == nil || s.Secret.Place != place {
		s.Secret = &secretState{Place: place}
	}
	s.Secret.Name = name
}

// owesRestart reports whether some readers have yet to see what the Secret holds.
func (s *secretState) owesRestart() bool { return s.Restart != nil && s.Restart.Revision == s.Revision }

func (p *planner) reportUnreached() {
	if err := p.kubernetes.connectErr; err != nil {
		p.failAndRecheck(drift.Condition{
			Code:       KubeconfigUnusable,
			Message:    azure.OneLine(err.Error()),
			Permission: azure.AsError(err).Permission, // of the vault that has it
		})
		return
	}
	state := p.state.Secret
	err := p.kubernetes.entryErr
	message := "cannot read " + p.secretName() + ": " + azure.OneLine(err.Error())
	mayPass := classify(err) == azure.Unavailable && state.LastApplied != ""
	if mayPass && !p.input.Preview && p.now.Sub(state.UnreachedSince) < outageLimit {
		p.await(KubernetesCallFailed, state.UnreachedSince, "%s", message)
		p.unverified = true
		return
	}
	p.failAndRecheck(drift.Condition{Code: KubernetesCallFailed, Message: message})
}

// failAndRecheck reports a failure in Kubernetes, whose end no event announces.
func (p *planner) failAndRecheck(why drift.Condition) {
	why.Status = drift.Failed
	why.RetryAt = p.now.Add(recheckAfter)
	p.conditions.Add(why)
}

// identify returns the revision that the Secret holds, or "".
func (p *planner) identify(live liveSecret) string {
	if !live.readable {
		return ""
	}
	for _, id := range []string{p.current.ID, p.state.Secret.Revision, p.state.Secret.LastApplied} {
		if p.isInSecret(id, live) {
			return id
		}
	}
	return ""
}

func (p *planner) isInSecret(id string, live liveSecret) bool {
	r := p.loadRevision(id)
	return r != nil && r.isIn(live.have)
}

func (p *planner) secretChange(live liveSecret) drift.Change {
	change := drift.Change{Action: drift.Update, Name: p.secretName(), Fingerprint: p.current.ID}
	switch {
	case live.Value.IsZero():
		change.Action = drift.Add
		change.Fields = between(nil, p.current)
	case live.readable:
		change.Fields = p.liveFields(live.have, p.state.Revisions[p.state.Secret.Revision])
	default:
		change.Fields = []drift.Field{newField("("+live.Key+")", "not a readable azure.json", "as declared")}
	}
	return change
}

// secretPause is closed while the cluster's group is to be left alone.
func (p *planner) secretPause() gate {
	if len(p.config.Scopes) == 0 {
		return gate{}
	}
	scope := p.config.Scopes[0]
	pause := p.input.Paused(fleet.ID{Subscription: scope.Subscription, Group: scope.Group})
	if pause == nil {
		return gate{}
	}
	return closedBy(drift.Condition{
		Status:  drift.Held,
		Code:    drift.Paused,
		Message: pause.Message,
		Subject: pause.Subject,
	})
}

// secretHold says why a write would fail, or lose or break what is not declared, or returns nil.
func (p *planner) secretHold(live liveSecret) *drift.Condition {
	hold := func(code drift.Code, key, message string) *drift.Condition {
		return &drift.Condition{Status: drift.Held, Code: code, Message: message, Hold: key}
	}
	state := p.state.Secret
	name := p.secretName()
	declared, undeclared := p.current.clash(live.have)
	switch {
	case live.Immutable:
		return hold(KubeSecretImmutable, "", name+" is immutable; delete it, and Holdfast makes it again")
	case declared != "":
		return hold(KubeSecretClash, "", fmt.Sprintf(
			"the controller would not start with %s and the %s that %s has; declare %[2]s, or take %[1]s out",
			declared, undeclared, name))
	case !live.readable && (state.LastApplied == "" || state.Shared) && !p.input.Forced(malformedSecretKey):
		return hold(KubeSecretMalformed, malformedSecretKey, name+
			" is not a readable azure.json, so its other settings cannot be kept; fix it, or --force replaces it")
	case live.readable && len(live.have) == 0 && state.Shared && !p.input.Forced(lostSecretKey):
		return hold(KubeSecretLost, lostSecretKey, name+
			" is gone or empty, and had settings that are not declared; restore it, or --force writes it without them")
	}
	return nil
}

// chooseForSecret picks the revision that may be written now, or reports why there is none and returns nil.
func (p *planner) chooseForSecret(live liveSecret) *revision {
	if hold := p.secretHold(live); hold != nil {
		p.conditions.Add(*hold)
		return nil
	}
	if p.awaitsCertificate(live) {
		p.out.Notice("%s is written once the nodes have the certificate that it names", p.secretName())
		return nil
	}
	state := p.state.Secret
	want := p.current
	if next := p.secretGate(); next.closed && state.LastApplied != want.ID {
		p.waitAt(next)
		if state.Revision != "" {
			return nil
		}
		// While it waits, a Secret that has been lost or edited is given what it last held.
		want = p.loadRevision(state.LastApplied)
		if want == nil {
			return nil
		}
	}
	next := p.secretPause()
	if !next.closed && !live.Value.IsZero() {
		next = p.enterWindow()
	}
	if next.closed {
		p.waitAt(next)
		return nil
	}
	return want
}

// awaitsCertificate reports whether the Secret's readers would be sent to a file that their nodes do not have yet.
func (p *planner) awaitsCertificate(live liveSecret) bool {
	path := p.current.CertificatePath
	if path == "" || len(live.have) == 0 || same(live.have["aadClientCertPath"], jsonvalue.Encode(path)) {
		return false
	}
	return slices.ContainsFunc(p.pools, func(pool *pool) bool {
		return pool.Failed != nil || p.isPending(pool) && !p.verifies(pool)
	})
}

func (p *planner) proposeSecret(live liveSecret, want *revision) {
	if p.state.Secret.LastApplied != want.ID {
		p.unverified = true
	}
	write := func(ctx context.Context, client *kube.Client) error {
		return client.SetEntry(ctx, live.Entry, want.into(live.have).file())
	}
	step := p.kubeStep("write "+p.secretName(), want.ID+live.Version, write)
	step.Fixes = []string{p.secretName()}
	p.propose(step, inSecret, func(after *kindState) {
		after.Secret.Restart = &restart{Token: p.token(), Revision: want.ID, Left: p.readers()}
	})
}
