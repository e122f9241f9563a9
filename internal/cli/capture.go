package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/demo/shape"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
)

func (c *cli) devCapture() *cobra.Command {
	var file string
	var tags []string
	cmd := &cobra.Command{
		Use:   "capture [-f PATH] [TARGET…]",
		Short: "Describe a real fleet, without its secrets, for dev to copy",
		Long: "Print the shape of a real fleet, for holdfast dev --fleet. It only reads, and needs no running dev.\n" +
			"The shape holds no settings and no tag's value. Of those it says only how they compare with the declarations.\n\n" + scaleSetHelp,
		Example: "  holdfast dev capture -f fleet/ > shape.json\n  holdfast dev capture --tag ring rg-prod/web > shape.json",
		RunE: func(cmd *cobra.Command, targets []string) error {
			return c.capture(cmd.Context(), file, targets, tags)
		},
	}
	fileFlag(cmd, &file)
	cmd.Flags().StringArrayVar(&tags, "tag", nil, "keep the real values of the tag of this `NAME`; may be repeated")
	return cmd
}

func (c *cli) capture(ctx context.Context, file string, targets, tags []string) error {
	a, err := open()
	if err != nil {
		return err
	}
	if a.Settings.LocalAzure != "" {
		c.notes.Notice("this is the fleet of the local Azure; " + azure.LeaveLocal)
	}
	declarations := &spec.Declarations{}
	if cmp.Or(file, a.Settings.Declarations) == "" {
		c.notes.Notice(
			"without declarations (-f), no settings are compared, and only the tags that --tag names are kept")
	} else if declarations, err = c.load(ctx, a, file); err != nil {
		return err
	}
	declarations, err = a.Place(ctx, declarations)
	if err != nil {
		return err
	}
	sets, err := readScaleSets(ctx, a, targets, declarations)
	if err != nil {
		return err
	}
	if len(sets) == 0 {
		return errors.New("there is no scale set in HOLDFAST_SUBSCRIPTIONS")
	}
	capture := shape.NewCapture(declarations, tags)
	captured := capture.Fleet(sets)
	if err := readCollectionRules(ctx, a, captured); err != nil {
		return err
	}
	if err := captured.Write(c.stdout); err != nil {
		return err
	}
	for _, notice := range capture.Notices {
		c.notes.Notice(notice)
	}
	if slices.ContainsFunc(declarations.ExtensionSets, takesMachines) {
		c.notes.Notice("virtual machines and Arc machines are not captured; dev makes some up")
	}
	c.notes.Line("Captured the shape of %s.", phrase.Count(len(sets), "scale set"))
	return nil
}

func takesMachines(declared *spec.ExtensionSet) bool {
	return declared.Takes(fleet.MachineType) || declared.Takes(fleet.ArcType)
}

func readCollectionRules(ctx context.Context, a *app.App, captured *shape.Fleet) error {
	const atOnce = 8
	compute, err := a.Compute()
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(azure.Patient(ctx))
	group.SetLimit(atOnce)
	for i := range captured.ScaleSets {
		set := &captured.ScaleSets[i]
		group.Go(func() (err error) {
			set.CollectionRule, err = compute.HasCollectionRule(ctx, set.ID(), "")
			if err != nil && azure.AsError(err).Kind != azure.Gone {
				return fmt.Errorf("cannot read the data collection rules of %s: %w", set.ID(), err)
			}
			return nil
		})
	}
	return group.Wait()
}
