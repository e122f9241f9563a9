package cluster

import (
	"context"
	"net/http"
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/spec"
	"holdfast/reconcile/cloudconfig/kube"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/kind"
)

// apiRead is what the cluster's API server has said.
type apiRead struct {
	kube.Server
	nodes []kube.Node
	// failure says why it could not be read. It is safe to show.
	failure string
	// permission is the action that the kubeconfig's vault has denied, if it has.
	permission string
	// optional is set if that was only because a CloudConfig's kubeconfig does not reach nodes.
	optional bool
}

// readAPI asks the API server, if there is a kubeconfig and a machine that could be a node.
// A failure is kept for the plan, since Azure's resources are kept without it.
func (o *observed) readAPI(ctx context.Context, req kind.Request) *apiRead {
	kubeconfig, borrowed := o.cluster.Kubeconfig()
	isNode := func(r *template.Resource) bool {
		return isCompute(r) && r.Pool.Join && o.seen.resources[key(r.ID)] != nil
	}
	if kubeconfig == nil || !slices.ContainsFunc(o.desired.resources, isNode) {
		return nil
	}
	read := &apiRead{}
	if err := read.fill(ctx, req, kubeconfig); err != nil {
		read.failure = req.CleanText(ctx, err.Error())
		read.permission = azure.AsError(err).Permission
		status := kube.StatusOf(err)
		read.optional = borrowed && (status == http.StatusForbidden || status == http.StatusNotFound)
	}
	return read
}

func (a *apiRead) fill(ctx context.Context, req kind.Request, kubeconfig *spec.CloudConfigKubeconfig) error {
	client, err := connect(ctx, req, kubeconfig)
	if err != nil {
		return err
	}
	defer client.Close()
	a.Server, err = client.Server(ctx)
	if err != nil {
		return err
	}
	a.nodes, err = client.Nodes(ctx)
	return err
}

func connect(ctx context.Context, req kind.Request, kubeconfig *spec.CloudConfigKubeconfig) (*kube.Client, error) {
	if kubeconfig.SecretURL == nil {
		return kube.FromFile(kubeconfig.File, kubeconfig.Context)
	}
	read, err := req.Secrets.Read(ctx, *kubeconfig.SecretURL)
	if err != nil {
		return nil, err
	}
	return kube.FromText(read.Value, kubeconfig.Context)
}
