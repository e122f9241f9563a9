package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/message"
	"holdfast/internal/report"
	"holdfast/internal/spec"
)

const targetHelp = "A TARGET is the id of a scale set, resource group or subscription, or a declaration as KIND/NAME."

// targetsOrAll is the argument rule of the commands that take TARGET… or --all.
func targetsOrAll(cmd *cobra.Command, all *bool) {
	cmd.Flags().BoolVar(all, "all", false, "the whole fleet")
	cmd.Args = func(_ *cobra.Command, targets []string) error {
		if *all == (len(targets) > 0) {
			return errors.New("give either targets or --all; see --help for what a target is")
		}
		return nil
	}
}

// noteUnrecorded points out a scale set that may be a slip of the keyboard.
func (c *cli) noteUnrecorded(ctx context.Context, a *app.App, targets []message.Target) {
	for _, target := range targets {
		if !target.ID.IsScaleSet() {
			continue
		}
		if record, err := a.Records.Target(ctx, target.ID); err == nil && !record.Exists() {
			c.notes.Notice("Holdfast has no record of " + report.Name(target.ID) + "; check its spelling")
		}
	}
}

// noteUndeclared does the same for a declaration's name. It says nothing where the declarations cannot be read.
func (c *cli) noteUndeclared(ctx context.Context, a *app.App, targets []message.Target) {
	named := slices.DeleteFunc(slices.Clone(targets), func(t message.Target) bool { return t.Set == "" && !t.ID.IsDeclaration() })
	if len(named) == 0 {
		return
	}
	declarations, location := enforced(ctx, a)
	if declarations == nil {
		return
	}
	for _, target := range named {
		if declarations.ExtensionSet(target.Set) == nil && declarations.Target(target.ID) == nil {
			c.notes.Notice(fmt.Sprintf("no declaration is called %s in %s; check its spelling", target, location))
		}
	}
}

// enforced returns the declarations that the handlers read, or else those that the settings name, or else nil.
func enforced(ctx context.Context, a *app.App) (declarations *spec.Declarations, location string) {
	// The command has done its work, and must not hang for the sake of a note.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	locations := []string{a.Settings.Declarations}
	if shared, err := a.Records.Fleet(ctx); err == nil && shared.Deployment != nil {
		locations = slices.Insert(locations, 0, shared.Deployment.Source)
	}
	for _, location := range locations {
		if source, err := a.Source(location); err == nil {
			if declarations, err := source.Load(ctx, true); err == nil {
				return declarations, source.Location
			}
		}
	}
	return nil, ""
}
