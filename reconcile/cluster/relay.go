package cluster

import (
	"context"
	"time"

	"holdfast/internal/azure"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/secrets"
)

// relay makes a step's calls, and passes over those that Azure refuses. If it
// takes any other, they are tried again at the next pass; if not, they are set aside.
type relay struct {
	writer
	// left are the calls that are still to be made.
	left     []preparedJob
	accepted bool
	// stop is when too little of the lease is left to start another call.
	stop time.Time
	// refusals are by what was to be done, and leftOut by POOL/KEY.
	refusals map[string]refusal
	leftOut  map[string]refusal
}

type preparedJob struct {
	job
	call kind.Call
}

// prepareAll builds the call of each job.
func (r *relay) prepareAll(ctx context.Context, jobs []job) error {
	r.left = nil
	r.refusals = map[string]refusal{}
	r.leftOut = map[string]refusal{}
	for _, j := range jobs {
		call, err := r.prepare(ctx, j)
		if err != nil {
			return err
		}
		r.left = append(r.left, preparedJob{j, call})
	}
	return nil
}

// next makes calls until one is accepted.
func (r *relay) next(ctx context.Context) (receipt azure.Receipt, err error) {
	if deadline, limited := ctx.Deadline(); limited && r.stop.IsZero() {
		r.stop = deadline.Add(-time.Until(deadline) / 3)
	}
	for len(r.left) > 0 && !r.outOfTime() {
		next := r.left[0]
		r.left = r.left[1:]
		receipt, err = next.call(ctx)
		if err == nil {
			r.accepted = true
			return receipt, nil
		}
		fault := azure.AsError(err)
		if fault.Kind == azure.Throttled || fault.Kind == azure.Unavailable {
			return receipt, err
		}
		if kind.Lasts(fault) {
			r.note(ctx, next.job, fault)
		}
	}
	if r.accepted {
		return azure.Receipt{}, nil
	}
	return receipt, err
}

func (r *relay) outOfTime() bool { return r.accepted && !r.stop.IsZero() && !time.Now().Before(r.stop) }

// note sets a refused job aside or, if the refusal is of some extensions in a creation, only those.
func (r *relay) note(ctx context.Context, j job, fault *azure.Error) {
	noted := j.refusal
	var known secrets.Known
	if j.change.Desired != nil {
		known.Extensions = append(known.Extensions, j.change.Desired) // it may be an earlier content
	}
	noted.Reason = explainRefusal(j, fault, func(text string) string { return r.secrets.Clean(ctx, known, text) })
	noted.Permission = fault.Permission
	extensions := refusedExtensions(j, fault)
	for _, name := range extensions {
		r.leftOut[name] = noted
	}
	if len(extensions) == 0 {
		r.refusals[j.what] = noted
	}
}
