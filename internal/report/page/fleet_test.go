package page

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/report/status"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

const subscription = "3f2b8c1e-6d4a-4e7b-9a55-0c1d2e3f4a5b"

var (
	now   = time.Date(2026, 3, 12, 14, 37, 5, 0, time.UTC)
	rival = &fleet.Writer{ObjectID: "9c41d7e2-52b0-4f6a-8e13-7a0b5c6d2f88"}
)

func recordOf(name string, is drift.Status) *state.Record {
	return &state.Record{Target: fleet.ID{Subscription: subscription, Group: "rg-prod", Name: name}, Status: is, Since: now.Add(-time.Hour)}
}

func reportOf(records ...*state.Record) status.Report {
	report := status.Report{At: now}
	for _, record := range records {
		report.Results = append(report.Results, status.TargetOf(record))
	}
	return report
}

func render(t testing.TB, report status.Report) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, report); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// generated is a made-up fleet, the same every time, in which each scale set has had up to so many repairs in a week.
func generated(size, repairs int) status.Report {
	random := rand.New(rand.NewPCG(1, 2))
	teams := []string{"checkout", "search", "payments", "ingest", "build", "edge", "ledger", "media", "identity"}
	roles := []string{"web", "api", "workers", "cache", "batch"}
	regions := []string{"weu", "eus2", "sea", "neu"}
	records := make([]*state.Record, size)
	for i := range records {
		team := teams[i%len(teams)]
		r := recordOf(fmt.Sprintf("%s-%s-%02d", team, roles[i%len(roles)], i/45+1), drift.InSync)
		r.Target.Group, r.Sets = "rg-"+team+"-"+regions[i%len(regions)], []string{"linux-baseline"}
		machines := 3 + random.IntN(40)
		r.Check = state.Check{Checked: now.Add(-time.Duration(random.IntN(3000)) * time.Second), Total: machines, Working: machines}
		r.Since = now.Add(-9 * 24 * time.Hour)
		equip(r, i)
		repaired(r, random, repairs/2+random.IntN(repairs/2+1))
		if i%23 == 5 {
			troubled(r, random, i/23)
		}
		records[i] = r
	}
	report := reportOf(records...)
	report.Pauses = []state.Pause{{
		Target: fleet.Target{ID: fleet.ID{Subscription: subscription, Group: "rg-ledger-sea"}},
		Reason: "quarter-end freeze", Since: now.Add(-5 * time.Hour), Until: now.Add(19 * time.Hour),
	}}
	report.Secrets = []status.Secret{{URL: "https://ops.vault.azure.net/secrets/agent-token", Latest: "b71c09e4", Current: size - 2, Earlier: []status.Holder{
		{Target: records[0].Target, Extension: "agent", Version: "5e02aa1f", Model: true},
		{Target: records[1].Target, Extension: "agent", Version: "5e02aa1f", Instances: []string{"3", "7"}},
	}}}
	return report
}

const (
	monitor = "Microsoft.Azure.Monitor/AzureMonitorLinuxAgent"
	oms     = "Microsoft.EnterpriseCloud.Monitoring/OmsAgentForLinux"
)

// equip gives each target the monitoring agent at one of three versions, and every tenth an agent that nobody has declared.
func equip(r *state.Record, i int) {
	r.Installed = map[string]drift.Installation{strings.ToLower(monitor): drift.Installed}
	r.Inventory = []state.Extension{{Type: monitor, Version: []string{"1.9", "1.30", "1.31"}[i%3]}}
	if i%10 == 0 {
		r.Inventory = append(r.Inventory, state.Extension{Type: oms, Version: "1.14"})
	}
}

// estate adds to a generated fleet what a large one has: exceptions, a cluster, and scale sets that nothing matches.
func estate(size int) status.Report {
	report := generated(size, 2)
	for _, i := range []int{4, 13, 22} {
		report.Results[i].Exceptions = []drift.Exception{{
			Set: "linux-baseline", Extensions: []string{"agent"}, Reason: "the agent slows the builds", Owner: "build-team", Expires: now.AddDate(0, 1, 0),
		}}
	}
	cluster := &state.Record{
		Target: fleet.ID{Type: "Cluster", Name: "prod"}, Status: drift.Pending, Since: now.Add(-4 * time.Minute), Changes: []string{"create pool gpu"},
		Diff:        []drift.Change{{Action: drift.Create, Name: "pool gpu"}},
		TargetState: state.TargetState{Check: state.Check{Checked: now}},
		Facts:       []string{"2 nodes still hold the previous credential"},
	}
	report.Results = append(report.Results, status.TargetOf(cluster))
	report.Declarations = []status.Declaration{
		{Name: "Cluster/prod", Ownership: spec.Ownership{Owner: "kubernetes-team"}},
		{Name: "ExtensionSet/linux-baseline", Ownership: spec.Ownership{Owner: "platform-team", Description: "Logins and monitoring."}},
	}
	report.Coverage.Matched = size
	report.Coverage.Unmatched = []fleet.ID{recordOf("win-agents", "").Target, recordOf("sql-pool", "").Target}
	report.Coverage.Excluded = []fleet.ID{recordOf("ml-scratch", "").Target}
	return report
}

