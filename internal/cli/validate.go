package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
	"holdfast/internal/spec"
	"holdfast/internal/spec/wellknown"
)

func (c *cli) validate() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:     "validate -f PATH",
		Short:   "Check declarations, offline",
		Example: "  holdfast validate -f examples/",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			declarations, err := readAlone(cmd.Context(), file)
			if err != nil {
				return err
			}
			if err := c.review(declarations); err != nil {
				return err
			}
			for _, set := range declarations.DeclaredSets() {
				c.out.Line("ExtensionSet/%s  %s, %s",
					set.Name, phrase.Count(len(set.Extensions), "extension"), set.Mode)
				c.out.Ownership("  ", set.Ownership)
			}
			for _, target := range declarations.Targets {
				c.out.Line("%s  %s, %s", target.Head().ID(), target.Head().Summary, target.Head().Mode)
				c.out.Ownership("  ", target.Head().Ownership)
			}
			for _, receiver := range declarations.Receivers {
				c.out.Line("Receiver/%s  %s", receiver.Name, receiver.Type)
			}
			for _, writer := range declarations.Writers {
				c.out.Line("Writer/%s  %s", writer.Name, phrase.Count(len(writer.IDs), "id"))
			}
			c.out.Line("%s valid.", phrase.Count(declarations.Count(), "declaration"))
			return nil
		},
	}
	fileFlag(cmd, &file)
	return cmd
}

// review is what validate and publish ask of declarations, beyond that they load.
func (c *cli) review(declarations *spec.Declarations) error {
	if err := declarations.Refused(); err != nil {
		return err
	}
	c.tell(declarations)
	for _, problem := range wellknown.Incomplete(declarations) {
		c.notes.Line("warning: %s", report.Plain(problem.String()))
	}
	return nil
}

// loadAlone is readAlone, and prints the notices.
func (c *cli) loadAlone(ctx context.Context, file string) (*spec.Declarations, error) {
	declarations, err := readAlone(ctx, file)
	if err == nil {
		c.tell(declarations)
	}
	return declarations, err
}

// readAlone needs no other setting to be right, unless the declarations are in Blob storage.
func readAlone(ctx context.Context, file string) (*spec.Declarations, error) {
	location := cmp.Or(file, os.Getenv("HOLDFAST_DECLARATIONS"))
	if location == "" {
		return nil, app.ErrNoDeclarations
	}
	if !config.IsURL(location) {
		return spec.Load(location)
	}
	a, err := open()
	if err != nil {
		return nil, err
	}
	source, err := a.Source(location)
	if err != nil {
		return nil, err
	}
	return source.Load(ctx, true)
}
