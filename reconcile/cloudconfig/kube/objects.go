package kube

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"holdfast/internal/secret"
)

type metadata struct {
	Name            string            `json:"name,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Generation      int64             `json:"generation,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
}

type wireSecret struct {
	APIVersion string            `json:"apiVersion,omitempty"`
	Kind       string            `json:"kind,omitempty"`
	Metadata   metadata          `json:"metadata"`
	Immutable  bool              `json:"immutable,omitempty"`
	Data       map[string][]byte `json:"data"`
}

// Entry is one key of a Secret, as it was read.
type Entry struct {
	Namespace, Secret, Key string
	// Version is empty if the Secret does not exist.
	Version   string
	Immutable bool
	Value     secret.Value
}

func secrets(namespace string) string { return "/api/v1/namespaces/" + namespace + "/secrets" }

var asHoldfast = url.Values{"fieldManager": {"holdfast"}}

// Entry reads one key of a Secret.
func (c *Client) Entry(ctx context.Context, namespace, name, key string) (Entry, error) {
	var body wireSecret
	err := c.call(ctx, http.MethodGet, secrets(namespace)+"/"+name, nil, nil, &body)
	if StatusOf(err) == http.StatusNotFound {
		err = nil
	}
	return Entry{
		Namespace: namespace,
		Secret:    name,
		Key:       key,
		Version:   body.Metadata.ResourceVersion,
		Immutable: body.Immutable,
		Value:     secret.New(string(body.Data[key])),
	}, err
}

// SetEntry writes one key and mentions no other. It fails with 409 unless the Secret is still as it was read.
func (c *Client) SetEntry(ctx context.Context, read Entry, value secret.Value) error {
	body := wireSecret{
		Metadata: metadata{ResourceVersion: read.Version},
		Data:     map[string][]byte{read.Key: []byte(value.Reveal())},
	}
	if read.Version != "" {
		return c.call(ctx, http.MethodPatch, secrets(read.Namespace)+"/"+read.Secret, asHoldfast, body, nil)
	}
	body.APIVersion = "v1"
	body.Kind = "Secret"
	body.Metadata.Name = read.Secret
	return c.call(ctx, http.MethodPost, secrets(read.Namespace), asHoldfast, body, nil)
}

// restartAnnotation is put on a workload's pods. A new value makes it replace them.
const restartAnnotation = "holdfast/restarted-for"

type podSpec struct {
	Containers []struct {
		Name, Image   string
		Command, Args []string
	}
}

type wireWorkload struct {
	Metadata metadata
	Spec     struct {
		podSpec        // of a pod
		Replicas       *int
		Paused         bool
		UpdateStrategy struct {
			Type          string
			RollingUpdate struct{ Partition int }
		}
		Template struct {
			Metadata metadata
			Spec     podSpec
		}
	}
	Status struct {
		ObservedGeneration                                              int64
		Replicas, UpdatedReplicas, AvailableReplicas                    int
		DesiredNumberScheduled, UpdatedNumberScheduled, NumberAvailable int
	}
}

// Workload is how a Deployment, DaemonSet or StatefulSet stands.
type Workload struct {
	// RestartedFor is the token of its last restart by Holdfast.
	RestartedFor string
	// RolledOut is set when every pod is of the latest template, and available.
	RolledOut bool
	// Updated counts the pods of the latest template.
	Updated int
	// Manual is set when a new template does not replace all pods by itself.
	Manual bool
}

func workloads(namespace, kind string) string {
	return "/apis/apps/v1/namespaces/" + namespace + "/" + kind + "s"
}

// Workload reads a deployment, daemonset or statefulset.
func (c *Client) Workload(ctx context.Context, namespace, kind, name string) (Workload, error) {
	var body wireWorkload
	err := c.call(ctx, http.MethodGet, workloads(namespace, kind)+"/"+name, nil, nil, &body)
	strategy := body.Spec.UpdateStrategy
	return Workload{
		RestartedFor: body.Spec.Template.Metadata.Annotations[restartAnnotation],
		RolledOut:    body.rolledOut(),
		Updated:      body.updated(),
		Manual:       body.Spec.Paused || strategy.Type == "OnDelete" || strategy.RollingUpdate.Partition > 0,
	}, err
}

