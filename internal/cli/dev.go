package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/config"
	"holdfast/internal/demo"
	"holdfast/internal/report"
)

func (c *cli) dev() *cobra.Command {
	var options demo.DevOptions
	cmd := &cobra.Command{
		Use:   "dev [-f PATH] [--fleet FILE]",
		Short: "Run a local Azure, to try your declarations on",
		Long: "Keep a local Azure and the handlers running, and print the settings that point other commands at them.\n" +
			"Under those settings no command reaches real Azure, and the commands below simulate faults and changes.",
		Example: "  holdfast dev -f examples/ > dev.env\n  holdfast dev -f fleet/ --fleet shape.json > dev.env",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			return demo.Dev(cmd.Context(), c.stdout, c.stderr, self, options)
		},
	}
	cmd.Flags().VarP((*singlePath)(&options.Declarations), "file", "f",
		"declarations: a file or a folder (default: a built-in sample)")
	cmd.Flags().Var((*singlePath)(&options.Fleet), "fleet", "copy the fleet that dev capture saved in this `FILE`")
	cmd.AddCommand(c.devCapture(), c.devFail(), c.devRotate(), c.devRemove(), c.devAdd(), c.devSkip())
	return cmd
}

// askDev has the running dev carry out an action, and prints what it did.
func (c *cli) askDev(cmd *cobra.Command, action demo.Action) error {
	settings, err := config.Load()
	if err != nil {
		return err
	}
	lines, err := demo.Ask(cmd.Context(), settings, action)
	for _, line := range lines {
		c.out.Line("%s", report.Plain(line))
	}
	return err
}

func (c *cli) devFail() *cobra.Command {
	var action demo.Fail
	cmd := &cobra.Command{
		Use:     "fail EXTENSION [VERSION]",
		Short:   "Make an extension, or one version of it, fail when it runs",
		Example: "  holdfast dev fail AzureMonitorLinuxAgent 1.34\n  holdfast dev fail AzureMonitorLinuxAgent --undo",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			action.Extension = args[0]
			action.Version = strings.Join(args[1:], "")
			return c.askDev(cmd, action)
		},
	}
	cmd.Flags().StringVar(&action.Target, "target", "", "fail only on this `TARGET`")
	cmd.Flags().BoolVar(&action.Undo, "undo", false, "let every version of the extension work again, everywhere")
	cmd.MarkFlagsMutuallyExclusive("target", "undo")
	return cmd
}

func (c *cli) devRotate() *cobra.Command {
	return &cobra.Command{
		Use:     "rotate SECRET",
		Short:   "Give a secret a new version",
		Long:    "Give a secret a new version, whose event starts a rotation.\nSECRET is its name in a declaration or in its vault, or its URL.",
		Example: "  holdfast dev rotate token",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.askDev(cmd, demo.Rotate{Secret: args[0]})
		},
	}
}

func (c *cli) devRemove() *cobra.Command {
	var action demo.Remove
	cmd := &cobra.Command{
		Use:   "remove [TARGET]",
		Short: "Remove an extension, as another writer",
		Long: "Write a scale set's model without one extension, as Terraform or CAPZ would.\n" +
			"Without a target it takes the first scale set that has the extension.\n\n" + targetHelp,
		Example: "  holdfast dev remove\n  holdfast dev remove web --extension agent --times 4",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			action.Target = strings.Join(args, "")
			return c.askDev(cmd, action)
		},
	}
	cmd.Flags().StringVar(&action.Extension, "extension", "",
		"the `NAME` of the extension (default: the first that is enforced)")
	cmd.Flags().IntVar(&action.Times, "times", 1, "remove it again whenever it is back, up to this `COUNT` in all")
	return cmd
}

func (c *cli) devAdd() *cobra.Command {
	var action demo.Add
	var tags []string
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a scale set or a machine",
		Long: "Add a target without the declared extensions, as another writer. NAME may be GROUP/NAME, vm:NAME or arc:NAME.\n" +
			"What is not given is taken from --like, or from the first target that a declaration matches.",
		Example: "  holdfast dev add checkout\n  holdfast dev add rg-prod-eu/checkout --location westeurope --tag ring=canary",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			action.Name = args[0]
			action.Tags = map[string]string{}
			for _, tag := range tags {
				name, value, _ := strings.Cut(tag, "=")
				if name == "" {
					return fmt.Errorf("--tag cannot be %.40q; give NAME=VALUE", tag)
				}
				action.Tags[name] = value
			}
			return c.askDev(cmd, action)
		},
	}
	cmd.Flags().StringVar(&action.Like, "like", "", "take the group, location, OS and tags of this `TARGET`")
	cmd.Flags().StringVar(&action.Location, "location", "", "its `REGION`")
	cmd.Flags().StringVar((*string)(&action.OS), "os", "", "its operating `SYSTEM`: linux or windows")
	cmd.Flags().StringArrayVar(&tags, "tag", nil, "give it the tag `NAME=VALUE`; may be repeated")
	return cmd
}

func (c *cli) devSkip() *cobra.Command {
	return &cobra.Command{
		Use:   "skip [DURATION]",
		Short: "Put the local clock forward, to skip a soak or reach a window",
		Long: "Put the clock of the local Azure, its handlers and your commands forward, and run a sweep.\n" +
			"The default is the longest soak that is declared, which ends any soak that has begun.",
		Example: "  holdfast dev skip\n  holdfast dev skip 9h",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var action demo.Skip
			if len(args) > 0 {
				by, err := time.ParseDuration(args[0])
				if err != nil || by <= 0 {
					return fmt.Errorf("cannot skip %.40q; give a time such as 30m or 48h", args[0])
				}
				action.By = by
			}
			return c.askDev(cmd, action)
		},
	}
}
