package state

import (
	"context"

	"holdfast/internal/state/bundle"
)

// Listed reads the records of one folder as they were when it was listed, or later, in few calls.
// What is to be changed, or must be fresh, is read from the Records that made it.
type Listed struct {
	*bundle.Folder
	records *Records
}

// ListTargets lists the records of one subscription, or of Declared.
func (r *Records) ListTargets(ctx context.Context, subscription string) (*Listed, error) {
	return r.listed(ctx, "targets/"+subscription+"/")
}

// ListRevisions lists the records of all revisions.
func (r *Records) ListRevisions(ctx context.Context) (*Listed, error) {
	return r.listed(ctx, "revisions/")
}

// WithRolloutsListed returns the records with lineages and revisions as they are listed now.
// What cannot be listed is read as usual.
func (r *Records) WithRolloutsListed(ctx context.Context) *Records {
	for _, prefix := range []string{"lineages/", "revisions/"} {
		if listed, err := r.listed(ctx, prefix); err == nil {
			r = listed.records
		}
	}
	return r
}

func (r *Records) listed(ctx context.Context, prefix string) (*Listed, error) {
	folder, err := bundle.Open(ctx, r.store, prefix)
	if err != nil {
		return nil, err
	}
	return &Listed{Folder: folder, records: New(folder)}, nil
}

// Records returns the records as they were listed.
func (l *Listed) Records() *Records { return l.records }
