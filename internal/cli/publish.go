package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/config"
	"holdfast/internal/report"
	"holdfast/internal/spec/compare"
	"holdfast/internal/spec/publish"
)

type publishFlags struct {
	file, to             string
	list, rollback, diff bool
	note                 publish.Note
	output               format
}

func (f publishFlags) check(args []string) error {
	most := 0
	if f.rollback {
		most = 1
	} else if f.diff {
		most = 2
	}
	switch {
	case f.file == "" && !f.list && !f.rollback && !f.diff:
		return errors.New("give -f PATH, --list or --rollback; --diff compares published versions")
	case len(args) > most || slices.Contains(args, ""):
		return errors.New("only --rollback takes an argument: one version; and --diff takes up to two")
	case config.IsURL(f.file):
		return errors.New("-f is the file or folder to publish; --to says where")
	case (f.list || f.diff) && f.note != publish.Note{}:
		return errors.New("--author, --commit and --message go with -f or --rollback")
	}
	return nil
}

func (c *cli) publish() *cobra.Command {
	var flags publishFlags
	cmd := &cobra.Command{
		Use:   "publish -f PATH | --list | --diff [VERSION [VERSION]] | --rollback [VERSION]",
		Short: "Give declarations to the deployment, as one version",
		Long: "Validate declarations, store them as one published version, make it the current one, and print what has changed.\n" +
			"The deployment takes it up at its next event or sweep (its periodic check); holdfast resync --all starts now.",
		Example: "  holdfast publish -f fleet/ --message 'Raise the agent to 3.3'\n  holdfast publish --list\n" +
			"  holdfast publish --diff 4f0c 91ab\n  holdfast publish --rollback",
		Args: func(_ *cobra.Command, args []string) error { return flags.check(args) },
		RunE: func(cmd *cobra.Command, args []string) error { return c.runPublish(cmd.Context(), flags, args) },
	}
	cmd.Flags().VarP((*singlePath)(&flags.file), "file", "f", "the file or folder to publish")
	cmd.Flags().Var((*singlePath)(&flags.to), "to",
		"a Blob container's URL, or a folder (default $HOLDFAST_DECLARATIONS)")
	cmd.Flags().BoolVar(&flags.list, "list", false, "list the published versions, the latest first")
	cmd.Flags().BoolVar(&flags.diff, "diff", false,
		"compare two versions, or one with its predecessor (default: the current one)")
	cmd.Flags().BoolVar(&flags.rollback, "rollback", false, "go back to the version named, or else to the one before")
	cmd.Flags().StringVar(&flags.note.Author, "author", "", "the `NAME` to record (default: whoever runs this)")
	cmd.Flags().StringVar(&flags.note.Commit, "commit", "",
		"the `COMMIT` to record (default: the one that git has checked out at PATH)")
	cmd.Flags().StringVarP(&flags.note.Message, "message", "m", "",
		"the `TEXT` to record (default: that commit's subject)")
	cmd.MarkFlagsMutuallyExclusive("file", "list", "diff", "rollback")
	outputFlag(cmd, &flags.output)
	return cmd
}

func (c *cli) runPublish(ctx context.Context, flags publishFlags, args []string) error {
	a, err := open()
	if err != nil {
		return err
	}
	archive, err := openArchive(a, flags.to)
	switch {
	case err != nil:
		return err
	case flags.list:
		return c.listRevisions(ctx, archive, flags.output)
	case flags.diff:
		return c.diffRevisions(ctx, archive, args, flags.output)
	}
	archive = archive.WithNote(noteFor(ctx, a, flags.note, flags.file))
	var move publish.Move
	if flags.rollback {
		move, err = archive.Rollback(ctx, strings.Join(args, ""), time.Now())
	} else {
		move, err = c.publishPath(ctx, archive, flags.file)
	}
	if err != nil {
		return err
	}
	return c.showMove(ctx, archive, move, flags)
}

func openArchive(a *app.App, location string) (*publish.Archive, error) {
	location = cmp.Or(location, a.Settings.Declarations)
	if location == "" {
		return nil, errors.New("nowhere to publish to: give --to, or set HOLDFAST_DECLARATIONS as the deployment has it")
	}
	source, err := a.Source(location)
	if err != nil {
		return nil, err
	}
	return source.Archive()
}

func (c *cli) publishPath(ctx context.Context, archive *publish.Archive, path string) (publish.Move, error) {
	revision, err := publish.Prepare(path)
	if err != nil {
		return publish.Move{}, err
	}
	if err := c.review(revision.Declarations); err != nil {
		return publish.Move{}, err
	}
	return archive.Publish(ctx, revision, time.Now())
}

// moveReport is the JSON output of publish and of a rollback.
type moveReport struct {
	Version  int    `json:"version"`
	Revision string `json:"revision"`
	Previous string `json:"previous"`
	Changed  bool   `json:"changed"`
	// Changes are null if the previous revision cannot be read.
	Changes []compare.Difference `json:"changes"`
}

func (c *cli) showMove(ctx context.Context, archive *publish.Archive, move publish.Move, flags publishFlags) error {
	changed := move.From != move.To || move.Fixed
	if move.Fixed {
		c.notes.Notice("a damaged published version, or the pointer to it, was written anew")
	}
	changes, err := changesBetween(ctx, archive, move.From, move.To)
	if err != nil {
		c.notes.Notice("cannot show what has changed: " + err.Error())
	}
	verb := "Published"
	if flags.rollback {
		verb = "Rolled back to"
	}
	switch {
	case flags.output == asJSON:
		return report.JSON(c.stdout, moveReport{1, move.To, move.From, changed, changes})
	case !changed:
		c.out.Line("Version %s is current already; nothing was written.", move.To)
	default:
		if err == nil {
			c.out.Declarations(changes)
			c.out.Line("")
		}
		c.out.Line(
			"%s version %s. Handlers take it up at their next message or sweep, or now with holdfast resync --all.",
			verb, move.To)
	}
	return nil
}

// revisionsReport is the JSON output of publish --list.
type revisionsReport struct {
	Version   int             `json:"version"`
	Current   string          `json:"current"`
	Revisions []publish.Entry `json:"revisions"`
}

// listRevisions shows what there is to go back to even when the pointer is damaged.
func (c *cli) listRevisions(ctx context.Context, archive *publish.Archive, output format) error {
	current, entries, err := archive.List(ctx)
	if output == asJSON && len(entries) > 0 {
		return cmp.Or(report.JSON(c.stdout, revisionsReport{1, current, entries}), err)
	}
	for _, entry := range entries {
		what := report.Moved(entry)
		if entry.Revision == current {
			what, current = what+", current", ""
		}
		c.out.Line("%s  %s%s", report.Plain(entry.Revision), what, report.Noted(entry.Note))
	}
	return err
}
