package azure

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/secret"
)

// RunCommand is a managed run command: a script that is a resource under a
// machine. Unlike the runCommand action, it has protected parameters.
type RunCommand struct {
	Name, Script string
	Parameters   map[string]string
	Protected    map[string]secret.Value
	Timeout      time.Duration
}

// RunCommandView is a run command as Azure has it. Its texts may hold anything that the script was given.
type RunCommandView struct {
	Parameters map[string]string
	// State says whether Azure could start the script, and Execution how the script fared.
	State           fleet.ProvisioningState
	Execution       string
	Output, Message string
}

// Ended reports whether the script has run to an end, good or bad.
func (v RunCommandView) Ended() bool {
	return slices.Contains([]string{"succeeded", "failed", "timedout", "canceled"}, strings.ToLower(v.Execution))
}

type wireParameter struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func wireParameters[T any](values map[string]T, text func(T) string) (list []wireParameter) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, wireParameter{name, text(values[name])})
	}
	return list
}

// PutRunCommand creates or replaces a run command on a machine, which runs it. A script
// that fails does not fail the machine, which others' tools might then replace.
func (c *Compute) PutRunCommand(ctx context.Context, node *Node, command RunCommand) (Receipt, error) {
	var body struct {
		Location   string `json:"location"`
		Properties struct {
			Source struct {
				Script string `json:"script"`
			} `json:"source"`
			Parameters                      []wireParameter `json:"parameters"`
			ProtectedParameters             []wireParameter `json:"protectedParameters"`
			TimeoutInSeconds                int             `json:"timeoutInSeconds"`
			AsyncExecution                  bool            `json:"asyncExecution"`
			TreatFailureAsDeploymentFailure bool            `json:"treatFailureAsDeploymentFailure"`
		} `json:"properties"`
	}
	p := &body.Properties
	body.Location = node.Location
	p.Source.Script = command.Script
	p.TimeoutInSeconds = int(command.Timeout.Seconds())
	p.Parameters = wireParameters(command.Parameters, func(text string) string { return text })
	p.ProtectedParameters = wireParameters(command.Protected, secret.Value.Reveal)
	request, err := JSON(body)
	if err != nil {
		return Receipt{}, err
	}
	receipt, err := c.Resources().Put(ctx, Ref{ID: node.ID + "/runCommands/" + command.Name, APIVersion: apiVersion},
		request)
	if err != nil {
		// Nobody else could recognise these values in Azure's words.
		var redactor secret.Redactor
		for _, value := range command.Protected {
			redactor.Add(value)
		}
		refusal := *AsError(err)
		refusal.Message = redactor.Redact(refusal.Message)
		return Receipt{}, &refusal
	}
	return receipt, nil
}

// RunCommand reads a machine's run command, and how it ran. It returns nil if there is none.
func (c *Compute) RunCommand(ctx context.Context, node *Node, name string) (*RunCommandView, error) {
	var body struct {
		Properties struct {
			Parameters        []wireParameter
			ProvisioningState fleet.ProvisioningState
			InstanceView      struct {
				ExecutionState, ExecutionMessage, Output string
			}
		}
	}
	ref := Ref{
		ID:         node.ID + "/runCommands/" + name,
		APIVersion: apiVersion,
		Query:      url.Values{"$expand": {"instanceView"}},
	}
	if err := c.Resources().Get(ctx, ref, &body); err != nil {
		if AsError(err).Kind == Gone {
			return nil, nil
		}
		return nil, err
	}
	p := &body.Properties
	view := &RunCommandView{
		Parameters: map[string]string{},
		State:      p.ProvisioningState,
		Execution:  p.InstanceView.ExecutionState,
		Output:     p.InstanceView.Output,
		Message:    p.InstanceView.ExecutionMessage,
	}
	for _, parameter := range p.Parameters {
		view.Parameters[parameter.Name] = parameter.Value
	}
	return view, nil
}
