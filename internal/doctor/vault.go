package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
	"holdfast/internal/spec"
)

// accessWithin is three of the rarest sweeps.
const accessWithin = time.Hour

// FixedSecrets returns the secrets in use whose URL is the same for every target.
func FixedSecrets(declarations *spec.Declarations) []spec.SecretRef {
	refs := secretsOf(declarations)
	var fixed []spec.SecretRef
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if !refs[name].Varies() {
			fixed = append(fixed, refs[name])
		}
	}
	return fixed
}

func (e *exam) vault(ctx context.Context) {
	switch {
	case e.declarations == nil:
		e.skip("the declarations could not be read")
		return
	case len(secretsOf(e.declarations)) == 0:
		e.ok("the declarations use no secret")
		return
	case !e.mayCall():
		return
	}
	filled, targets := e.fillIn(ctx)
	e.filled = filled
	inUse := *filled
	inUse.Receivers = e.declarations.Receivers // no event need tell of their secrets, which are read for each message
	for _, ref := range FixedSecrets(&inUse) {
		e.secret(ctx, ref)
	}
	if e.isOperator() {
		e.handlersSecrets(ctx)
		e.handlersVaryingSecrets(ctx, targets)
	}
	e.sourceVaults(ctx, filled)
}

// namesVaultByTarget reports whether a secret's URL or a sourceVault has a ${target:…} in it.
func namesVaultByTarget(set *spec.ExtensionSet) bool {
	refs := secretsOf(&spec.Declarations{ExtensionSets: []*spec.ExtensionSet{set}})
	return slices.ContainsFunc(slices.Collect(maps.Values(refs)), spec.SecretRef.Varies) ||
		slices.ContainsFunc(set.Extensions, func(x spec.Extension) bool {
			return x.FromKeyVault != nil && varies(x.FromKeyVault.SourceVault)
		})
}

// fillIn adds a copy of each such declaration for each scale set that it matches, and returns those scale sets too.
func (e *exam) fillIn(ctx context.Context) (filled *spec.Declarations, targets []fleet.ID) {
	filled = &spec.Declarations{
		ExtensionSets: slices.Clone(e.declarations.ExtensionSets),
		Targets:       e.declarations.Targets,
	}
	varying := slices.DeleteFunc(slices.Clone(e.declarations.ExtensionSets), func(set *spec.ExtensionSet) bool {
		return !namesVaultByTarget(set)
	})
	if len(varying) == 0 {
		return filled, nil
	}
	visit := func(page []*fleet.Resource) error {
		for _, set := range page {
			copies := e.fillInFor(set, varying)
			filled.ExtensionSets = append(filled.ExtensionSets, copies...)
			if len(copies) > 0 {
				targets = append(targets, set.ID)
			}
		}
		return nil
	}
	for _, subscription := range e.subscriptions() {
		err := e.manager.ScaleSets(azure.Patient(ctx), fleet.ID{Subscription: subscription}, visit)
		if err != nil {
			e.unread("the targets of subscription "+subscription+", after which secrets are named,", err)
		}
	}
	if len(targets) == 0 {
		e.skip("no target was found for the declarations whose secrets are named after one")
	}
	return filled, targets
}

func (e *exam) fillInFor(set *fleet.Resource, varying []*spec.ExtensionSet) (copies []*spec.ExtensionSet) {
	for _, declared := range varying {
		if !declared.Matches(set) {
			continue
		}
		rest := *declared
		for _, exception := range declared.Excepted(set, e.app.Now()) {
			excepted := func(x spec.Extension) bool { return slices.Contains(exception.Extensions, x.Name) }
			rest.Extensions = slices.DeleteFunc(slices.Clone(rest.Extensions), excepted)
		}
		filled, err := rest.For(set)
		if err != nil {
			e.add(Failed, report.Name(set.ID)+": "+err.Error(), "correct the declaration")
			continue
		}
		copies = append(copies, filled)
	}
	return copies
}

