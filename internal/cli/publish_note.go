package cli

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"holdfast/internal/app"
	"holdfast/internal/spec/publish"
)

// noteFor fills in what the flags leave out of a note. The path is empty for a rollback.
func noteFor(ctx context.Context, a *app.App, given publish.Note, path string) publish.Note {
	note := given
	if note.Author == "" {
		note.Author = a.Actor(ctx)
	}
	if path != "" && note.Commit == "" {
		commit, subject := lastCommit(ctx, path)
		note.Commit = commit
		note.Message = cmp.Or(note.Message, subject)
	}
	return note
}

// lastCommit returns the commit that is checked out where a path lies, or nothing if git cannot tell.
// If the path differs from it, the commit ends in -dirty and has no subject.
func lastCommit(ctx context.Context, path string) (commit, subject string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	dir, name := path, "."
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		dir, name = filepath.Dir(path), filepath.Base(path)
	}
	git := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "git",
			append([]string{"--no-optional-locks", "--literal-pathspecs"}, args...)...)
		cmd.Dir = dir
		output, err := cmd.Output()
		return strings.TrimSpace(string(output)), err
	}
	head, err := git("log", "-1", "--no-show-signature", "--format=%H %s")
	if err != nil {
		return "", ""
	}
	commit, subject, _ = strings.Cut(head, " ")
	changes, err := git("status", "--porcelain", "--untracked-files=all", "--ignored", "--", name)
	if err != nil || changes != "" {
		return commit + "-dirty", ""
	}
	return commit, subject
}

// originsOf says who published some versions, as far as HOLDFAST_DECLARATIONS can be read.
func (c *cli) originsOf(ctx context.Context, a *app.App, ids []string) []publish.Origin {
	origins := make([]publish.Origin, len(ids))
	for i, id := range ids {
		origins[i].Revision = id
	}
	source, err := a.Source(a.Settings.Declarations)
	if len(ids) == 0 || err != nil || !source.IsPublished() {
		return origins
	}
	archive, err := source.Archive()
	if err != nil {
		return origins
	}
	known, err := archive.Origins(ctx, ids...)
	if err != nil {
		c.notes.Notice("cannot tell who published the declarations: " + err.Error())
		return origins
	}
	return known
}
