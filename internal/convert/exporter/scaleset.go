package exporter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/spec/wellknown"
	"holdfast/reconcile/extensions"
)

// ForScaleSets writes, for each scale set in turn, what all the declarations add up to on it.
// It writes nothing if the tool cannot express that, or if the declarations do not add up.
func ForScaleSets(declarations *spec.Declarations, scaleSets []*fleet.Resource, o Options) (*Result, error) {
	j, err := newJob(o)
	if err != nil {
		return nil, err
	}
	var sets []*set
	var empty []string
	for _, scaleSet := range scaleSets {
		sum := newSum(j, declarations, scaleSet)
		if err := sum.addUp(); err != nil {
			return nil, err
		}
		if len(sum.extensions) > 0 {
			sets = append(sets, sum.set)
			continue
		}
		for _, remark := range sum.remarks {
			empty = append(empty, sum.title+": "+remark)
		}
	}
	if len(j.refusals) == 0 {
		if err := j.checkChoice(); err != nil {
			return nil, err
		}
		if len(sets) == 0 {
			return nil, errors.New(strings.Join(append(empty, "there is nothing to export for that target"), "\n"))
		}
	}
	j.notices = empty
	return j.run(sets)
}

// sum works out the set that is written for one scale set.
type sum struct {
	*set
	job          *job
	declarations *spec.Declarations
	desired      drift.Desired
	// accounted names the live extensions that are written, or that a remark is about.
	accounted []string
}

func newSum(j *job, declarations *spec.Declarations, scaleSet *fleet.Resource) *sum {
	id := scaleSet.ID
	madeUp := &spec.ExtensionSet{
		Name:    id.Name,
		Match:   spec.Selector{Names: []string{id.Name}},
		Secrets: map[string]spec.SecretRef{},
	}
	title := fleet.ShortName{Subscription: id.Subscription[:8], Group: id.Group, Name: id.Name}.String()
	return &sum{
		set:          &set{ExtensionSet: madeUp, title: title, scaleSet: scaleSet},
		job:          j,
		declarations: declarations,
	}
}

func (s *sum) addUp() error {
	matching := slices.DeleteFunc(slices.Clone(s.declarations.ExtensionSets), func(d *spec.ExtensionSet) bool {
		return !d.Matches(s.scaleSet)
	})
	switch {
	case len(matching) == 0:
		s.remark("no ExtensionSet matches it; holdfast explain says why")
		return nil
	case !s.scaleSet.HasProfile:
		s.remark("it has no model that could carry an extension; only its members can have them")
		return nil
	}
	s.desired = extensions.Merge(s.scaleSet, matching, s.desiredBy, false)
	s.refuseDisagreements()
	for _, desired := range s.desired.Extensions {
		if desired.Shadow || !s.job.chooses(append([]string{desired.Name}, desired.Aliases...)...) {
			continue
		}
		if s.leavesOut(desired) {
			continue
		}
		if err := s.take(desired); err != nil {
			return err
		}
	}
	s.checkOrder()
	s.remarkOnTheRest()
	return nil
}

func (s *sum) refuse(cause string) { s.job.refusals = append(s.job.refusals, s.title+": "+cause) }

// desiredBy fills a declaration in for the scale set, without what is excepted there.
func (s *sum) desiredBy(declared *spec.ExtensionSet) []*drift.DesiredExtension {
	if group := declared.UnknownGroup(s.scaleSet, s.job.options.Now); group != "" {
		s.refuse("whether ExtensionSet/" + declared.Name + " applies depends on the management group " + group +
			", which cannot be read")
		return nil
	}
	if declared.NeedsOS(s.scaleSet) {
		s.refuse("whether ExtensionSet/" + declared.Name +
			" matches depends on the operating system, and Azure names none")
		return nil
	}
	rest := *declared
	rest.Extensions = slices.DeleteFunc(slices.Clone(declared.Extensions), func(e spec.Extension) bool {
		return s.excepts(declared, e.Name)
	})
	filled, err := rest.For(s.scaleSet)
	if err != nil {
		s.refuse(err.Error())
		return nil
	}
	// An export reads no vault, so each secret stands for itself.
	versions := map[spec.SecretRef]spec.SecretRef{}
	for _, ref := range filled.Secrets {
		versions[ref] = ref
	}
	for _, e := range filled.Extensions {
		if e.FromKeyVault != nil {
			versions[e.FromKeyVault.Secret] = e.FromKeyVault.Secret
		}
	}
	return extensions.DesiredBy(drift.Revision{ExtensionSet: filled, Versions: versions})
}

