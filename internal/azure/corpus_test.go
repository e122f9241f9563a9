package azure

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/google/go-cmp/cmp"

	"holdfast/internal/fleet"
	"holdfast/internal/test/testenv/assert"
)

// corpus is what real Azure answered in public test recordings. The SDK's own models say what each body means.
type corpus struct {
	Sets []struct {
		Source    string
		Set, View json.RawMessage
		Sent      []json.RawMessage
		Instances []json.RawMessage
	}
	Writes []struct {
		Source string
		Before json.RawMessage
		Sent   []json.RawMessage
	}
	Named map[string]struct {
		Status int
		Body   json.RawMessage
	}
}

// replay is a client whose server gives whatever was last set, and keeps the last request's body.
type replay struct {
	*Compute
	corpus
	link     string
	handler  http.HandlerFunc
	received []byte
}

func newReplay(t *testing.T) *replay {
	r := &replay{corpus: decoded[corpus]([]byte(recording(t, "corpus")))}
	if len(r.Sets) == 0 || len(r.Writes) == 0 {
		t.Fatal("the corpus is empty")
	}
	c, s := computeOn(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.received = assert.Must(io.ReadAll(request.Body))
		r.handler(w, request)
	}))
	r.Compute, r.link = c, s.URL
	return r
}

func (r *replay) gives(body []byte) { r.handler = answers(http.StatusOK, string(body)) }

func (r *replay) givesList(entries ...json.RawMessage) {
	r.gives(encoded(map[string][]json.RawMessage{"value": append([]json.RawMessage{}, entries...)}))
}

func (r *replay) givesNamed(name string) {
	r.handler = answers(r.Named[name].Status, string(r.Named[name].Body))
}

func (r *replay) scaleSet(t *testing.T, body json.RawMessage) *fleet.Resource {
	r.gives(body)
	return assert.Must(r.ScaleSet(t.Context(), setOf(body)))
}

func decoded[T any](data []byte) (value T) {
	assert.Must(0, json.Unmarshal(data, &value))
	return value
}

func encoded(value any) []byte { return assert.Must(json.Marshal(value)) }

func deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// setOf is the scale set, or else the group, in a body's id.
func setOf(body json.RawMessage) fleet.ID {
	id, _, _ := fleet.SplitID(decoded[envelope](body).ID)
	return id
}

func sameAs[T any](t *testing.T, source string, got, want T) {
	t.Helper()
	meaning := cmp.Transformer("JSON", func(raw json.RawMessage) string {
		if raw == nil {
			return ""
		}
		return string(encoded(decoded[any](raw)))
	})
	if diff := cmp.Diff(want, got, meaning); diff != "" {
		t.Errorf("%s:\n%s", source, diff)
	}
}

// sdkExtension is an extension as the SDK reads it.
func sdkExtension(body []byte) fleet.Extension {
	e := decoded[armcompute.VirtualMachineExtension](body)
	p := e.Properties
	extension := fleet.Extension{
		Name: *e.Name, ExtensionType: fleet.ExtensionType{Publisher: *p.Publisher, Type: *p.Type}, Version: deref(p.TypeHandlerVersion),
		AutoUpgradeMinorVersion: p.AutoUpgradeMinorVersion, EnableAutomaticUpgrade: p.EnableAutomaticUpgrade,
		SuppressFailures: p.SuppressFailures, ForceUpdateTag: deref(p.ForceUpdateTag),
		State: fleet.ProvisioningState(deref(p.ProvisioningState)),
	}
	if p.Settings != nil {
		extension.Settings = encoded(p.Settings)
	}
	if p.ProvisionAfterExtensions != nil {
		extension.ProvisionAfter = decoded[[]string](encoded(p.ProvisionAfterExtensions))
	}
	return extension
}

func sdkExtensions[T any](list []T) []fleet.Extension {
	all := []fleet.Extension{}
	for _, e := range list {
		all = append(all, sdkExtension(encoded(e)))
	}
	return all
}

