package cli

import (
	"os"

	"github.com/spf13/cobra"

	"holdfast/internal/demo"
)

func (c *cli) demo() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Watch Holdfast repair a fleet on a local Azure; no account needed",
		Example: "  holdfast demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			return demo.Run(cmd.Context(), c.stdout, self)
		},
	}
}