// excepts reports whether an exception applies to an extension, and remarks on it.
func (s *sum) excepts(declared *spec.ExtensionSet, name string) bool {
	for _, exception := range declared.Excepted(s.scaleSet, s.job.options.Now) {
		if !slices.Contains(exception.Extensions, name) {
			continue
		}
		if s.job.chooses(name) {
			s.remark("%s of ExtensionSet/%s is left out: it is excepted here until %s; export again then",
				name, declared.Name, phrase.Expiry(exception.Expires, time.RFC3339))
		}
		return true
	}
	return false
}

func (s *sum) refuseDisagreements() {
	for _, hold := range s.desired.Holds {
		// An audit that disagrees with what is enforced has no say.
		counts := func(e *drift.DesiredExtension) bool { return !e.Shadow && e.Key() == hold.Key }
		if slices.ContainsFunc(s.desired.Ignored, counts) && s.job.chooses(hold.Key) {
			s.refuse(hold.Reason)
		}
	}
}

// leavesOut reports whether an extension has no place in the other tool, and remarks on it.
func (s *sum) leavesOut(desired *drift.DesiredExtension) bool {
	only := wellknown.OnlyOn(desired.ExtensionType())
	switch {
	case desired.Absent:
		s.remarkOnAbsent(desired)
	case desired.Presence:
		s.remark("%s is left out: its version and settings belong to the scale set's owner (manage: presence), "+
			"so that tool must give them", desired.Name)
		if live := fleet.FindType(s.scaleSet.Extensions, desired.ExtensionType()); live != nil {
			s.accounted = append(s.accounted, live.Name)
		}
	case s.declarations.ExtensionSet(desired.Set).Cluster != "":
		s.remark("%s is left out: it bootstraps a pool of a Cluster, whose template holdfast render prints",
			desired.Name)
	case only != "" && s.scaleSet.OS != "" && only != s.scaleSet.OS:
		s.remark("%s is left out: it runs only on %s", desired.Name, only)
	default:
		return false
	}
	return true
}

func (s *sum) remarkOnAbsent(absent *drift.DesiredExtension) {
	installed := false
	for i := range s.scaleSet.Extensions {
		if live := &s.scaleSet.Extensions[i]; extensions.IsBanned(absent, live) {
			installed = true
			s.accounted = append(s.accounted, live.Name)
		}
	}
	if installed && absent.RemoveAfter != "" {
		s.remark("%s is left out, but is to go only once %s works on every instance: keep it in that tool until then",
			absent.Name, absent.RemoveAfter)
		return
	}
	s.remark("%s is declared absent: take it out of that tool, if it is there", absent.Name)
}

// take adds an extension under the name that it has on the scale set, since a second of its type would be refused.
func (s *sum) take(desired *drift.DesiredExtension) error {
	e := desired.Extension
	e.Name = s.liveName(desired)
	if !strings.EqualFold(e.Name, desired.Name) {
		s.remark("%s is written as %s, its name on the scale set", desired.Name, e.Name)
	}
	e.ProvisionAfter = slices.Clone(e.ProvisionAfter)
	for i, name := range e.ProvisionAfter {
		if earlier := extensions.Named(s.desired, name); earlier != nil {
			e.ProvisionAfter[i] = s.liveName(earlier)
		}
	}
	s.takeSecrets(&e, desired.Secrets)
	if desired.Audit {
		s.remark("%s is only audited by ExtensionSet/%s, and that tool will install it", e.Name, desired.Set)
	}
	if live := s.occupant(desired); live != nil {
		s.keepUndeclaredFields(&e, live)
	}
	s.accounted = append(s.accounted, e.Name)
	return s.add(e, s.declarations.ExtensionSet(desired.Set))
}

