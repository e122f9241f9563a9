package azure

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/sync/semaphore"

	"holdfast/internal/fleet"
)

const (
	// apiVersion is the one that armcompute sends; a test keeps the two equal.
	apiVersion  = "2026-04-01"
	readTimeout = 60 * time.Second
	scaleSets   = "Microsoft.Compute/virtualMachineScaleSets"
)

// Compute reads and writes scale sets. Writes go through armcompute. Reads go
// through the same SDK pipeline into lean types of our own, because
// armcompute rounds the numbers in settings to float64 and decodes each level
// of a body once more for every level above it.
type Compute struct {
	session *Session
	options *arm.ClientOptions
	reader  *arm.Client
	writers sync.Map // subscription → *armcompute.ClientFactory
	// graphPages counts the pages from Resource Graph that are in memory.
	graphPages *semaphore.Weighted
}

// Compute returns a client for scale sets.
func (s *Session) Compute() (*Compute, error) {
	options := &arm.ClientOptions{ClientOptions: s.withoutRetries(), DisableRPRegistration: true}
	options.PerRetryPolicies = []policy.Policy{callCounter{}}
	if s.cloud.stack {
		options.PerCallPolicies = []policy.Policy{olderVersion{apiVersion, stackComputeVersion}}
	}
	reader, err := arm.NewClient("holdfast", "v1.0.0", s.credential, options)
	return &Compute{
		session:    s,
		options:    options,
		reader:     reader,
		graphPages: semaphore.NewWeighted(graphPagesAtOnce),
	}, err
}

// Patient lets reads made with the context wait out a short throttle or a
// passing fault. It is for the command line, and never for a write.
func Patient(ctx context.Context) context.Context {
	return policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: 3, RetryDelay: 500 * time.Millisecond})
}

// Principal returns the object id that Holdfast acts as, or "" if its token does not say.
func (c *Compute) Principal(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	audience := c.options.Cloud.Services[cloud.ResourceManager].Audience
	token, err := c.session.credential.GetToken(ctx, policy.TokenRequestOptions{
		Scopes:    []string{audience + "/.default"},
		EnableCAE: true,
	})
	return objectID(token.Token), err
}

// ScaleSet reads one scale set's model.
func (c *Compute) ScaleSet(ctx context.Context, id fleet.ID) (*fleet.Resource, error) {
	var body wireScaleSet
	if err := c.get(ctx, c.url(id.String(), nil), scaleSets+"/read", &body); err != nil {
		return nil, err
	}
	return body.scaleSet(id)
}

// ScaleSets reads the models in a subscription or resource group, and hands
// them to visit a page at a time.
func (c *Compute) ScaleSets(ctx context.Context, scope fleet.ID, visit func([]*fleet.Resource) error) error {
	return c.ScaleSetsFrom(ctx, scope, "", func(page []*fleet.Resource, _ string) error { return visit(page) })
}

// ScaleSetsFrom is ScaleSets from a link that visit was once given, or from the start.
func (c *Compute) ScaleSetsFrom(
	ctx context.Context,
	scope fleet.ID,
	link string,
	visit func(page []*fleet.Resource, next string) error,
) error {
	if link == "" {
		link = c.url(scope.String()+"/providers/"+scaleSets, nil)
	}
	return linkedPages(ctx, c, link, scaleSets+"/read", func(bodies []wireScaleSet, next string) (err error) {
		page := make([]*fleet.Resource, len(bodies))
		for i := range bodies {
			if page[i], err = bodies[i].scaleSet(scope); err != nil {
				return err
			}
		}
		return visit(page, next)
	})
}

// Extensions reads a scale set's extensions with their provisioning states,
// which its own body leaves out.
func (c *Compute) Extensions(ctx context.Context, id fleet.ID) (all []fleet.Extension, err error) {
	err = pages(ctx, c, c.url(id.String()+"/extensions", nil), scaleSets+"/extensions/read",
		func(page []wireExtension) error {
			if slices.ContainsFunc(page, wireExtension.unread) {
				return notAsAsked("a list of extensions")
			}
			all = append(all, extensions(page)...)
			return nil
		})
	return all, err
}

// RollingUpgrade reads the state of Azure's latest upgrade of a scale set.
func (c *Compute) RollingUpgrade(ctx context.Context, id fleet.ID) (fleet.RollingUpgrade, error) {
	var body struct {
		Properties struct {
			RunningStatus struct{ Code string }
		}
	}
	err := c.get(ctx, c.url(id.String()+"/rollingUpgrades/latest", nil), scaleSets+"/rollingUpgrades/read", &body)
	code := body.Properties.RunningStatus.Code
	switch {
	case err != nil && AsError(err).Kind == Gone:
		return fleet.RollingUpgrade{}, nil
	case err != nil:
		return fleet.RollingUpgrade{}, err
	case code == "":
		return fleet.RollingUpgrade{}, notAsAsked("a rolling upgrade")
	}
	running := strings.HasPrefix(strings.ToLower(code), "rolling")
	return fleet.RollingUpgrade{
		Code:    code,
		Running: running,
		Stopped: !running && !strings.EqualFold(code, "Completed"),
	}, nil
}

// url is for Compute's own resources.
func (c *Compute) url(path string, query url.Values) string {
	return c.Resources().url(Ref{ID: path, APIVersion: apiVersion, Query: query})
}
