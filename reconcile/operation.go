package reconcile

import (
	"context"
	"fmt"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/pace"
)

// poll asks after the open intent's operations. It sets Ended once none of them runs.
func (e *Evaluation) poll(ctx context.Context) error {
	intent := e.Record.Intent
	abandoned := e.Now.Sub(intent.At) >= pace.AbandonAfter
	var worst azure.Operation
	if !intent.Accepted {
		worst.Progress = azure.Unknown
	}
	for _, link := range intent.Operations {
		operation, err := e.engine.Options.Compute.Poll(ctx, link)
		if err != nil && !abandoned {
			return err
		}
		if err != nil {
			operation.Progress = azure.Unknown
		}
		if operation.Progress > worst.Progress {
			worst = operation
		}
		if worst.Progress == azure.Running {
			break
		}
	}
	if worst.Progress == azure.Running && !abandoned {
		e.Conditions.Add(e.inProgress(worst.RetryAfter))
		return e.watch(ctx)
	}
	if worst.Progress == azure.Running {
		worst.Progress = azure.Unknown
	}
	e.Ended = &kind.Ended{
		What:        intent.What,
		Fingerprint: intent.Fingerprint,
		Keys:        intent.Keys(),
		At:          intent.At,
		Operation:   worst,
	}
	return nil
}

func (e *Evaluation) watch(ctx context.Context) error {
	watcher, watches := e.kind.(kind.Watcher)
	if !watches {
		return nil
	}
	conditions, err := watcher.Watch(ctx, e.Request)
	e.Conditions.Add(conditions...)
	return err
}

// inProgress is the condition of an open intent whose operation runs. Azure may have said when to ask again.
func (e *Evaluation) inProgress(retryAfter time.Duration) drift.Condition {
	intent := e.Record.Intent
	condition := inProgress(intent.What)
	condition.RetryAt = pace.Later(e.NextPass(intent.At), e.Now.Add(retryAfter))

	limit, what := pace.OverdueAfter, "has not finished it"
	if intent.Deletes {
		limit, what = pace.StuckAfter, "still has it Deleting"
	}
	if e.Now.Sub(intent.At) >= limit {
		condition.Status = drift.Held
		condition.Code = drift.OperationStuck
		condition.Message = fmt.Sprintf("stuck since %s: %s; Azure %s, and Holdfast goes on once that ends",
			phrase.Time(intent.At), intent.What, what)
	}
	return condition
}

func inProgress(what string) drift.Condition {
	return drift.Condition{Status: drift.Pending, Code: drift.InProgress, Message: "in progress: " + what}
}