// keepUndeclaredFields minds what Holdfast would leave as it is, and the other tool would reset.
func (s *sum) keepUndeclaredFields(e *spec.Extension, live *fleet.Extension) {
	if e.AutoUpgradeMinorVersion == nil && live.AutoUpgradeMinorVersion != nil && !*live.AutoUpgradeMinorVersion {
		e.AutoUpgradeMinorVersion = live.AutoUpgradeMinorVersion
	}
	var undeclared []string
	note := func(field string, only bool) {
		if only {
			undeclared = append(undeclared, field)
		}
	}
	note("settings", e.Settings == nil && !jsonvalue.Equal(jsonvalue.Object(live.Settings), []byte("{}")))
	note("provisionAfter", e.ProvisionAfter == nil && len(live.ProvisionAfter) > 0)
	note("enableAutomaticUpgrade", e.EnableAutomaticUpgrade == nil && isTrue(live.EnableAutomaticUpgrade))
	note("suppressFailures", e.SuppressFailures == nil && isTrue(live.SuppressFailures))
	if len(undeclared) > 0 {
		s.remark("%s has %s on the scale set, which no declaration gives: add that, or that tool will drop it",
			e.Name, strings.Join(undeclared, ", "))
	}
}

// occupant returns the live extension that has the type of a desired one, unless it is to be removed.
func (s *sum) occupant(desired *drift.DesiredExtension) *fleet.Extension {
	live := fleet.FindType(s.scaleSet.Extensions, desired.ExtensionType())
	removes := func(other *drift.DesiredExtension) bool {
		return other.Absent && !other.Shadow && extensions.IsBanned(other, live)
	}
	if live == nil || slices.ContainsFunc(s.desired.Extensions, removes) {
		return nil
	}
	return live
}

func (s *sum) liveName(desired *drift.DesiredExtension) string {
	if live := s.occupant(desired); live != nil {
		return live.Name
	}
	return desired.Name
}

// takeSecrets numbers a secret's name if another declaration means another secret by it.
func (s *sum) takeSecrets(e *spec.Extension, secrets map[string]spec.SecretRef) {
	declared := e.SecretNames
	renamed := map[string]string{}
	e.SecretNames = nil
	for _, name := range declared {
		free := name
		for n := 2; s.Secrets[free] != (spec.SecretRef{}) && s.Secrets[free] != secrets[name]; n++ {
			free = fmt.Sprintf("%s_%d", name, n)
		}
		s.Secrets[free] = secrets[name]
		renamed[name] = free
		e.SecretNames = append(e.SecretNames, free)
	}
	if len(declared) == 0 {
		return
	}
	e.ProtectedSettings = jsonvalue.MapStrings(e.ProtectedSettings, func(_, text string) string {
		return spec.ReplaceSecrets(text, func(name string) string { return "${secret:" + renamed[name] + "}" })
	})
}

// checkOrder refuses an extension that waits for one which will not be there, as Azure would.
func (s *sum) checkOrder() {
	for _, e := range s.extensions {
		for _, name := range e.ProvisionAfter {
			if fleet.Find(s.scaleSet.Extensions, name) == nil && !fleet.HasName(s.accounted, name) {
				s.refuse(e.Name + " is provisioned after " + name +
					", which is neither on the scale set nor in this export")
			}
		}
	}
}

// remarkOnTheRest is for a tool that sends the list whole, and so removes whatever it is not told of.
func (s *sum) remarkOnTheRest() {
	var rest []string
	for _, live := range s.scaleSet.Extensions {
		if !fleet.HasName(s.accounted, live.Name) {
			rest = append(rest, live.Name)
		}
	}
	if len(rest) > 0 && len(s.extensions) > 0 {
		s.remark("%s on the scale set, and not in this export: keep in that tool what is to stay", areNamed(rest))
	}
}

func (j *job) adviseOfScaleSet(s *set) {
	for _, remark := range s.remarks {
		j.notice(s, "%s", remark)
	}
	for _, e := range s.extensions {
		if len(e.Requires) > 0 {
			j.notice(s, "Holdfast installs %s only where it has what it requires, and that tool will not check", e.Name)
		}
		if e.Prerequisites != nil {
			j.notice(s, "the prerequisites of %s are not exported; give that tool its identities and associations too",
				e.Name)
		}
	}
	j.notice(s, "that tool knows nothing of waves and windows, so you choose when the scale set takes this")
}

func areNamed(names []string) string {
	if len(names) == 1 {
		return names[0] + " is"
	}
	return strings.Join(names, ", ") + " are"
}
