package demo

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"holdfast/internal/emulator"
	"holdfast/internal/emulator/kubeapi"
	"holdfast/internal/spec"
)

// mirror keeps a copy of the last good declarations for the handlers, so that a half-made edit stops nothing.
type mirror struct {
	azure  *emulator.Azure
	vaults *vaults
	// source is the user's file or folder, and copy its counterpart.
	source, copy string
	// clusters are the local API servers, by their kubeconfigs.
	clusters map[spec.SecretRef]*kubeapi.Server
	// written are the files that the copy consists of.
	written []string
}

func newMirror(azure *emulator.Azure, vaults *vaults, source, dir string) *mirror {
	m := &mirror{
		azure:    azure,
		vaults:   vaults,
		source:   source,
		copy:     dir,
		clusters: map[spec.SecretRef]*kubeapi.Server{},
	}
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		m.copy = filepath.Join(dir, filepath.Base(source))
	}
	return m
}

// update makes the copy from the source's files, and returns what it declares.
// If they are not valid, the copy stays as it is.
func (m *mirror) update(files []spec.File) (*spec.Declarations, error) {
	declarations, err := spec.Parse(files)
	if err != nil {
		return nil, err
	}
	if err := m.provideClusters(declarations); err != nil {
		return nil, err
	}
	// Scripts go first, so that no declaration arrives without its own.
	var all []spec.File
	for _, included := range declarations.Included {
		all = append(all, spec.File{Name: included.Name, Data: included.Data})
	}
	return declarations, m.store(append(all, files...))
}

// provideClusters gives each kubeconfig a local API server, with the workloads that are to be restarted.
func (m *mirror) provideClusters(declarations *spec.Declarations) error {
	for _, config := range spec.All[*spec.CloudConfig](declarations.Targets) {
		k := config.Kubernetes
		if k == nil {
			continue
		} else if k.Kubeconfig.SecretURL == nil || k.Kubeconfig.Context != "" {
			// A file would lead to a real cluster, whose Secret would be given a made-up credential.
			return fmt.Errorf(
				"%s: dev reaches no real cluster, and stands in only for a kubeconfig that has secretUrl and no context",
				config.Position)
		}
		ref := unpinned(*k.Kubeconfig.SecretURL)
		if m.clusters[ref] == nil {
			cluster, kubeconfig, err := m.azure.StartKubernetes()
			if err != nil {
				return err
			}
			m.clusters[ref] = cluster
			m.vaults.give(ref, kubeconfig)
		}
		for _, w := range k.Restart {
			m.clusters[ref].AddIdle(w.Namespace, w.Kind, w.Name)
		}
	}
	return nil
}

func (m *mirror) store(files []spec.File) error {
	names := make([]string, len(files))
	for i, file := range files {
		within, err := filepath.Rel(m.source, file.Name)
		if err != nil {
			return err
		}
		names[i] = filepath.Join(m.copy, within)
	}
	// Removals go first: a renamed file would otherwise be there twice.
	for _, name := range m.written {
		if !slices.Contains(names, name) {
			if err := os.RemoveAll(name); err != nil {
				return err
			}
		}
	}
	m.written = names
	for i, name := range names {
		if err := writeFile(name, files[i].Data); err != nil {
			return err
		}
	}
	return nil
}
