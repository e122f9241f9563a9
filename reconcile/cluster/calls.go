package cluster

import (
	"context"
	"encoding/json"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/kind"
)

func (w writer) prepare(ctx context.Context, j job) (kind.Call, error) {
	if j.create != nil {
		return w.deploy(ctx, j)
	}
	machines := kind.MachineWriter{Compute: w.Compute, Secrets: w.secrets, Location: w.cluster.Location}
	return machines.Call(ctx, w.cluster.Group().Member(j.machine), j.change)
}

type deployment struct {
	Properties struct {
		Mode       string              `json:"mode"`
		Template   json.RawMessage     `json:"template"`
		Parameters map[string]argument `json:"parameters,omitempty"`
	} `json:"properties"`
}

type argument struct {
	Value map[string]any `json:"value"`
}

// deploy passes the secrets as one secure parameter, which Azure keeps out of the deployment's history.
func (w writer) deploy(ctx context.Context, j job) (kind.Call, error) {
	document, secrets, err := template.Template(j.create)
	if err != nil {
		return nil, err
	}
	var body deployment
	body.Properties.Mode = "Incremental"
	body.Properties.Template = document
	values := map[string]any{}
	for _, secret := range secrets {
		values[secret.Key], err = w.reveal(ctx, secret)
		if err != nil {
			return nil, err
		}
	}
	if len(values) > 0 {
		body.Properties.Parameters = map[string]argument{template.SecretsParameter: {values}}
	}
	request, err := azure.JSON(body)
	if err != nil {
		return nil, err
	}
	if err := w.confirmMissing(ctx, j.create); err != nil {
		return nil, err
	}
	ref := deploymentRef(w.cluster, j.part.deployment(w.cluster))
	return func(ctx context.Context) (azure.Receipt, error) { return w.Resources.Put(ctx, ref, request) }, nil
}

func (w writer) reveal(ctx context.Context, secret template.Secret) (any, error) {
	if secret.Ref != nil {
		read, err := w.secrets.Read(ctx, *secret.Ref)
		return read.Value.Reveal(), err
	}
	payload, err := w.secrets.Payload(ctx, fleet.Extension{}, secret.Desired)
	return json.RawMessage(payload.Protected.Reveal()), err
}

// confirmMissing reads each resource itself. A deployment overwrites what
// exists, and has no way to ask only to create, so a list that lags is not enough.
func (w writer) confirmMissing(ctx context.Context, resources []*template.Resource) error {
	var reads []func(context.Context) error
	for _, r := range resources {
		if !tracked(r) {
			continue
		}
		reads = append(reads, func(ctx context.Context) error {
			err := w.Resources.Get(ctx, azure.Ref{ID: r.ID, APIVersion: r.APIVersion}, &liveResource{})
			if err != nil {
				return unlessGone(err)
			}
			message := label(r) + " exists, although Azure's list did not show it"
			return &azure.Error{Kind: azure.Conflict, Message: message}
		})
	}
	return together(ctx, reads)
}
