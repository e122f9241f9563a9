package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/emulator/kubeapi"
)

// cloudDeclaration wants the URLs of its credential and its kubeconfig.
const cloudDeclaration = `apiVersion: holdfast/v1
kind: CloudConfig
name: shop
secrets: {client: "%s"}
config:
  tenantId: ` + identity.Tenant + `
  subscriptionId: ` + arm.DefaultSubscription + `
  resourceGroup: ` + arm.DefaultGroup + `
  location: eastus
  vmType: vmss
  loadBalancerSku: standard
  aadClientId: 22222222-3333-4444-5555-666666666666
  aadClientSecret: ${secret:client}
kubernetes: {kubeconfig: {secretUrl: "%s"}}
nodes: {match: {names: [workers]}, linux: {restart: [kubelet]}}
`

var workers = arm.ScaleSet{
	Name:       "workers",
	Policy:     arm.Manual,
	Capacity:   2,
	Extensions: []arm.Extension{bootstrap, login},
}

func (s *story) cloudConfig(ctx context.Context) error {
	s.say(
		"A Kubernetes cluster reads its Azure credential from azure.json. The team declares that file for the cluster's Secret and for the nodes of workers.")
	cluster, kubeconfig, err := s.StartKubernetes()
	if err != nil {
		return err
	}
	s.Vault.Set("kubeconfig", kubeconfig)
	credential := s.newCredential()
	if _, err := s.await(ctx); err != nil {
		return err
	}
	id, err := s.ARM.AddScaleSet(workers)
	err = errors.Join(err,
		s.declare("cloud", fmt.Sprintf(cloudDeclaration, s.SecretURL("client-secret"), s.SecretURL("kubeconfig"))))
	if err != nil {
		return err
	}
	if err := errors.Join(s.sweep(ctx), s.expectCredential(cluster, credential, 2), s.expectWrites(2)); err != nil {
		return err
	}

	s.say("One node is stopped, and then the credential is rotated.")
	if err := s.rival().Stop(id, "1"); err != nil {
		return err
	} else if _, err := s.await(ctx); err != nil {
		return err
	}
	credential = s.newCredential()
	_, err = s.await(ctx)
	if err := errors.Join(err, s.expectCredential(cluster, credential, 1),
		s.quoteCommand(ctx, "status", "CloudConfig/shop")); err != nil {
		return err
	}

	s.say("So the old credential must stay valid for now. The node is started.")
	if err := s.rival().Start(id, "1"); err != nil {
		return err
	}
	_, err = s.await(ctx)
	return errors.Join(err, s.expectCredential(cluster, credential, 2), s.expectWrites(4),
		s.quoteCommand(ctx, "status", "CloudConfig/shop"))
}

func (s *story) newCredential() string {
	credential := rand.Text()
	s.fact("vault", fmt.Sprintf("client-secret is now at version %.8s", s.Vault.Set("client-secret", credential)))
	return credential
}

// expectCredential fails unless the Secret and so many nodes hold the credential.
func (s *story) expectCredential(cluster *kubeapi.Server, credential string, want int) error {
	holds := func(file string) bool {
		var fields struct{ AADClientSecret string }
		return json.Unmarshal([]byte(file), &fields) == nil && fields.AADClientSecret == credential
	}
	if !holds(cluster.Secret("kube-system", "azure-cloud-provider", "cloud-config")) {
		return errors.New("the cluster's Secret lacks the latest credential")
	}
	nodes := 0
	for i := range workers.Capacity {
		if file, _ := s.guests.File(fmt.Sprintf("%s_%d", workers.Name, i), "/etc/kubernetes/azure.json"); holds(file) {
			nodes++
		}
	}
	s.fact("cluster", fmt.Sprintf("the Secret and %d of %d nodes hold the latest credential", nodes, workers.Capacity))
	if nodes != want {
		return fmt.Errorf("the latest credential should be on %s", count(want, "node"))
	}
	return nil
}
