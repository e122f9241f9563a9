package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/convert/exporter"
	"holdfast/internal/spec"
)

func (c *cli) export() *cobra.Command {
	var file string
	var targets []string
	var options exporter.Options
	cmd := &cobra.Command{
		Use:   "export --to FORMAT -f PATH [ExtensionSet/NAME…]",
		Short: "Write an ExtensionSet for CAPZ, Terraform or Bicep",
		Long: "Write ExtensionSets for another tool that writes the scale sets, so that it keeps their extensions.\n" +
			"What that tool cannot express is refused by name. Secrets become its variables.\n\n" +
			"With --target it reads that scale set, and writes what all declarations add up to on it,\n" +
			"with ${target:…} and exceptions worked out.\n\n" + scaleSetHelp + "\n\n" +
			"Styles, the default first:\n" +
			"  capz       inline\n" +
			"  terraform  inline, orchestrated, resources, ignore-changes\n" +
			"  bicep      resources, inline",
		Example: "  holdfast export --to terraform -f fleet/ --target rg-prod/web\n" +
			"  holdfast export --to capz -f fleet.yaml ExtensionSet/linux-baseline\n" +
			"  holdfast export --to terraform --style resources -f fleet.yaml --extension agent > extensions.tf",
		Args: func(_ *cobra.Command, names []string) error {
			if len(names) > 0 && len(targets) > 0 {
				return errors.New("--target adds up all declarations, so name none; --extension picks extensions")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			declarations, err := c.loadAlone(cmd.Context(), file)
			if err != nil {
				return err
			}
			var result *exporter.Result
			if len(targets) > 0 {
				result, err = exportTargets(cmd.Context(), declarations, targets, options)
			} else {
				result, err = exportSets(declarations, names, options)
			}
			if err != nil {
				return err
			}
			_, err = c.stdout.Write(result.Text)
			for _, notice := range result.Notices {
				c.notes.Notice(notice)
			}
			return err
		},
	}
	fileFlag(cmd, &file)
	cmd.Flags().StringVar(&options.Format, "to", "", "the `FORMAT`: "+strings.Join(exporter.Formats(), ", "))
	cmd.Flags().StringVar((*string)(&options.Style), "style", "",
		"the `STYLE` within that format, as --help lists them")
	cmd.Flags().StringSliceVar(&options.Extensions, "extension", nil,
		"write only the extension of this `NAME`; may be repeated")
	cmd.Flags().StringArrayVar(&targets, "target", nil,
		"write what all declarations add up to on this `TARGET`; may be repeated")
	choices(cmd, "to", exporter.Formats())
	// The only error is an unknown flag.
	_ = cmd.RegisterFlagCompletionFunc("style",
		func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return exporter.Styles(options.Format), cobra.ShellCompDirectiveNoFileComp
		})
	return cmd
}

func exportTargets(
	ctx context.Context,
	declarations *spec.Declarations,
	targets []string,
	o exporter.Options,
) (*exporter.Result, error) {
	a, err := open()
	if err != nil {
		return nil, err
	}
	o.Now = a.Now()
	declarations, err = a.Place(ctx, declarations)
	if err != nil {
		return nil, err
	}
	scaleSets, err := readScaleSets(ctx, a, targets, declarations)
	if err != nil {
		return nil, err
	}
	return exporter.ForScaleSets(declarations, scaleSets, o)
}

func exportSets(declarations *spec.Declarations, names []string, o exporter.Options) (*exporter.Result, error) {
	sets, err := setsNamed(declarations, names)
	if err != nil {
		return nil, err
	}
	o.Now = time.Now()
	return exporter.Export(sets, o)
}

// setsNamed returns the ExtensionSets of those names, or all of them.
func setsNamed(declarations *spec.Declarations, names []string) (sets []*spec.ExtensionSet, err error) {
	if len(names) == 0 {
		return declarations.DeclaredSets(), nil
	}
	for _, name := range names {
		kind, bare, qualified := strings.Cut(name, "/")
		if !qualified {
			kind, bare = "ExtensionSet", name
		}
		switch set := declarations.ExtensionSet(bare); {
		case !strings.EqualFold(kind, "ExtensionSet"):
			return nil, fmt.Errorf("%.200q cannot be exported: name ExtensionSet/NAME, or give a scale set to --target; "+
				"holdfast render prints the other kinds", name)
		case set == nil || set.Cluster != "":
			return nil, fmt.Errorf("%.200q is not declared there; holdfast validate lists what is", name)
		case !slices.Contains(sets, set):
			sets = append(sets, set)
		}
	}
	return sets, nil
}