func checkScaleSet(t *testing.T, source string, got *fleet.Resource, body []byte) {
	want := decoded[armcompute.VirtualMachineScaleSet](body)
	p := want.Properties
	policy := fleet.Manual
	if mode := deref(p.UpgradePolicy).Mode; mode != nil {
		policy = fleet.Policy(*mode)
	}
	sameAs(t, source,
		fmt.Sprintln(got.ID.Name, got.Location, got.ETag, got.UniqueID, got.State, got.Capacity, len(got.Tags), got.Policy),
		fmt.Sprintln(*want.Name, *want.Location, deref(want.Etag), deref(p.UniqueID), *p.ProvisioningState,
			deref(deref(want.SKU).Capacity), len(want.Tags), policy))
	profile, identity := deref(p.VirtualMachineProfile), string(deref(deref(want.Identity).Type))
	sameAs(t, source,
		[]bool{got.Flexible, got.HasProfile, got.HealthProbe, got.AutomaticRepairs, got.Identity.System, got.Identity.User},
		[]bool{
			deref(p.OrchestrationMode) == armcompute.OrchestrationModeFlexible, p.VirtualMachineProfile != nil,
			deref(profile.NetworkProfile).HealthProbe != nil, deref(deref(p.AutomaticRepairsPolicy).Enabled),
			strings.Contains(identity, "System"), strings.Contains(identity, "User"),
		})
	if !got.HasProfile {
		return
	}
	sameAs(t, source, got.Extensions, sdkExtensions(deref(profile.ExtensionProfile).Extensions))
	storage := deref(profile.StorageProfile)
	os := fleet.Linux
	if deref(deref(storage.OSDisk).OSType) == armcompute.OperatingSystemTypesWindows || deref(profile.OSProfile).WindowsConfiguration != nil {
		os = fleet.Windows
	}
	sameAs(t, source, fmt.Sprintln(got.OS, got.Machine.Size, len(got.Machine.Disks)), fmt.Sprintln(os, *want.SKU.Name, 1+len(storage.DataDisks)))
	if got.Machine.Image == "" || got.Machine.Network == "" {
		t.Errorf("%s: the machine is %+v", source, got.Machine)
	}
}

func TestEveryRecordedScaleSetIsReadAloneAndInAList(t *testing.T) {
	r := newReplay(t)
	for _, entry := range r.Sets {
		alone := r.scaleSet(t, entry.Set)
		checkScaleSet(t, entry.Source, alone, entry.Set)
		r.givesList(entry.Set)
		var listed []*fleet.Resource
		assert.Must(0, r.ScaleSets(t.Context(), fleet.ID{Subscription: alone.ID.Subscription}, func(page []*fleet.Resource) error {
			listed = page
			return nil
		}))
		sameAs(t, entry.Source, listed, []*fleet.Resource{alone})
	}
	for _, name := range []string{"flexible-set", "vm-app-set"} {
		checkScaleSet(t, name, r.scaleSet(t, r.Named[name].Body), r.Named[name].Body)
	}
}

func TestEveryRecordedListOfInstancesIsRead(t *testing.T) {
	r := newReplay(t)
	for _, entry := range r.Sets {
		r.givesList(entry.Instances...)
		set := &fleet.Resource{ID: setOf(entry.Set)}
		instances, nodes := assert.Must(r.Instances(t.Context(), set)), assert.Must(r.Nodes(t.Context(), set))
		if len(instances) != len(entry.Instances) || len(nodes) != len(instances) {
			t.Fatalf("%s: %d instances and %d nodes", entry.Source, len(instances), len(nodes))
		}
		for i, got := range instances {
			want := decoded[armcompute.VirtualMachineScaleSetVM](entry.Instances[i])
			p := want.Properties
			sameAs(t, entry.Source,
				fmt.Sprintln(got.ID, got.State, got.LatestModel, got.OS, got.Machine.Size, strings.ToLower(nodes[i].ID)),
				fmt.Sprintln(*want.InstanceID, *p.ProvisioningState, *p.LatestModelApplied,
					strings.ToLower(string(*p.StorageProfile.OSDisk.OSType)), *want.SKU.Name, strings.ToLower(*want.ID)))
			sameAs(t, entry.Source, got.Extensions, sdkExtensions(want.Resources))
		}
	}
}

func TestEveryRecordedViewIsRead(t *testing.T) {
	r := newReplay(t)
	for _, entry := range r.Sets {
		if entry.View == nil {
			continue
		}
		id := setOf(entry.Set)
		r.givesList(fmt.Appendf(nil, `{"id":"%s/virtualMachines/0","instanceId":"0","properties":{"vmId":"1","instanceView":%s}}`, id, entry.View))
		got := assert.Must(r.Instances(t.Context(), &fleet.Resource{ID: id}))[0]
		reports := map[string]fleet.Report{}
		for _, e := range decoded[armcompute.VirtualMachineScaleSetVMInstanceView](entry.View).Extensions {
			status := e.Statuses[0]
			reports[strings.ToLower(*e.Name)] = fleet.Report{
				State: "succeeded", Version: *e.TypeHandlerVersion, Message: deref(status.Message), Time: deref(status.Time),
			}
		}
		sameAs(t, entry.Source, got.Reports, reports)
		sameAs(t, entry.Source, got.Power, fleet.Running)
	}
}

