package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
)

// format is the value of --output.
type format string

const (
	asText       format = "text"
	asJSON       format = "json"
	asCSV        format = "csv"
	asMarkdown   format = "markdown"
	asHTML       format = "html"
	asPrometheus format = "prometheus"
)

// outputFlag adds --output, which takes text, json and whatever else the command has.
func outputFlag(cmd *cobra.Command, output *format, others ...format) {
	*output = asText
	choice := &formatChoice{chosen: output, offered: []string{string(asText), string(asJSON)}}
	for _, other := range others {
		choice.offered = append(choice.offered, string(other))
	}
	cmd.Flags().VarP(choice, "output", "o", phrase.Or(choice.offered))
	// The only error is an unknown flag.
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions(choice.offered, cobra.ShellCompDirectiveNoFileComp))
}

type formatChoice struct {
	chosen  *format
	offered []string
}

func (c *formatChoice) String() string { return string(*c.chosen) }
func (*formatChoice) Type() string     { return "FORMAT" }

func (c *formatChoice) Set(name string) error {
	name = strings.ToLower(name)
	if !slices.Contains(c.offered, name) {
		return errors.New("use " + phrase.Or(c.offered))
	}
	*c.chosen = format(name)
	return nil
}
