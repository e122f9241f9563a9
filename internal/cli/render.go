package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/fleet"
)

func (c *cli) render() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:     "render -f PATH KIND/NAME",
		Short:   "Print an ARM template or azure.json, offline",
		Args:    cobra.ExactArgs(1),
		Long:    "Print what a Cluster, AKSCluster or CloudConfig amounts to. Secrets are left as references.",
		Example: "  holdfast render -f cluster.yaml Cluster/prod > template.json\n  holdfast render -f cluster.yaml CloudConfig/prod",
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := fleet.ParseID(args[0])
			if err != nil || !id.IsDeclaration() {
				return fmt.Errorf(
					"%.200q cannot be rendered: name Cluster/NAME, AKSCluster/NAME or CloudConfig/NAME; holdfast export writes an ExtensionSet",
					args[0])
			}
			declarations, err := c.loadAlone(cmd.Context(), file)
			if err != nil {
				return err
			}
			rendered, err := app.Render(declarations, id)
			if err == nil {
				_, err = c.stdout.Write(rendered)
			}
			return err
		},
	}
	fileFlag(cmd, &file)
	return cmd
}
