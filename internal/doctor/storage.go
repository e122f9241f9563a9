package doctor

import (
	"context"
	"errors"
	"fmt"

	"holdfast/internal/app"
	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/internal/spec/publish"
	"holdfast/internal/state"
)

func (e *exam) state(ctx context.Context) {
	location := e.app.State
	remedy := "check HOLDFAST_STATE, and the folder's permissions"
	if config.IsURL(location) {
		if !e.mayCall() {
			return
		}
		remedy = `check HOLDFAST_STATE, and that the identity has the role "Storage Blob Data Contributor" on the container`
	}
	shared, err := e.app.Records.Fleet(ctx)
	if errors.Is(err, state.ErrUnreadable) {
		remedy = "restore the record from an earlier version, or upgrade Holdfast; deleting it ends all pauses"
	}
	if err != nil {
		e.add(Failed, err.Error(), remedy)
		return
	}
	e.shared = shared
	if err := e.app.ProbeState(ctx); err != nil {
		e.add(Failed, err.Error(), remedy)
		return
	}
	e.ok(location + " can be read and written")
}

// deployedSource is where the handlers last read their declarations, or "".
func (e *exam) deployedSource() string {
	if e.shared == nil || e.shared.Deployment == nil {
		return ""
	}
	return e.shared.Deployment.Source
}

func (e *exam) source(ctx context.Context) {
	location := e.app.Settings.Declarations
	source, err := e.app.Source(location)
	switch {
	case location == "":
		e.add(Failed, "HOLDFAST_DECLARATIONS is not set",
			"set it to the deployment's container, or to a file or folder")
		return
	case err != nil:
		e.add(Failed, err.Error(), "correct HOLDFAST_DECLARATIONS")
		return
	case config.IsURL(location) && !e.mayCall():
		return
	case source.IsPublished():
		e.published(ctx, source)
	default:
		if e.declarations, err = source.Load(ctx, true); err != nil {
			e.add(Failed, err.Error(), "run holdfast validate, and fix what it lists")
		} else {
			e.ok(phrase.Count(e.declarations.Count(), "valid declaration") + " in " + source.Location)
		}
	}
	if deployed := e.deployedSource(); deployed != "" && deployed != source.Location {
		e.add(Warning, "the handlers read other declarations, in "+deployed, "set HOLDFAST_DECLARATIONS to that")
	}
}

func (e *exam) published(ctx context.Context, source *app.Source) {
	const republish = "run holdfast publish -f PATH, or holdfast publish --rollback VERSION"
	shared := e.shared
	if shared == nil {
		shared = &state.Fleet{}
	}
	now, err := source.CurrentVersion(ctx, shared)
	switch {
	case errors.Is(err, publish.ErrNothing):
		e.add(Failed, "nothing has been published to "+source.Location, "run holdfast publish -f PATH")
	case errors.Is(err, publish.ErrUnusable):
		e.add(Failed, err.Error(), republish)
	case err != nil:
		e.add(Failed, err.Error(),
			`check HOLDFAST_DECLARATIONS, and that the identity has the role "Storage Blob Data Reader" on the container`)
	case now.Damage != nil:
		e.declarations = now.Declarations
		e.add(Failed, fmt.Sprintf("%v; the handlers keep to version %s", now.Damage, now.ID), republish)
	default:
		e.declarations = now.Declarations
		e.ok(fmt.Sprintf("version %s is current, with %s",
			now.ID, phrase.Count(now.Declarations.Count(), "declaration")))
	}
}
