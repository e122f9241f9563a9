package cloudconfig

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/azure"
	"holdfast/internal/spec"
	"holdfast/reconcile/kind"
)

const readsAtOnce = 8

// observer makes the reads of one pass.
type observer struct {
	*observation
	request *kind.Request
	// scratch is a copy of the state, which tells what to read and is then dropped.
	scratch *kindState
}

// Observe implements kind.Kind.
func (r *reconciler) Observe(ctx context.Context, request kind.Request) (kind.Observation, error) {
	targets := request.Declarations.Targets
	config := spec.Find[*spec.CloudConfig](targets, request.Target.ID.Name)
	o := &observer{request: &request, observation: &observation{
		declarations:  request.Declarations,
		config:        config,
		cluster:       spec.Find[*spec.Cluster](targets, config.Cluster),
		subscriptions: request.Subscriptions,
		compute:       r.compute,
	}}
	if !delivers(config) {
		return o.observation, nil
	}
	if err := o.startState(ctx); err != nil {
		return nil, err
	}
	if err := o.readCurrent(ctx); err != nil {
		return nil, err
	}
	o.scratch.setCurrent(o.current, o.undone(), time.Time{})

	if err := o.listPools(ctx); err != nil {
		return nil, err
	}
	pools := o.trackPools(o.scratch)
	o.findGoneOrphans(ctx)
	o.readCommands(ctx, pools)
	if config.Kubernetes != nil {
		o.kubernetes = o.readKubernetes(ctx)
	}
	return o.observation, nil
}

// readSecrets reads a revision's secrets.
func readSecrets(
	ctx context.Context, request *kind.Request, refs map[string]spec.SecretRef,
) (map[string]azure.Secret, error) {
	secrets := map[string]azure.Secret{}
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		read, err := request.Secrets.Read(ctx, refs[name])
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(read.Value.Reveal()) == "" {
			return nil, &azure.Error{Kind: azure.Invalid, Message: "the secret " + read.Ref.String() + " is empty"}
		}
		if _, valid := certificateFile(read.Value); name == spec.ClientCertificateSecret && !valid {
			return nil, &azure.Error{Kind: azure.Invalid, Message: "the secret " + read.Ref.String() +
				" is neither PEM with a private key, nor PKCS #12 in base64; store an exportable certificate"}
		}
		secrets[name] = read
	}
	return secrets, nil
}

// readEarlier asks how a declaration that goes first stands.
func (o *observation) readEarlier(input *kind.Input, config *spec.CloudConfig) (earlierRead, error) {
	return o.earlier.At(config.Name).Get(input.Reads, func(ctx context.Context) (earlierRead, error) {
		values, err := readSecrets(ctx, &input.Request, config.SecretRefs)
		if err != nil {
			return earlierRead{}, err
		}
		stored, err := input.StateOf(ctx, config.ID())
		if err != nil {
			return earlierRead{}, err
		}
		state, err := loadState(stored)
		return earlierRead{declared: newRevision(config, values), state: state}, err
	})
}

func (o *observer) newFault(ctx context.Context, err error) readFault {
	text := o.request.Secrets.Clean(ctx, o.scratch.earlierSecrets(), err.Error())
	return readFault{err: azure.AsError(err), text: text}
}

// inParallel calls f with each number below n.
func inParallel(n int, f func(int)) {
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for i := range n {
		group.Go(func() error {
			f(i)
			return nil
		})
	}
	_ = group.Wait() // f returns no error
}

func failedAs(err error, class azure.Kind) bool {
	return err != nil && azure.AsError(err).Kind == class
}

// needsPerson reports whether a call would fail again if it were only repeated.
func needsPerson(err *azure.Error) bool { return err.Kind == azure.Denied || err.Kind == azure.Invalid }
