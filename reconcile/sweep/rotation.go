package sweep

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/message"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile"
)

// pollsForVarying is how many poll intervals of events share a sweep, where each target has its own secret.
// Those are rotated by the hundred.
const pollsForVarying = 6

// startRotation queues what a secret's new version calls for: a sweep if an ExtensionSet
// uses it, which counts who needs it, and otherwise a check of each declaration that does.
// It calls neither Resource Manager nor the vault.
func (e *Engine) startRotation(ctx context.Context, log *zap.Logger, m message.Message) error {
	declarations, err := e.Options.Declarations(ctx, false)
	if err != nil {
		return err
	}
	isRotated := func(ref spec.SecretRef) bool { return follows(ref, m.Event) }
	used := slices.DeleteFunc(secretsOfSets(declarations), func(ref spec.SecretRef) bool { return !isRotated(ref) })

	slot := e.Options.Poll
	if slices.ContainsFunc(used, spec.SecretRef.Varies) {
		slot *= pollsForVarying
	}
	due := e.afterSlot(m.Event.At, slot)
	var envelopes []azure.Envelope
	queue := func(key string, next message.Message) {
		next.Correlation = m.Correlation
		id := fmt.Sprintf("rotation-%s-%d", key, due.UnixMilli()) // the queue keeps one message of an id
		envelopes = append(envelopes, reconcile.Envelope(id, due, next))
	}
	if len(used) > 0 {
		queue("sweep", message.Message{Type: message.Sweep})
	}
	for _, declared := range declarations.Targets {
		if head := declared.Head(); slices.ContainsFunc(head.Secrets, isRotated) {
			queue(state.MemberKey(head.ID()), message.Message{Type: message.Check, Target: head.ID()})
		}
	}
	if len(envelopes) == 0 {
		log.Debug("not ours")
		return nil
	}
	log.Debug("new secret version",
		zap.Stringer("secret", spec.SecretRef{Host: m.Event.VaultHost, Name: m.Event.SecretName}))
	return e.Queue(ctx, envelopes...)
}

// afterSlot returns the time that all events of one slot share. It lies after the event, even by a slow clock.
func (e *Engine) afterSlot(event time.Time, slot time.Duration) time.Time {
	now := e.Now()
	if lead := event.Sub(now); lead > 0 && lead <= e.Options.Lease/2 {
		now = event
	}
	return now.Truncate(slot).Add(slot + e.Options.Poll/2)
}

func secretsOfSets(declarations *spec.Declarations) (refs []spec.SecretRef) {
	for _, set := range declarations.ExtensionSets {
		for _, extension := range set.Extensions {
			for _, name := range extension.SecretNames {
				refs = append(refs, set.Secrets[name])
			}
			if extension.FromKeyVault != nil {
				refs = append(refs, extension.FromKeyVault.Secret)
			}
		}
	}
	return refs
}

var targetReference = regexp.MustCompile(`\$\{target:\w+\}`)

// follows reports whether a URL stands, for some target, for the latest version of an event's secret.
func follows(ref spec.SecretRef, event *message.Event) bool {
	fits := func(declared, text string) bool {
		return spec.Glob(targetReference.ReplaceAllString(declared, "*"), text)
	}
	const usualPort = ":443"
	sameVault := fits(strings.TrimSuffix(ref.Host, usualPort), strings.TrimSuffix(event.VaultHost, usualPort))
	return ref.Version == "" && sameVault && fits(ref.Name, event.SecretName)
}