// isDaemonSet goes by the one kind that has no replicas, and counts its pods in other fields.
func (w *wireWorkload) isDaemonSet() bool { return w.Spec.Replicas == nil }

func (w *wireWorkload) updated() int {
	if w.isDaemonSet() {
		return w.Status.UpdatedNumberScheduled
	}
	return w.Status.UpdatedReplicas
}

func (w *wireWorkload) rolledOut() bool {
	status := w.Status
	if status.ObservedGeneration < w.Metadata.Generation {
		return false
	}
	if w.isDaemonSet() {
		desired := status.DesiredNumberScheduled
		return status.UpdatedNumberScheduled >= desired && status.NumberAvailable >= desired
	}
	desired := *w.Spec.Replicas
	return status.UpdatedReplicas >= max(desired, status.Replicas) && status.AvailableReplicas >= desired
}

// Restart has a workload replace its pods by its own strategy, once for each token.
func (c *Client) Restart(ctx context.Context, namespace, kind, name, token string) error {
	var patch struct {
		Spec struct {
			Template struct {
				Metadata metadata `json:"metadata"`
			} `json:"template"`
		} `json:"spec"`
	}
	patch.Spec.Template.Metadata.Annotations = map[string]string{restartAnnotation: token}
	return c.call(ctx, http.MethodPatch, workloads(namespace, kind)+"/"+name, asHoldfast, patch, nil)
}

// Controller is a cloud controller manager, and how it is started.
type Controller struct {
	// Name is as in deployment/NAME.
	Name  string
	Words []string
}

const controllerName = "cloud-controller-manager"

// Controllers finds the cloud controller managers in a namespace: among its
// Deployments and DaemonSets, or else among the pods that are labelled as one,
// as static pods are. The error is the first listing's that failed.
func (c *Client) Controllers(ctx context.Context, namespace string) (found []Controller, failure error) {
	for _, kind := range []string{"deployment", "daemonset", "pod"} {
		path := workloads(namespace, kind)
		query := url.Values{}
		if kind == "pod" {
			if len(found) > 0 {
				break
			}
			path = "/api/v1/namespaces/" + namespace + "/pods"
			query.Set("labelSelector", "component="+controllerName)
		}
		var list struct{ Items []wireWorkload }
		if err := c.call(ctx, http.MethodGet, path, query, nil, &list); err != nil && failure == nil {
			failure = err
		}
		for _, item := range list.Items {
			for _, container := range slices.Concat(item.Spec.Containers, item.Spec.Template.Spec.Containers) {
				// A shell may be given the whole command line as one argument.
				words := strings.Fields(strings.Join(slices.Concat(container.Command, container.Args), " "))
				if strings.Contains(container.Image, controllerName) || slices.ContainsFunc(words, isController) {
					found = append(found, Controller{kind + "/" + item.Metadata.Name, words})
				}
			}
		}
	}
	return found, failure
}

func isController(word string) bool {
	return strings.HasSuffix(word, controllerName) && !strings.Contains(word, "=")
}

// Flag returns the value that the controller is given for a flag. A switch without one is "true".
func (c Controller) Flag(name string) (value string, given bool) {
	for i, word := range c.Words {
		switch flag, after, hasValue := strings.Cut(strings.Trim(word, `"'`), "="); {
		case flag != "--"+name:
			continue
		case hasValue:
			value = after
		case i+1 < len(c.Words) && !strings.HasPrefix(c.Words[i+1], "-") && c.Words[i+1] != `\`:
			value = c.Words[i+1]
		default:
			value = "true"
		}
		value = strings.Trim(value, `"'`)
		given = true
	}
	return value, given
}
