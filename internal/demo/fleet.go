package demo

import (
	"errors"
	"fmt"
	"strings"

	"holdfast/internal/emulator/arm"
)

const loginDeclaration = `apiVersion: holdfast/v1
kind: ExtensionSet
name: linux-login
match: {os: linux}
extensions:
  - name: AADSSHLoginForLinux
    publisher: Microsoft.Azure.ActiveDirectory
    version: "1.0"
rollout: {batchPercent: 50}
`

const monitorDeclaration = `apiVersion: holdfast/v1
kind: ExtensionSet
name: monitoring
match: {names: [batch]}
extensions:
  - name: AzureMonitorLinuxAgent
    publisher: Microsoft.Azure.Monitor
    version: "1.33"
rollout: {batchPercent: 50}
`

// agentDeclaration wants the URL of its secret.
const agentDeclaration = `apiVersion: holdfast/v1
kind: ExtensionSet
name: agent
match: {names: [api]}
secrets: {token: "%s"}
extensions:
  - name: agent
    publisher: Microsoft.Azure.Extensions
    type: CustomScript
    version: "2.1"
    protectedSettings: {commandToExecute: "./agent.sh '${secret:token}'"}
`

// What the declarations mean, written out a second time, so that the fleet is
// checked without the code that corrects it.
var (
	login = arm.Extension{
		Name:                    "AADSSHLoginForLinux",
		Publisher:               "Microsoft.Azure.ActiveDirectory",
		Type:                    "AADSSHLoginForLinux",
		Version:                 "1.0",
		AutoUpgradeMinorVersion: true,
	}
	monitor = arm.Extension{
		Name:      "AzureMonitorLinuxAgent",
		Publisher: "Microsoft.Azure.Monitor",
		Type:      "AzureMonitorLinuxAgent",
		Version:   "1.33",
	}
	// bootstrap is the rival's own. No declaration names it, so it must survive, secret and all.
	bootstrap = arm.Extension{
		Name:      "bootstrap",
		Publisher: "Microsoft.Azure.Extensions",
		Type:      "CustomScript",
		Version:   "2.1",
		Protected: `{"commandToExecute":"./join.sh"}`,
	}
)

func agent(token string) arm.Extension {
	return arm.Extension{Name: "agent", Publisher: "Microsoft.Azure.Extensions", Type: "CustomScript", Version: "2.1",
		Protected: `{"commandToExecute":"./agent.sh '` + token + `'"}`}
}

// startingFleet gives each chapter a scale set of its own, since Holdfast
// rations its writes to each.
func startingFleet() []arm.ScaleSet {
	capz := map[string]string{"sigs.k8s.io_cluster-api-provider-azure_cluster_shop": "owned"}
	return []arm.ScaleSet{
		{Name: "web", Policy: arm.Automatic, Capacity: 3, Extensions: []arm.Extension{bootstrap, login}},
		{Name: "jobs", Policy: arm.Automatic, Capacity: 2, Extensions: []arm.Extension{login}},
		{Name: "batch", Policy: arm.Manual, Capacity: 6, Extensions: []arm.Extension{login}},
		{Name: "shop", Flexible: true, Capacity: 3, Extensions: []arm.Extension{login}},
		{Name: "api", Policy: arm.Automatic, Capacity: 2, Extensions: []arm.Extension{login}},
		{Name: "nodes", Policy: arm.Automatic, Capacity: 3, Extensions: []arm.Extension{login}, Tags: capz},
	}
}

func idOf(name string) string { return arm.ScaleSet{Name: name}.ID() }

func same(have, want arm.Extension) bool {
	return have.Publisher == want.Publisher && have.Type == want.Type && have.Version == want.Version &&
		have.Protected == want.Protected
}

// reach says whether the model has an extension, and on how many instances it works.
func reach(set arm.Snapshot, want arm.Extension) (inModel bool, instances int) {
	for _, instance := range set.Instances {
		if have, ok := instance.Extension(want.Name); ok && have.State == arm.Succeeded && same(have.Extension, want) {
			instances++
		}
	}
	have, ok := set.Extension(want.Name)
	return ok && same(have, want), instances
}

func describeReach(set arm.Snapshot, want arm.Extension) string {
	where := "is in the model"
	inModel, instances := reach(set, want)
	if !inModel {
		where = "is missing from the model"
	}
	return fmt.Sprintf("%s: %s %s, and runs on %d of %d instances",
		set.Name, want.Name, where, instances, len(set.Instances))
}

// verify fails unless a scale set has these extensions and no others, in its model and on every instance.
func verify(set arm.Snapshot, desired []arm.Extension) (err error) {
	if len(set.Instances) == 0 {
		return fmt.Errorf("%s has no instances", set.Name)
	}
	for _, want := range desired {
		if inModel, instances := reach(set, want); !inModel || instances != len(set.Instances) {
			err = errors.Join(err, errors.New(describeReach(set, want)))
		}
	}
	if err == nil && len(set.Extensions) != len(desired) {
		return fmt.Errorf("%s has more than it should: %s", set.Name, extensionNames(set))
	}
	return err
}

func extensionNames(set arm.Snapshot) string {
	names := make([]string, len(set.Extensions))
	for i, e := range set.Extensions {
		names[i] = e.Name
	}
	return strings.Join(names, ", ")
}
