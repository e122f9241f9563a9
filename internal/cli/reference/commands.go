package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"holdfast/internal/cli"
)

const (
	sharedHeading = "Shared flags"
	// longestRepeated is the length of a flag's entry that is repeated for each command that takes it.
	longestRepeated = 72
)

// commandsPage describes a flag once if several commands take it, and there is much to say.
type commandsPage struct {
	strings.Builder
	// shared are the entries of such flags.
	shared []string
}

func commands() string {
	all := listed(cli.Commands())
	page := &commandsPage{shared: sharedFlags(all)}
	fmt.Fprintf(&page.Builder, "## %s\n", sharedHeading)
	page.list(page.shared)
	for _, cmd := range all {
		page.command(cmd)
	}
	return page.String()
}

// listed returns the commands under one, in the order of the help.
func listed(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		all = append(all, cmd)
		if cmd.Name() != "completion" { // its commands are the shells
			all = append(all, listed(cmd)...)
		}
	}
	return all
}

func sharedFlags(all []*cobra.Command) (shared []string) {
	uses := map[string]int{}
	for _, cmd := range all {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			entry := describeFlag(flag)
			uses[entry]++
			if uses[entry] == 2 && len(entry) > longestRepeated {
				shared = append(shared, entry)
			}
		})
	}
	return shared
}

func (p *commandsPage) command(cmd *cobra.Command) {
	name := strings.TrimPrefix(cmd.CommandPath(), "holdfast ")
	level := "##" + strings.Repeat("#", strings.Count(name, " "))
	fmt.Fprintf(&p.Builder, "\n%s %s\n\n", level, name)
	if _, arguments, takesAny := strings.Cut(cmd.Use, " "); takesAny {
		fmt.Fprintf(&p.Builder, "`%s %s`: ", name, arguments)
	}
	fmt.Fprintf(&p.Builder, "%s.\n", markdown(cmd.Short))

	var entries, links []string
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if entry := describeFlag(flag); slices.Contains(p.shared, entry) {
			links = append(links, link("`--"+flag.Name+"`", sharedHeading))
		} else {
			entries = append(entries, entry)
		}
	})
	if len(links) > 0 {
		entries = append(entries, strings.Join(links, ", "))
	}
	p.list(entries)
}

func (p *commandsPage) list(entries []string) {
	if len(entries) > 0 {
		fmt.Fprintf(&p.Builder, "\n- %s\n", strings.Join(entries, "\n- "))
	}
}

func describeFlag(flag *pflag.Flag) string {
	value, help := pflag.UnquoteUsage(flag)
	text := "`" + strings.TrimSpace("--"+flag.Name+" "+value) + "`: " + markdown(help)
	switch flag.DefValue {
	case "", "false", "0", "0s", "[]", "text":
		return text
	}
	return text + " (default: " + flag.DefValue + ")"
}
