package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"holdfast/internal/config"
	"holdfast/internal/spec"
)

var completionExamples = map[string]string{
	"bash":       "  source <(holdfast completion bash)",
	"zsh":        `  holdfast completion zsh > "${fpath[1]}/_holdfast"`,
	"fish":       "  holdfast completion fish > ~/.config/fish/completions/holdfast.fish",
	"powershell": "  holdfast completion powershell | Out-String | Invoke-Expression",
}

// addCompletion adds the commands completion and help, and says what the
// others' arguments complete to. It is called once the others are there.
func addCompletion(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		complete(cmd)
	}
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Short = "Print a command's help"
			cmd.Example = "  holdfast help plan"
		case "completion":
			cmd.Short = "Print a completion script for bash, zsh, fish or powershell"
			cmd.Example = completionExamples["bash"]
			// Only a command that runs has its arguments checked; this one would print its help as the script.
			cmd.RunE = func(*cobra.Command, []string) error {
				return errors.New("name the shell: bash, zsh, fish or powershell")
			}
			for _, shell := range cmd.Commands() {
				shell.Example = completionExamples[shell.Name()]
			}
		}
	}
}

// complete goes by the words of a command's help: files are offered only for a
// PATH, FILE or FOLDER, and declarations for a TARGET or KIND/NAME.
func complete(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		placeholder, _ := pflag.UnquoteUsage(flag)
		if !slices.Contains([]string{"", "PATH", "FILE", "FOLDER"}, placeholder) {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.NoFileCompletions) // fails where the flag has choices of its own
		}
	})
	switch {
	case cmd.ValidArgsFunction != nil || cmd.ValidArgs != nil || strings.Contains(cmd.Use, "[FILE"):
	case strings.Contains(cmd.Use, "TARGET") || strings.Contains(cmd.Use, "/NAME"):
		cmd.ValidArgsFunction = completeTargets
	default:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, sub := range cmd.Commands() {
		complete(sub)
	}
}

// completeTargets offers the declarations that the command can take. It reads
// local files only, since a key press must not sign in to Azure.
func completeTargets(
	cmd *cobra.Command,
	given []string,
	start string,
) (offered []cobra.Completion, _ cobra.ShellCompDirective) {
	var path string
	if flag := cmd.Flags().Lookup("file"); flag != nil {
		path = flag.Value.String()
	}
	path = cmp.Or(path, os.Getenv("HOLDFAST_DECLARATIONS"))
	if path == "" || config.IsURL(path) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	declarations, err := spec.Load(path)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	if !slices.Contains([]string{"render", "history", "report"}, cmd.Name()) {
		for _, set := range declarations.DeclaredSets() {
			names = append(names, "ExtensionSet/"+set.Name)
		}
	}
	if !slices.Contains([]string{"export", "report"}, cmd.Name()) {
		for _, target := range declarations.Targets {
			names = append(names, target.Head().ID().String())
		}
	}
	for _, name := range names {
		if strings.HasPrefix(strings.ToLower(name), strings.ToLower(start)) && !slices.Contains(given, name) {
			offered = append(offered, name)
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}

// completeRollouts offers the local declarations, and the rollouts in a folder's state, with or without their kind.
func completeRollouts(
	cmd *cobra.Command,
	given []string,
	start string,
) (offered []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(given) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	names, _ := completeTargets(cmd, nil, "")
	if a, err := open(); err == nil && !config.IsURL(a.State) {
		recorded, _ := a.RolloutNames(cmd.Context())
		names = append(names, recorded...)
	}
	starts := func(name string) bool { return strings.HasPrefix(strings.ToLower(name), strings.ToLower(start)) }
	for _, name := range names {
		_, bare, _ := strings.Cut(name, "/")
		if starts(name) {
			offered = append(offered, name)
		} else if starts(bare) {
			offered = append(offered, bare)
		}
	}
	slices.Sort(offered)
	return slices.Compact(offered), cobra.ShellCompDirectiveNoFileComp
}

// choices makes a flag required, and has shells complete it.
func choices(cmd *cobra.Command, flag string, values []string) {
	// Both fail only for a flag that does not exist.
	_ = cmd.MarkFlagRequired(flag)
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}
