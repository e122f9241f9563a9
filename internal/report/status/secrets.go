package status

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// Vaults reads secrets, as *azure.Vaults does.
type Vaults interface {
	Secret(ctx context.Context, ref spec.SecretRef) (azure.Secret, error)
}

// Secret says who still holds another version of a secret than its latest.
type Secret struct {
	URL string `json:"url"`
	// Latest is empty, and Error says why, when the vault could not be asked.
	Latest string `json:"latest"`
	Error  string `json:"error,omitempty"`
	// Current counts the scale sets that hold the latest version.
	Current int      `json:"current"`
	Earlier []Holder `json:"earlier"`
}

// Holder is a scale set with a version of a secret that is not known to be the latest.
type Holder struct {
	Target    fleet.ID `json:"target"`
	Extension string   `json:"extension"`
	// Version is empty where Holdfast did not write the secret, and cannot know.
	Version string `json:"version"`
	// Model is set when the model holds it, and so may every instance.
	Model bool `json:"model"`
	// Instances hold it although the model has moved on; null until they have been checked.
	Instances []string `json:"instances"`
}

func secrets(ctx context.Context, vaults Vaults, records []*state.Record) []Secret {
	byURL := latest(ctx, vaults, records)
	for _, record := range records {
		current := map[*Secret]bool{}
		for _, key := range slices.Sorted(maps.Keys(record.Items)) {
			for _, holding := range record.Items[key].Holdings {
				for _, ref := range holding.Secrets {
					if secret := byURL[urlOf(ref)]; ref.Version != "" && ref.Version == secret.Latest {
						current[secret] = true
					} else {
						secret.Earlier = append(secret.Earlier, Holder{
							record.Target, key, ref.Version, holding.Model, holding.Instances,
						})
					}
				}
			}
		}
		for secret := range current {
			secret.Current++
		}
	}
	list := []Secret{}
	for _, url := range slices.Sorted(maps.Keys(byURL)) {
		list = append(list, *byURL[url])
	}
	return list
}

func urlOf(ref spec.SecretRef) string { return spec.SecretRef{Host: ref.Host, Name: ref.Name}.String() }

// latest asks once about each secret. With ${target:name} in a URL there is one for every scale set.
func latest(ctx context.Context, vaults Vaults, records []*state.Record) map[string]*Secret {
	byURL := map[string]*Secret{}
	var group errgroup.Group
	group.SetLimit(parallel)
	ask := func(ref spec.SecretRef) {
		ref.Version = ""
		if byURL[urlOf(ref)] != nil {
			return
		}
		secret := &Secret{URL: urlOf(ref), Earlier: []Holder{}}
		byURL[secret.URL] = secret
		group.Go(func() error {
			if found, err := vaults.Secret(ctx, ref); err != nil {
				secret.Error = azure.OneLine(err.Error())
			} else {
				secret.Latest = found.Ref.Version
			}
			return nil
		})
	}
	for _, record := range records {
		for _, extension := range record.Items {
			for _, holding := range extension.Holdings {
				for _, ref := range holding.Secrets {
					ask(ref)
				}
			}
		}
	}
	_ = group.Wait() // each failure is kept with its secret
	return byURL
}
