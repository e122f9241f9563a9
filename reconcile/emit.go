package reconcile

import (
	"context"

	"go.uber.org/zap"

	"holdfast/internal/drift"
	"holdfast/reconcile/lists"
)

// emit logs and announces the changes of state. A pass that changed nothing is silent.
func (p *pass) emit(ctx context.Context, outcomes []drift.Outcome) {
	for _, outcome := range outcomes {
		p.logOutcome(outcome)
	}
	if announce := p.engine.Options.Announce; len(outcomes) > 0 && announce != nil {
		announce(ctx, p.log, outcomes)
	}
}

func (p *pass) logOutcome(outcome drift.Outcome) {
	level := zap.InfoLevel
	switch outcome.Status {
	case drift.Failed:
		level = zap.ErrorLevel
	case drift.Held, drift.Contested:
		level = zap.WarnLevel
	}
	fields := []zap.Field{
		zap.String("status", string(outcome.Status)),
		zap.String("reason", outcome.Reason),
		zap.Strings("changes", outcome.Changes),
	}
	var codes []string
	for _, condition := range outcome.Conditions {
		codes = lists.AddOnce(codes, string(condition.Code))
	}
	if len(codes) > 0 {
		fields = append(fields, zap.Strings("codes", codes))
	}
	if writer := outcome.OtherWriter; writer != nil {
		fields = append(fields, zap.String("rival", writer.ObjectID), zap.String("rivalApp", writer.AppID))
		fields = append(fields, zap.String("rivalName", writer.Name()))
	}
	if outcome.Status == drift.Corrected {
		fields = append(fields, zap.Float64("seconds", outcome.Seconds))
	}
	p.log.Log(level, "outcome", fields...)
}
