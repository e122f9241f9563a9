package cli

import (
	"context"
	"fmt"

	"holdfast/internal/report"
	"holdfast/internal/spec"
	"holdfast/internal/spec/compare"
	"holdfast/internal/spec/publish"
)

// diffReport is the JSON output of publish --diff.
type diffReport struct {
	Version int `json:"version"`
	// From is absent for the first revision.
	From    *publish.Origin      `json:"from,omitempty"`
	To      publish.Origin       `json:"to"`
	Changes []compare.Difference `json:"changes"`
}

// diffRevisions compares two revisions, or one with the revision that it replaced.
// Without any, it shows the last change.
func (c *cli) diffRevisions(ctx context.Context, archive *publish.Archive, prefixes []string, output format) error {
	origins, err := comparedRevisions(ctx, archive, prefixes)
	if err != nil {
		return err
	}
	diff := diffReport{Version: 1, To: origins[len(origins)-1]}
	from := ""
	if len(origins) == 2 {
		diff.From = &origins[0]
		from = diff.From.Revision
	}
	if diff.Changes, err = changesBetween(ctx, archive, from, diff.To.Revision); err != nil {
		return err
	}
	if output == asJSON {
		return report.JSON(c.stdout, diff)
	}
	if diff.From != nil {
		c.out.Line("From %s", report.Published(diff.From.Entry))
	}
	c.out.Line("To   %s", report.Published(diff.To.Entry))
	c.out.Line("")
	c.out.Declarations(diff.Changes)
	return nil
}

// comparedRevisions returns the earlier revision, unless there is none, and then the later.
func comparedRevisions(
	ctx context.Context,
	archive *publish.Archive,
	prefixes []string,
) (origins []publish.Origin, err error) {
	if len(prefixes) == 0 {
		return archive.LastMove(ctx)
	}
	ids := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		if ids[i], err = archive.Find(ctx, prefix); err != nil {
			return nil, err
		}
	}
	origins, err = archive.Origins(ctx, ids...)
	switch {
	case err != nil || len(ids) == 2:
		return origins, err
	case origins[0].At.IsZero():
		return nil, fmt.Errorf("nothing says which version %s replaced; name two, from holdfast publish --list", ids[0])
	case origins[0].Previous == "":
		return origins, nil
	}
	return archive.Origins(ctx, origins[0].Previous, ids[0])
}

// changesBetween takes "" for no earlier revision.
func changesBetween(ctx context.Context, archive *publish.Archive, from, to string) ([]compare.Difference, error) {
	var before *spec.Declarations
	if from != "" {
		earlier, err := archive.Revision(ctx, from)
		if err != nil {
			return nil, err
		}
		before = earlier.Declarations
	}
	later, err := archive.Revision(ctx, to)
	if err != nil {
		return nil, err
	}
	return compare.Declarations(before, later.Declarations), nil
}