func (e *exam) secret(ctx context.Context, ref spec.SecretRef) {
	found, err := e.app.Vaults.Secret(azure.Patient(ctx), ref)
	if err == nil {
		e.ok(ref.String() + " can be read, at version " + found.Ref.Version)
		return
	}
	failure := azure.AsError(err)
	if e.isOperator() && failure.Kind != azure.Gone {
		// Operators are rightly kept from secrets, by roles or by the network. The handlers' own reads decide.
		e.add(Warning, ref.String()+" is closed to this identity: "+err.Error(),
			"to plan with it, "+vaultRemedy(failure))
		return
	}
	e.add(Failed, ref.String()+": "+err.Error(), vaultRemedy(failure))
}

// handlersSecrets reports what the handlers found when they last read each secret.
func (e *exam) handlersSecrets(ctx context.Context) {
	const again = "run doctor again after the next sweep; handlers of an earlier release record nothing"
	access, err := e.app.SecretAccess(ctx)
	if err != nil {
		e.add(Unchecked, "the handlers' access to secrets is not known: "+err.Error(), again)
		return
	}
	at := access.At.Format(time.RFC3339)
	for _, ref := range FixedSecrets(e.declarations) {
		read, tried := access.Secrets[ref.String()]
		switch {
		case !tried || e.app.Now().Sub(access.At) > accessWithin:
			e.add(Unchecked, "the handlers have not tried "+ref.String()+" lately", again)
		case read.Failure != "":
			e.add(Failed, fmt.Sprintf("the handlers could not read %s at %s: %s", ref, at, read.Failure),
				"deploy with its vault in VAULTS, and with SUBNET if it is private; create or enable the secret; the next sweep tries again")
		default:
			e.ok(fmt.Sprintf("the handlers read %s at %s", ref, at))
		}
	}
}

// handlersVaryingSecrets goes by the records: a scale set whose secret the handlers cannot read fails at each sweep.
func (e *exam) handlersVaryingSecrets(ctx context.Context, targets []fleet.ID) {
	var unverified []string
	for _, target := range targets {
		record, err := e.app.Records.Target(ctx, target)
		if err != nil || record.Status == "" || record.Status == drift.Failed {
			unverified = append(unverified, report.Name(target))
		}
	}
	switch {
	case len(unverified) > 0:
		e.add(Unchecked,
			"the handlers' access to the secrets of "+phrase.List(unverified, 4)+
				" is not known: each has failed, or has no record",
			"see holdfast status, or run doctor again after the next sweep")
	case len(targets) > 0:
		e.ok("the handlers have failed on none of the " + phrase.Count(len(targets), "target") +
			" with secrets of their own")
	}
}

// secretsOf returns the secrets that a pass would read, by URL.
func secretsOf(declarations *spec.Declarations) map[string]spec.SecretRef {
	refs := map[string]spec.SecretRef{}
	for _, set := range declarations.ExtensionSets {
		for _, extension := range set.Extensions {
			for _, name := range extension.SecretNames {
				refs[set.Secrets[name].String()] = set.Secrets[name]
			}
			if from := extension.FromKeyVault; from != nil {
				refs[from.Secret.String()] = from.Secret
			}
		}
	}
	for _, target := range declarations.Targets {
		for _, ref := range target.Head().Secrets {
			refs[ref.String()] = ref
		}
	}
	for _, receiver := range declarations.Receivers {
		for _, ref := range receiver.Secrets() {
			refs[ref.String()] = ref
		}
	}
	return refs
}

func vaultRemedy(failure *azure.Error) string {
	switch {
	case failure.Firewalled():
		return "let this network through the vault's firewall"
	case failure.Permission != "":
		return `assign the role "Key Vault Secrets User" on the vault`
	case failure.Kind == azure.Gone:
		return "create the secret, or correct its URL in the declarations"
	case failure.Kind == azure.Denied:
		return "enable the secret, or correct its URL in the declarations"
	}
	return "check the vault's name, and that it can be reached from here"
}
