package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"holdfast"
)

// explainedCode is one entry of the manual's page of condition codes.
type explainedCode struct {
	name, meaning, remedy string
}

func (c *cli) codes() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "codes [CODE…]",
		Short: "Say what the code of a reason means, and what to do",
		Long: "Say what the code of a reason means, and what to do about it. Without a CODE, list them all.\n" +
			"plan, apply, explain and status print the code in brackets after each reason.\n" +
			"The same text is in the manual, as docs/reference/conditions.md.",
		Example: "  holdfast codes AccessDenied\n  holdfast codes",
		RunE: func(_ *cobra.Command, names []string) error {
			codes, err := findCodes(names)
			for _, code := range codes {
				c.out.Line("%s: %s", code.name, code.meaning)
				c.out.Line("    What to do: %s", code.remedy)
			}
			return err
		},
	}
	cmd.ValidArgsFunction = func(
		*cobra.Command,
		[]string,
		string,
	) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, code := range explainedCodes() {
			names = append(names, code.name)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

// findCodes returns every code if none is named. A name may be in any letter case, and in its brackets.
func findCodes(names []string) ([]explainedCode, error) {
	all := explainedCodes()
	if len(names) == 0 {
		return all, nil
	}
	var found []explainedCode
	for _, name := range names {
		bare := strings.Trim(name, "[]")
		i := slices.IndexFunc(all, func(code explainedCode) bool { return strings.EqualFold(code.name, bare) })
		if i < 0 {
			return nil, fmt.Errorf("this release has no code %.60q; holdfast codes lists them all", name)
		}
		found = append(found, all[i])
	}
	return found, nil
}

// explainedCodes reads the page, where each code is a heading with a line for its meaning and one for its remedy.
func explainedCodes() []explainedCode {
	page := strings.NewReplacer("\r", "", "`", "").Replace(holdfast.Conditions)
	var codes []explainedCode
	for _, entry := range strings.Split(page, "\n### ")[1:] {
		lines := strings.Split(entry, "\n")
		codes = append(codes, explainedCode{name: lines[0], meaning: lines[1], remedy: lines[2]})
	}
	return codes
}
