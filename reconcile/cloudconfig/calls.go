package cloudconfig

import (
	"context"
	"net/http"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/reconcile/cloudconfig/kube"
	"holdfast/reconcile/kind"
)

// commandStep sends a run command to each node.
func (p *planner) commandStep(pool *pool, what string, nodes []*node, command func(*node) azure.RunCommand) kind.Step {
	return kind.Step{
		What:        what,
		Fingerprint: jsonvalue.Digest([]string{what, p.token()}),
		Touches:     []fleet.ID{pool.set.ID},
		Prepare: func(context.Context) ([]kind.Call, error) {
			var calls []kind.Call
			for _, n := range nodes {
				calls = append(calls, putRunCommand(p.compute, n.Node, command(n)))
			}
			return calls, nil
		},
	}
}

// putRunCommand hands no operation to the loop, which would wait for it before any other step: one
// node with a dead agent must not keep every other from its file. The answers are read instead.
func putRunCommand(compute *azure.Compute, node *azure.Node, command azure.RunCommand) kind.Call {
	return func(ctx context.Context) (azure.Receipt, error) {
		receipt, err := compute.PutRunCommand(ctx, node, command)
		if failedAs(err, azure.Gone) {
			err = nil // it has just been scaled in
		}
		return azure.Receipt{Correlation: receipt.Correlation}, err
	}
}

// setAside notes a lasting refusal on the nodes that it concerns, so that a lock on one pool does not stop the others.
func (p *planner) setAside(
	batch []*node, note func(n *nodeState, reason, permission string),
) func(context.Context, kind.Refusal) *kind.Response {
	return func(ctx context.Context, refusal kind.Refusal) *kind.Response {
		if !needsPerson(refusal.Err) && refusal.Err.Code != "OperationNotAllowed" {
			return nil
		}
		refused := batch[:1]
		if refusal.Err.Permission != "" {
			refused = batch
		}
		reason := p.input.Secrets.Clean(ctx, p.out.Secrets, refusal.Err.Error())
		return refusal.SetAside(p.stateWith(func(after *kindState) {
			for _, n := range refused {
				note(after.node(n.id), reason, refusal.Err.Permission)
			}
		}))
	}
}

// kubeStep makes one write to the API server.
func (p *planner) kubeStep(what, mark string, write func(context.Context, *kube.Client) error) kind.Step {
	client := p.kubernetes.client
	call := func(ctx context.Context) (azure.Receipt, error) {
		defer client.Close()
		if err := write(ctx, client); err != nil {
			return azure.Receipt{}, &azure.Error{Kind: classify(err), Message: err.Error()}
		}
		return azure.Receipt{}, nil
	}
	return kind.Step{
		What:        what,
		Fingerprint: jsonvalue.Digest([]string{what, mark}),
		Prepare:     func(context.Context) ([]kind.Call, error) { return []kind.Call{call}, nil },
		// The loop's own wait after a refusal grows to an hour, which new nodes would have to sit out.
		Refused: func(_ context.Context, refusal kind.Refusal) *kind.Response {
			if !needsPerson(refusal.Err) {
				return nil
			}
			condition := drift.Condition{
				Status:  drift.Failed,
				Code:    KubernetesCallFailed,
				Message: "cannot " + what + ": " + azure.OneLine(refusal.Err.Message),
				RetryAt: p.now.Add(outageLimit),
			}
			return &kind.Response{Conditions: drift.Conditions{condition}, BackOff: true}
		},
	}
}

// classify gives an API server's error the class that the loop knows.
func classify(err error) azure.Kind {
	switch status := kube.StatusOf(err); {
	case status == http.StatusConflict:
		return azure.Conflict
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return azure.Denied
	case status >= 300 && status < 500 && status != http.StatusTooManyRequests:
		return azure.Invalid
	}
	return azure.Unavailable
}
