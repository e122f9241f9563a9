package desired

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

// CheckWayBack returns a *rollout.Refusal if some of the earlier content cannot be restored.
// It returns as doubts the secrets that the caller cannot read, and that the handlers may.
func CheckWayBack(
	ctx context.Context,
	way *rollout.WayBack,
	rollouts *rollout.Service,
	reader *secrets.Reader,
) (doubts []string, err error) {
	obstacles, doubts := checkSecrets(ctx, way, reader)
	obstacles = append(obstacles, checkFields(way)...)
	if len(obstacles) > 0 {
		return nil, &rollout.Refusal{Reason: "the revision before cannot be restored: " + strings.Join(obstacles, "; ")}
	}
	if way.File != nil || way.To != nil && len(way.Added()) == 0 {
		return doubts, nil
	}
	records, err := rollouts.Touched(ctx, way)
	if err != nil {
		return nil, err
	}
	return doubts, checkAdded(way, records)
}

func checkSecrets(ctx context.Context, way *rollout.WayBack, reader *secrets.Reader) (obstacles, doubts []string) {
	var refs []spec.SecretRef
	if file := way.File; file != nil {
		for _, name := range slices.Sorted(maps.Keys(file.Secrets)) {
			refs = append(refs, file.Secrets[name])
		}
	}
	if way.To != nil {
		stillDeclared := slices.Collect(maps.Values(way.From.Withheld))
		for _, extension := range way.To.Extensions {
			digest, withheld := way.To.Withheld[extension.Name]
			if withheld && !slices.Contains(stillDeclared, digest) {
				obstacles = append(obstacles,
					"the earlier protected settings of "+extension.Name+
						" were written in the declaration, so Holdfast did not keep them")
			}
			refs = append(refs, way.To.SecretsOf(extension)...)
		}
	}
	for _, ref := range slices.DeleteFunc(refs, spec.SecretRef.Varies) {
		_, err := reader.Read(ctx, ref)
		switch {
		case err == nil:
		case secrets.IsRevoked(err):
			obstacles = append(obstacles, azure.OneLine(err.Error()))
		default:
			doubts = append(doubts, azure.OneLine(err.Error()))
		}
	}
	return slices.Compact(obstacles), slices.Compact(doubts)
}

// checkFields finds the fields that the revision was the first to declare.
// One that is left out is left as it is, and not put back.
func checkFields(way *rollout.WayBack) (obstacles []string) {
	if way.To == nil {
		return nil
	}
	for _, earlier := range way.To.Extensions {
		i := slices.IndexFunc(way.From.Extensions, func(e spec.Extension) bool {
			return drift.Key(e.Name) == drift.Key(earlier.Name)
		})
		if i < 0 || earlier.Absent || way.From.Extensions[i].Presence {
			continue
		}
		before := declaredFields(way.To, earlier)
		fields := slices.DeleteFunc(declaredFields(way.From, way.From.Extensions[i]), func(field string) bool {
			return slices.Contains(before, field)
		})
		if len(fields) > 0 {
			obstacles = append(obstacles,
				"it did not declare "+phrase.List(fields, len(fields))+" of "+earlier.Name+
					", so Holdfast never knew what to put back")
		}
	}
	return obstacles
}

func declaredFields(set *state.StoredSet, e spec.Extension) (fields []string) {
	add := func(field string, declared bool) {
		if declared {
			fields = append(fields, field)
		}
	}
	add("version", e.Version != "")
	add("settings", e.Settings != nil)
	add("protectedSettings", e.ProtectedSettings != nil || e.FromKeyVault != nil || set.Withheld[e.Name] != "")
	add("provisionAfter", e.ProvisionAfter != nil)
	add("autoUpgradeMinorVersion", e.AutoUpgradeMinorVersion != nil)
	add("enableAutomaticUpgrade", e.EnableAutomaticUpgrade != nil)
	add("suppressFailures", e.SuppressFailures != nil)
	return fields
}

// checkAdded is for the extensions that the revision before did not declare.
// They can only be removed, and only where they were added.
func checkAdded(way *rollout.WayBack, records []*state.Record) error {
	changedOn := map[string][]string{}
	removable := false
	for _, record := range records {
		origins, err := record.Origins()
		if err != nil {
			return err
		}
		for _, origin := range origins {
			switch {
			case origin.Set != way.Ref.Name || !fleet.HasName(way.Added(), origin.Name):
			case origin.Added == "":
				changedOn[origin.Name] = append(changedOn[origin.Name], record.Target.Short())
			default:
				removable = true
			}
		}
	}
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(changedOn)) {
		unknown = append(unknown, "what "+name+" was before on "+phrase.List(slices.Compact(changedOn[name]), 5))
	}
	switch {
	case len(unknown) > 0:
		return &rollout.Refusal{
			Reason: "Holdfast never knew " + strings.Join(unknown, ", nor ") + "; declare the earlier content instead",
		}
	case way.To == nil && !removable:
		return &rollout.Refusal{Reason: "Holdfast knows no finished revision before this one, and this one has added nothing; " +
			"abort it, or declare the earlier content"}
	}
	return nil
}

// RollBack is onFailure: rollback. Where there is no way back the revision stays stopped, and its record says why.
func (r *Resolver) RollBack(ctx context.Context, ref state.RevisionRef, action state.Action) (done bool, err error) {
	way, err := r.Rollouts.WayBack(ctx, ref)
	switch {
	case err != nil:
	case way.Established:
		// One new scale set's failure says little against what the whole fleet runs.
		err = &rollout.Refusal{Reason: "the same content has finished a rollout before, " +
			"so it is not rolled back automatically; holdfast rollout undo does that"}
	case way.PassesOver && (way.To == nil || len(way.Added()) > 0):
		err = &rollout.Refusal{Reason: "it would remove what an earlier revision has brought, which did not finish and did not fail, " +
			"so it is not rolled back automatically; holdfast rollout undo does that"}
	default:
		_, err = CheckWayBack(ctx, way, r.Rollouts, r.Secrets)
	}
	if refusal, refused := errors.AsType[*rollout.Refusal](err); refused {
		action.Action = "no undo"
		action.Reason = refusal.Reason
		return false, r.Rollouts.Note(ctx, ref, action)
	}
	if err != nil {
		return false, err
	}
	return true, r.Rollouts.Undo(ctx, way, action)
}