func repaired(r *state.Record, random *rand.Rand, repairs int) {
	for range repairs {
		ago := time.Duration(3*3600+random.IntN(158*3600)) * time.Second
		if hour := now.Add(-ago).Hour(); (hour < 6 || hour >= 18) && random.IntN(4) > 0 {
			ago += 12 * time.Hour // most drift comes in working hours
		}
		if random.IntN(9) == 0 {
			ago = 52*time.Hour + time.Duration(random.IntN(3600))*time.Second // and some in one bad deployment
		}
		at, seconds := now.Add(-ago), math.Round(95*math.Exp(random.NormFloat64()*0.8))
		r.History = append(r.History,
			state.Entry{At: at, Kind: "drifted", Text: "add AADSSHLoginForLinux", By: rival},
			state.Entry{At: at.Add(time.Second), Kind: "write", Text: "add AADSSHLoginForLinux"},
			state.Entry{At: at.Add(time.Duration(seconds) * time.Second), Kind: "corrected", Text: "add AADSSHLoginForLinux", Seconds: seconds})
		if end := r.History[len(r.History)-1].At; end.After(r.Since) {
			r.Since = end
		}
	}
	slices.SortFunc(r.History, func(a, b state.Entry) int { return a.At.Compare(b.At) })
}

func troubled(r *state.Record, random *rand.Rand, n int) {
	r.Since, r.OtherWriter, r.Changes = now.Add(-time.Duration(60+random.IntN(9000))*time.Second), rival, []string{"update agent"}
	r.Diff = []drift.Change{{Action: drift.Update, Name: "agent", Fields: []drift.Field{
		{Path: "version", Have: json.RawMessage(`"2.0"`), Want: json.RawMessage(`"2.1"`)},
		{Path: "settings.port", Have: json.RawMessage(`80`), Want: json.RawMessage(`8080`)},
	}}}
	switch n % 6 {
	case 0:
		r.Status, r.Reason = drift.Failed, "agent failed on instance 4: the script ended with exit status 7, so the rollout has stopped; --force goes on"
		r.Check.Working = 3
		r.Rollout = &state.Rollout{Started: r.Since.Add(-9 * time.Minute), Verified: []string{"0", "1", "2"}, Failure: r.Reason}
	case 1:
		r.Status, r.Reason = drift.Contested, rival.String()+" keeps undoing the corrections of agent"
	case 2:
		r.Status, r.Reason = drift.Held, "the tag holdfast-pause is set; remove it to go on"
	case 3, 4:
		r.Status, r.Reason = drift.Pending, "upgrading 2 instances"
		r.Check.Working /= 2
		r.Rollout = &state.Rollout{Started: r.Since, Batch: &state.Batch{Instances: []string{"5", "6"}}}
	default:
		r.Status, r.Reason = drift.Drifted, "linux-baseline is in audit mode"
	}
	r.Note(state.Entry{At: r.Since.Add(-9 * time.Minute), Kind: "drifted", Text: "update agent", By: rival})
	if r.Status != drift.Drifted && r.Status != drift.Pending {
		r.Note(state.Entry{At: r.Since, Kind: string(r.Status), Text: "update agent: " + r.Reason})
	}
}

const hostileText = `</script><script>window.ran=1</script><img src=x onerror="window.ran=1"><!--<script> {{data}} &amp; "'` + "\u2028\u202e\x00"

// hostile has hostileText wherever outside text can be.
func hostile() status.Report {
	const h = hostileText
	value, _ := json.Marshal(h)
	r := recordOf(h, drift.Failed)
	r.Target.Group, r.Reason, r.Sets, r.Changes, r.OtherWriter = h, h, []string{h}, []string{h}, &fleet.Writer{AppID: h}
	r.Diff = []drift.Change{{Action: h, Name: h, Instances: []string{h}, Fields: []drift.Field{{Path: h, Have: value, Want: value}}}}
	r.History = []state.Entry{{At: now, Kind: h, Text: h}, {At: now, Kind: "drifted", By: r.OtherWriter}}
	r.Intent, r.Rollout = &state.Intent{What: h}, &state.Rollout{Batch: &state.Batch{Instances: []string{h}}}
	r.Facts, r.Exceptions = []string{h}, []drift.Exception{{Set: h, Extensions: []string{h}, Reason: h, Owner: h}}
	r.Inventory = []state.Extension{{Type: h + "/" + h, Version: h}}
	report := reportOf(r, recordOf("odd", h))
	report.Declarations = []status.Declaration{{Name: h, Ownership: spec.Ownership{Owner: h, Description: h}}}
	report.Coverage.Unmatched, report.Coverage.Unreadable = []fleet.ID{r.Target}, []drift.Unreadable{{Reason: h}}
	report.Requirements = []status.Requirement{{Extension: h, Shortfalls: []status.Shortfall{{Target: r.Target, Cause: status.Missing}}}}
	report.Scope, report.Pauses, report.Unreadable = []fleet.Target{{Set: h}}, []state.Pause{{Reason: h}}, []string{h}
	report.Rollouts = hostileRollouts()
	report.Secrets = []status.Secret{{URL: h, Error: h, Earlier: []status.Holder{{Target: r.Target, Extension: h}}}}
	return report
}
