// Package cli is the command line: one file to a command or two.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/config"
	"holdfast/internal/drift"
	"holdfast/internal/report"
	"holdfast/internal/spec"
	"holdfast/internal/spec/wellknown"
)

// version is set by the linker.
var version = "dev"

// The exit codes.
const (
	exitAsDeclared = 0
	exitError      = 1
	exitDiffers    = 2
)

// cli is one run of the program.
type cli struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// out takes results, and notes everything else.
	out, notes *report.Printer
	exit       int
}

// Run carries out a command line, and returns the exit code.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := &cli{
		stdin:  stdin,
		stdout: stdout,
		stderr: stderr,
		out:    report.NewPrinter(stdout),
		notes:  report.NewPrinter(stderr),
	}
	root := c.root()
	root.SetArgs(args)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	err := cmp.Or(root.ExecuteContext(ctx), c.out.Err())
	if code := c.out.WorstCode(); code != "" {
		c.notes.Notice("for what a code in brackets means, and what to do, run: holdfast codes " + string(code))
	}
	if err != nil {
		if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		} else if startsWithUnknownCommand(root, args) {
			err = fmt.Errorf("%w; %s", err, suggestCommand(root, args[0]))
		}
		c.notes.Error(err)
		return exitError
	}
	return c.exit
}

// Commands returns the tree of commands, to be described and not run.
func Commands() *cobra.Command { return (&cli{stdout: io.Discard, stderr: io.Discard}).root() }

// root returns every command, in the order and the groups of the help.
func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "holdfast",
		Short: "Keep Azure scale sets and machines running the extensions that you declare",
		Long: "Holdfast keeps the extensions of Azure scale sets, virtual machines and Arc machines as you declare them.\n" +
			"It also provisions Kubernetes clusters, and keeps their cloud config. To start, run holdfast demo.\n\n" +
			"The manual is in docs/, in the release's archive. holdfast codes explains the code that follows a reason.\n" +
			"Exit codes: 0, all is as declared; 2, something is not; 1, an error, or a target failed.",
		Example: "  holdfast demo\n  holdfast inventory SUBSCRIPTION\n  holdfast validate -f fleet/\n  holdfast plan -f fleet/",
		Version: version, SilenceErrors: true, SilenceUsage: true,
		DisableSuggestions: true, SuggestionsMinimumDistance: 2, // cobra's own take several lines
	}
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Try it", c.demo(), c.dev())
	group("Declare", c.importFrom(), c.export(), c.validate(), c.render(), c.schema())
	group("Compare and correct", c.plan(), c.apply())
	group("Operate", c.publish(), c.rollout(), c.resync(), c.pause(), c.resume(), c.closeConflict(), c.doctor(),
		c.deadletters())
	group("Look into it", c.inventory(), c.explain(), c.codes(), c.status(), c.history(), c.report())
	group("Deploy", c.pack(), c.serve())
	root.AddCommand(c.version())
	addCompletion(root)
	return root
}

func startsWithUnknownCommand(root *cobra.Command, args []string) bool {
	_, _, err := root.Find(args[:min(1, len(args))])
	return err != nil
}

func suggestCommand(root *cobra.Command, typed string) string {
	if near := root.SuggestionsFor(typed); len(near) > 0 {
		return "did you mean " + strings.Join(near, " or ") + "?"
	}
	return "see holdfast --help"
}

// weigh raises the exit code to what a target's status calls for.
func (c *cli) weigh(status drift.Status) {
	switch {
	case status == drift.Failed:
		c.exit = exitError
	case !status.AsDeclared() && c.exit == exitAsDeclared:
		c.exit = exitDiffers
	}
}

func open() (*app.App, error) {
	settings, err := config.Load()
	if err != nil {
		return nil, err
	}
	return app.Open(settings)
}

// load reads the declarations that -f or the settings name, and prints their notices.
func (c *cli) load(ctx context.Context, a *app.App, file string) (*spec.Declarations, error) {
	source, err := a.Source(cmp.Or(file, a.Settings.Declarations))
	if err != nil {
		return nil, err
	}
	declarations, err := source.Load(ctx, true)
	if err == nil {
		c.tell(declarations)
	}
	return declarations, err
}

func (c *cli) tell(declarations *spec.Declarations) {
	for _, notice := range slices.Concat(declarations.Notices, wellknown.InDeclarations(declarations),
		declarations.Expiring(time.Now())) {
		c.notes.Notice(notice.String())
	}
}

func fileFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().VarP((*singlePath)(file), "file", "f",
		"declarations: a file, a folder or a Blob URL (default $HOLDFAST_DECLARATIONS)")
}

// singlePath refuses a second -f, which would otherwise silently replace the first.
type singlePath string

func (p *singlePath) String() string { return string(*p) }
func (*singlePath) Type() string     { return "PATH" }

func (p *singlePath) Set(path string) error {
	switch {
	case path == "":
		return errors.New("the path is empty")
	case *p != "" && string(*p) != path: // completion parses the flags twice
		return errors.New("give one path; a folder may hold many files")
	}
	*p = singlePath(path)
	return nil
}

func (c *cli) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  holdfast version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			c.out.Line("holdfast %s (%s, %s/%s)", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
