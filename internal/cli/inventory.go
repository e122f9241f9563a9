package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/report"
	"holdfast/internal/report/inventory"
	"holdfast/internal/spec"
)

type inventoryFlags struct {
	file                 string
	extensions           []string
	modelsOnly, machines bool
	output               format
}

func (c *cli) inventory() *cobra.Command {
	var flags inventoryFlags
	cmd := &cobra.Command{
		Use: "inventory [TARGET…]", Short: "Show which extensions run where, and at which versions",
		Long: "Show which extensions run on scale sets, virtual machines and Arc machines, and at which versions.\n" +
			"It reads Azure, writes nothing, and needs no declarations. With some, it marks what they do not declare.\n\n" + targetHelp + "\n" +
			"Without one, it reads all of HOLDFAST_SUBSCRIPTIONS.\n\nExit codes: 0, done; 1, something could not be read.",
		Example: "  holdfast inventory 11111111-2222-3333-4444-555555555555\n" +
			"  holdfast inventory --extension 'Microsoft.Azure.Monitor/*' --machines\n  holdfast inventory --output csv > inventory.csv",
		RunE: func(cmd *cobra.Command, targets []string) error {
			a, err := open()
			if err != nil {
				return err
			}
			ctx := azure.Patient(cmd.Context())
			query, err := c.inventoryQuery(ctx, a, flags, targets)
			if err != nil {
				return err
			}
			compute, err := a.Compute()
			if err != nil {
				return err
			}
			found, err := inventory.Read(ctx, compute, query)
			if err != nil {
				return err
			}
			return c.showInventory(found, flags, query.Declarations != nil)
		},
	}
	fileFlag(cmd, &flags.file)
	cmd.Flags().StringArrayVar(&flags.extensions, "extension", nil,
		"show only a `PUBLISHER/TYPE`; takes * and ?, and may be repeated")
	cmd.Flags().BoolVar(&flags.machines, "machines", false,
		"list every target and machine in the text, as JSON and CSV always do")
	cmd.Flags().BoolVar(&flags.modelsOnly, "models-only", false,
		"skip the instances of scale sets, and show the versions that are configured")
	outputFlag(cmd, &flags.output, asCSV)
	return cmd
}

func (c *cli) inventoryQuery(
	ctx context.Context,
	a *app.App,
	flags inventoryFlags,
	names []string,
) (query inventory.Query, err error) {
	query.ModelsOnly = flags.modelsOnly
	if query.Extensions, err = drift.ParseRules(flags.extensions); err != nil {
		return query, fmt.Errorf("--extension: %w", err)
	}
	if location := cmp.Or(flags.file, a.Settings.Declarations); location != "" {
		query.Declarations, err = readAlone(ctx, location)
		if err != nil && flags.file != "" {
			return query, err
		} else if err != nil {
			c.notes.Notice(
				"HOLDFAST_DECLARATIONS cannot be read, so nothing is marked as not declared; holdfast validate says why")
		}
	}
	if query.Declarations != nil {
		query.Declarations, err = c.place(ctx, a, query.Declarations)
		if err != nil {
			return query, err
		}
	}
	targets, err := app.Resolve(ctx, names, a.InAzure())
	if err != nil {
		return query, err
	}
	if len(targets) == 0 {
		targets = []fleet.Target{{}}
	}
	for _, target := range targets {
		scopes, err := inventoryScopes(ctx, a, target, query.Declarations)
		if err != nil {
			return query, err
		}
		query.Scopes = append(query.Scopes, scopes...)
	}
	return query, nil
}

// place reads the management groups that declarations name, and says which of them cannot be read.
func (c *cli) place(ctx context.Context, a *app.App, declarations *spec.Declarations) (*spec.Declarations, error) {
	if len(declarations.ManagementGroups) == 0 {
		return declarations, nil
	}
	placed, err := a.Place(ctx, declarations)
	if err != nil {
		return nil, err
	}
	for _, group := range placed.ManagementGroups {
		if !placed.Estate.Knows(group) {
			c.notes.Notice("the management group " + group +
				" cannot be read, so whatever it may decide counts as declared")
		}
	}
	return placed, nil
}

func inventoryScopes(
	ctx context.Context,
	a *app.App,
	target fleet.Target,
	declarations *spec.Declarations,
) (scopes []inventory.Scope, err error) {
	if target.ID.IsDeclaration() {
		return nil, fmt.Errorf("%s has no extensions of its own; name the id of its resource group", target)
	}
	if target.ID.Subscription != "" {
		return []inventory.Scope{{ID: target.ID}}, nil
	}
	var declared *spec.ExtensionSet
	if target.Set != "" && declarations != nil {
		declared = declarations.ExtensionSet(target.Set)
	}
	if target.Set != "" && declared == nil {
		return nil, fmt.Errorf("%s is not declared; give its declarations with -f PATH", target)
	}
	subscriptions, err := a.Watched(ctx)
	if err != nil {
		return nil, err
	}
	if len(subscriptions) == 0 {
		return nil, errors.New(
			"name a subscription by its id, which az account show prints, or set HOLDFAST_SUBSCRIPTIONS")
	}
	for _, subscription := range subscriptions {
		scope := fleet.ID{Subscription: subscription}
		if declared == nil || declared.MayMatch(scope) {
			scopes = append(scopes, inventory.Scope{ID: scope, Set: declared})
		}
	}
	return scopes, nil
}

func (c *cli) showInventory(found *inventory.Inventory, flags inventoryFlags, declared bool) error {
	var problems []error
	switch {
	case flags.output == asJSON:
		problems = append(problems, report.JSON(c.stdout, found))
	case flags.output == asCSV:
		problems = append(problems, report.InventoryCSV(c.stdout, found))
	case len(found.Targets) > 0 || len(found.Unreadable) == 0:
		c.out.Inventory(found, report.InventoryStyle{Whole: flags.machines, Declared: declared})
	}
	for _, denied := range found.Denied {
		c.notes.Notice(denied.Scope.String() + " is shown without some machines: " + denied.Reason)
	}
	for _, unreadable := range found.Unreadable {
		problems = append(problems, fmt.Errorf("%s is left out: %s", report.Name(unreadable.Scope), unreadable.Reason))
	}
	return errors.Join(problems...)
}
