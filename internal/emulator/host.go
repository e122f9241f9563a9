package emulator

import (
	"context"
	"fmt"
	"maps"
	"os"

	"holdfast"
	"holdfast/internal/emulator/funchost"
)

// StartHost lays out the function app around a holdfast executable, and runs it
// as RunApp does. It fills in the options' Root.
func (a *Azure) StartHost(ctx context.Context, executable string, opts funchost.Options) (*funchost.Host, error) {
	root, err := os.MkdirTemp(a.dir, "app-")
	if err != nil {
		return nil, err
	}
	if err := funchost.LayOut(root, holdfast.App, executable); err != nil {
		return nil, fmt.Errorf("lay out the function app: %w", err)
	}
	return a.RunApp(ctx, root, opts)
}

// RunApp runs the function app in a folder on the queue, until the host, or the
// local Azure, is closed. The options' Settings add to, and override, those of the
// local Azure. The sweep is hourly unless HOLDFAST_SWEEP_SCHEDULE is among them.
func (a *Azure) RunApp(ctx context.Context, root string, opts funchost.Options) (*funchost.Host, error) {
	settings := a.Settings()
	settings["HoldfastBus"] = a.bus.ConnectionString()
	settings["HOLDFAST_SWEEP_SCHEDULE"] = "0 0 * * * *"
	maps.Copy(settings, opts.Settings)
	opts.Root = root
	opts.Queue = a.Queue
	opts.Settings = settings

	host, err := funchost.Start(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("start the Functions host: %w", err)
	}
	a.onClose(host.Close)
	return host, nil
}
