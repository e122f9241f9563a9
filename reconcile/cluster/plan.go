package cluster

import (
	"fmt"
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/rollout"
)

// planner turns what is declared, what was observed and the kind state into conditions and jobs.
// It makes no call, and changes only its own fields.
type planner struct {
	*desiredCluster
	seen *observation
	// state is a copy, which becomes the next kind state.
	state  *kindState
	in     *kind.Input
	writer writer

	// tampered names who has written to each protected extension since Holdfast did.
	tampered map[string]*fleet.Writer
	// usable are the keys of the resources that others may be built on.
	usable set
	// withheld are the names of single machines that are not to be created.
	withheld set
	// joinable is set while there is a control plane for new machines to join, or none is declared.
	joinable bool
	// founds is set when the first control-plane machine is to be created, and to run kubeadm init.
	founds bool
	// declared is the digest of all that is declared.
	declared string
	// refusals are those of earlier passes, by what was to be done.
	refusals map[string]refusal
	// machines are the single machines that can be built on, by their pool's name.
	machines map[string][]*machine
	// members are the pools of those in their rollouts.
	members []*member
	// gaveUp are the keys of the places that are given up, and placeGivenUp is set once this planner adds one.
	gaveUp       set
	placeGivenUp bool
	// resumed are the revisions that force resumes for a scale set that is yet to be created.
	resumed []rollout.Progress

	out kind.Plan
	// err is that of the first reading that could not be had.
	err  error
	jobs []job
	// installs are the extensions that are to be written at a version that their machines lack.
	installs []install
}

type install struct {
	pool    *spec.ClusterPool
	desired *drift.DesiredExtension
}

func (p *planner) plan() {
	p.tampered = p.in.Tampered()
	p.usable = set{}
	p.withheld = set{}
	p.machines = map[string][]*machine{}
	p.reportUnreadable()
	p.reportRolledBack()
	hold := p.reviewGroup()
	if hold == nil {
		p.recordTypes()
		hold = p.reviewOrphans()
	}
	if hold != nil {
		p.out.Conditions.Add(*hold)
		p.listMissing()
		p.standAside()
		return
	}
	p.recordMarks()
	p.listProtected()
	p.reviewExisting()
	p.reviewCounts()
	p.reviewUndeclared()
	p.reviewAttachments()
	p.reviewRoles()
	p.reviewIngress()
	p.reviewControlPlane()

	p.followRetries()
	p.inspectMachines()
	p.checkWrites()
	p.recordFallbacks()
	p.recordApplied()
	p.recordOrigins()
	p.listMembers()
	p.reviewKubernetes()

	p.loadRefusals()
	if missing := p.listMissing(); !p.holdIncomplete() {
		p.jobs = p.setAside(p.planCreation(missing))
	}
	for _, pool := range p.SinglePools() {
		p.jobs = append(p.jobs, p.planPool(pool)...)
	}
	p.recordBases()
	p.out.Progress = p.progress()
}

// standAside keeps a cluster that is held as a whole from holding up a rollout.
func (p *planner) standAside() {
	p.listMembers()
	for _, pool := range p.SinglePools() {
		p.askForPool(pool)
		p.decidePlaces(&poolBatch{pool: pool})
	}
	p.out.Progress = p.progress()
}

func (p *planner) reportUnreadable() {
	for _, pool := range p.AllPools() {
		for _, err := range p.pools[pool.Name].unreadable {
			p.out.Conditions.Add(drift.Condition{
				Status:     drift.Failed,
				Code:       drift.SecretUnreadable,
				Message:    azure.OneLine(err.Error()),
				Permission: azure.AsError(err).Permission,
				RetryAt:    p.in.Now.Add(kind.RetryRefused),
			})
		}
	}
}

// checkOffers has a preview say which of the extensions to install the region's catalogue lacks.
func (p *planner) checkOffers() {
	if !p.in.Preview || p.in.ModelsOnly {
		return
	}
	// The only error is that of a missing reading, after which the plan is made again.
	notices, _ := lazy.Together(p.in.Reads, func(reads *lazy.Reads) (notices []string, _ error) {
		for _, i := range p.installs {
			notices = append(notices, p.in.ExtensionSets.CheckOffer(reads, p.ScaleSet(i.pool), i.desired))
		}
		return notices, nil
	})
	for _, notice := range notices {
		if notice != "" {
			p.out.Notice("%s", notice)
		}
	}
}

func (p *planner) existing(r *template.Resource) *liveResource { return p.seen.resources[key(r.ID)] }

func (p *planner) deployment(of part) *liveDeployment {
	return p.seen.deployments[of.deployment(p.Cluster)]
}

func (p *planner) noteInstall(pool *spec.ClusterPool, desired *drift.DesiredExtension) {
	if !slices.Contains(p.installs, install{pool, desired}) {
		p.installs = append(p.installs, install{pool, desired})
	}
}

// held returns a hold that --force does not release.
func held(code drift.Code, format string, args ...any) *drift.Condition {
	return &drift.Condition{Status: drift.Held, Code: code, Message: fmt.Sprintf(format, args...)}
}

// unlessForced returns a hold that --force releases under a name, or nil once it has.
func (p *planner) unlessForced(name string, hold *drift.Condition) *drift.Condition {
	if p.in.Forced(kind.Hold(name)) {
		return nil
	}
	releasable := *hold
	releasable.Hold = kind.Hold(name)
	return &releasable
}