// Holdfast's write of an extension must say what the recorded client's did.
func TestEveryRecordedWriteIsSentAlike(t *testing.T) {
	r := newReplay(t)
	check := func(source string, body json.RawMessage, sent []json.RawMessage) {
		set := r.scaleSet(t, body)
		checkScaleSet(t, source, set, body)
		r.gives(nil)
		for _, want := range sent {
			read := extensions([]wireExtension{decoded[wireExtension](want)})[0]
			assert.Must(r.PutExtension(t.Context(), set.ID, Payload{Extension: read}))
			written := decoded[armcompute.VirtualMachineScaleSetExtension](r.received)
			written.Name = &read.Name
			expected := sdkExtension(want)
			expected.State = "" // a client may send back what it read
			sameAs(t, source, sdkExtension(encoded(written)), expected)
		}
	}
	for _, write := range r.Writes {
		check(write.Source, write.Before, write.Sent)
	}
	for _, entry := range r.Sets {
		check(entry.Source, entry.Set, entry.Sent)
	}
}

func TestTheRecordedFlexibleMemberIsReadWhenItsListGivesIDsAlone(t *testing.T) {
	r := newReplay(t)
	set, member := r.scaleSet(t, r.Named["flexible-set"].Body), r.Named["flexible-member"].Body
	listed := decoded[map[string]json.RawMessage](member)
	stubs := decoded[struct {
		Value []struct{ Resources json.RawMessage }
	}](r.Named["vm-list-stubs"].Body)
	listed["resources"] = stubs.Value[0].Resources
	r.handler = func(w http.ResponseWriter, request *http.Request) {
		body := string(member)
		if strings.HasSuffix(request.URL.Path, "/virtualMachines") {
			body = `{"value":[` + string(encoded(listed)) + `]}`
		}
		answers(http.StatusOK, body)(w, request)
	}
	got := assert.Must(r.Instances(t.Context(), set))
	want := decoded[armcompute.VirtualMachine](member)
	sameAs(t, "the member", fmt.Sprintln(len(got), got[0].ID, got[0].OS), fmt.Sprintln(1, *want.Name, fleet.Linux))
	sameAs(t, "its extensions", got[0].Extensions, sdkExtensions(want.Resources))
}

func TestTheRecordedMachineIsReadWithItsStatus(t *testing.T) {
	body := recording(t, "vm-get-instanceview")
	c, _ := computeOn(t, answers(http.StatusOK, body))
	got := assert.Must(c.VirtualMachine(t.Context(), decoded[envelope]([]byte(body)).ID))
	sameAs(t, "the machine", fmt.Sprintln(got.ID, got.Power, got.Extensions[0].Version, got.Reports["vmaccessforlinux"].Version), "myvm running 1.2 1.5.18\n")
}

func TestTheRecordedDisksAndStatusOfInstancesAreRead(t *testing.T) {
	r := newReplay(t)
	instances := func(name string) []fleet.Instance {
		r.givesNamed(name)
		first := decoded[struct{ Value []json.RawMessage }](r.Named[name].Body).Value[0]
		return assert.Must(r.Instances(t.Context(), &fleet.Resource{ID: setOf(first)}))
	}
	disks := instances("disk-instances")
	sameAs(t, "an instance with a disk of its own", disks[0].Machine, disks[1].Machine)
	got := instances("instance-view")[0]
	report := got.Reports["azurediskencryption"]
	sameAs(t, "the view", fmt.Sprintln(got.LatestModel, got.Power, report.State, report.Version), "false running succeeded 2.4.0.23\n")
}

func TestTheRecordedErrorsAndOperationsAreRead(t *testing.T) {
	r := newReplay(t)
	for name, kind := range map[string]Kind{"conflict": Conflict, "etag": Conflict, "no-group": Gone, "not-found": Gone} {
		r.givesNamed(name)
		_ = expectKind(t, errorOf(r.ScaleSet(t.Context(), web)), kind)
		_ = expectKind(t, errorOf(r.Upgrade(t.Context(), web, []string{"0"})), kind)
	}
	poll := func(name string) (Operation, error) {
		r.givesNamed(name)
		return r.Poll(t.Context(), r.link+"/operations/1")
	}
	_ = expectKind(t, errorOf(poll("poll-500")), Unavailable)
	sameAs(t, "a failed extension", assert.Must(poll("poll-extension")),
		Operation{Progress: Failed, Code: "VMExtensionProvisioningError", Blamed: []string{"OmsAgentForLinux"}})
	silent := assert.Must(poll("poll-agent"))
	if silent.Progress != Failed || silent.Code != "VMAgentStatusCommunicationError" || silent.Message == "" || silent.Blamed != nil {
		t.Errorf("a silent agent gives %+v", silent)
	}
	r.givesNamed("rolling")
	sameAs(t, "a rolling upgrade", assert.Must(r.RollingUpgrade(t.Context(), web)), fleet.RollingUpgrade{Code: "Completed"})
}
