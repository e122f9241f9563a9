package azure

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/google/go-cmp/cmp"

	"holdfast/internal/emulator/arm"
	"holdfast/internal/fleet"
	"holdfast/internal/test/testenv/assert"
)

const recordedSubscription = "00000000-0000-0000-0000-000000000000"

func TestARecordedScaleSetIsRead(t *testing.T) {
	c, _ := computeOn(t, answers(http.StatusOK, recording(t, "vmss-get")))
	id := fleet.ID{Subscription: recordedSubscription, Group: "rgname", Name: "virtualmachinescaleset80f0ea3"}
	got := assert.Must(c.ScaleSet(t.Context(), id))
	if !strings.HasSuffix(got.Machine.Network, "/subnets/subnetnamex80f0ea3") || len(got.Tags) != 1 || len(got.Extensions) != 3 ||
		string(got.Extensions[0].Settings) != "{}" {
		t.Fatalf("got %+v", got)
	}
	got.Machine.Network, got.Tags, got.Extensions = "", nil, got.Extensions[2:]
	want := &fleet.Resource{
		ID:       id,
		UniqueID: "450826bf-edee-44bb-a585-f805db3d57ab", Location: "eastus", OS: fleet.Windows, State: fleet.Succeeded,
		Capacity: 2, Policy: fleet.Manual, HasProfile: true,
		Extensions: []fleet.Extension{{Name: "vmssextensionx80f0ea3", Version: "1.4", AutoUpgradeMinorVersion: new(true),
			ExtensionType: fleet.ExtensionType{Publisher: "Microsoft.Azure.NetworkWatcher", Type: "NetworkWatcherAgentWindows"}}},
		Machine: fleet.Machine{Size: "Standard_D1_v2", Image: "MicrosoftWindowsServer:WindowsServer:2016-Datacenter", ImageVersion: "latest",
			ImageResolved: true, Disks: []fleet.Disk{{Slot: "os", SizeGB: 512, Type: "Standard_LRS", Caching: "ReadWrite"}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRecordedInstancesAreRead(t *testing.T) {
	c, _ := computeOn(t, answers(http.StatusOK, recording(t, "vmss-instances-list")))
	var got []string
	id := fleet.ID{Subscription: recordedSubscription, Group: "adetst3rg", Name: "vmssadetst3"}
	for _, i := range assert.Must(c.Instances(t.Context(), &fleet.Resource{ID: id})) {
		e := i.Extensions[0]
		got = append(got, fmt.Sprintln(i.ID, i.OS, i.LatestModel, i.Machine.ImageVersion, i.Machine.Disks[1], e.ExtensionType, e.Version, e.State, i.Power == ""))
	}
	const rest = " windows true 2016.127.20180220 {lun 3 5 Standard_LRS None} Microsoft.Azure.Security/AzureDiskEncryption 2.1 Succeeded true\n"
	if !slices.Equal(got, []string{"6" + rest, "7" + rest}) {
		t.Errorf("got %q", got)
	}
}

// A misspelt member of a wire type would read as empty for ever.
func TestEveryWireMemberIsInTheSDKsModel(t *testing.T) {
	var walk func(path string, ours, theirs reflect.Type)
	walk = func(path string, ours, theirs reflect.Type) {
		for ours.Kind() == reflect.Pointer {
			ours = ours.Elem()
		}
		for theirs.Kind() == reflect.Pointer {
			theirs = theirs.Elem()
		}
		switch kind := ours.Kind(); {
		case theirs.Kind() == reflect.Interface, theirs == reflect.TypeFor[time.Time]():
		case !strings.HasPrefix(theirs.Kind().String(), kind.String()):
			t.Errorf("%s is %s here, and %s in the SDK", path, ours, theirs)
		case kind == reflect.Slice:
			walk(path, ours.Elem(), theirs.Elem())
		case kind == reflect.Struct:
			for _, field := range reflect.VisibleFields(ours) {
				twin, found := theirs.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, field.Name) })
				at := path + "." + field.Name
				// wireDisk, wireNetwork, wireExtension and wireInstance each serve two of the SDK's types.
				borrowed := slices.ContainsFunc([]string{
					"OSDisk.Lun", "DataDisks.OSType", "Configuration.HealthProbe", "Extensions.Tags", "Properties.VirtualMachineScaleSet",
					// These are Arc's, for which there is no SDK here; a recording covers them.
					"Extensions.Properties.InstanceView", "Resources.Properties.InstanceView.Status",
				},
					func(end string) bool { return strings.HasSuffix(at, end) })
				if found {
					walk(at, field.Type, twin.Type)
				} else if !field.Anonymous && !borrowed {
					t.Errorf("the SDK has no %s", at)
				}
			}
		}
	}
	walk("scale set", reflect.TypeFor[wireScaleSet](), reflect.TypeFor[armcompute.VirtualMachineScaleSet]())
	walk("instance", reflect.TypeFor[wireInstance](), reflect.TypeFor[armcompute.VirtualMachineScaleSetVM]())
}

func TestAListingReadsEveryPageOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, c *Compute, cloud *arm.Cloud) {
		for _, set := range []arm.ScaleSet{
			{Name: "a", Flexible: true, NoProfile: true},
			{Name: "b", Policy: arm.Rolling, Probe: true, AutomaticRepairs: true, AutomaticOSUpgrade: true},
			{Name: "c", Policy: arm.Automatic, OS: arm.Windows},
		} {
			assert.Must(cloud.AddScaleSet(set))
		}
		var got []string
		err := c.ScaleSets(t.Context(), fleet.ID{Subscription: web.Subscription}, func(page []*fleet.Resource) error {
			for _, s := range page {
				got = append(got, fmt.Sprint(s.ID.Name, ":", s.OS, ":", s.Policy, []bool{s.Flexible, s.HasProfile, s.HealthProbe, s.AutomaticRepairs, s.AutomaticOSUpgrade}))
			}
			return nil
		})
		want := []string{"a::Manual[true false false false false]", "b:linux:Rolling[false true true true true]", "c:windows:Automatic[false true false false false]"}
		if err != nil || !slices.Equal(got, want) || len(cloud.Calls()) != 2 {
			t.Errorf("got %q in %d calls, %v", got, len(cloud.Calls()), err)
		}
	})
}

func TestInstancesOfBothModesComeWithTheirStatus(t *testing.T) {
	bothWays(t, func(t *testing.T, c *Compute, cloud *arm.Cloud) {
		assert.Must(cloud.AddScaleSet(arm.ScaleSet{Name: "neighbour", Flexible: true, Capacity: 1}))
		for name, ids := range map[string][]string{"web": {"0", "1", "2"}, "flex": {"flex_0", "flex_1", "flex_2"}} {
			id := assert.Must(cloud.AddScaleSet(arm.ScaleSet{Name: name, Flexible: name == "flex", Capacity: 3,
				Extensions: []arm.Extension{{Name: "Agent", Publisher: "P"}, arm.HealthExtension(arm.Linux)}}))
			assert.Must(0, cloud.FailExtension(id, ids[0], "Agent", "exit 1"))
			assert.Must(0, cloud.SetHealth(id, ids[1], false))
			assert.Must(0, cloud.As(rival).Stop(id, ids[2]))
			got := assert.Must(c.Instances(t.Context(), assert.Must(c.ScaleSet(t.Context(), assert.Must(fleet.ParseID(id))))))
			if len(got) != 3 {
				t.Fatalf("%s has %+v", name, got)
			}
			report := got[0].Reports["agent"]
			if got[0].ID != ids[0] || len(got[0].Extensions) != 2 || !report.State.Is(fleet.Failed) || !strings.Contains(report.Message, "exit 1") ||
				got[0].Power != fleet.Running || got[0].Health != fleet.Healthy || got[1].Health != fleet.Unhealthy || got[2].Power != fleet.Stopped {
				t.Errorf("%s has %+v", name, got)
			}
		}
	})
}

func TestRollingUpgradesAreToldApart(t *testing.T) {
	for code, want := range map[string][2]bool{
		"RollingForward": {true, false}, "RollingBack": {true, false}, "Completed": {}, "Faulted": {false, true}, "Cancelled": {false, true},
	} {
		c, _ := computeOn(t, answers(http.StatusOK, `{"properties":{"runningStatus":{"code":"`+code+`"}}}`))
		if got := assert.Must(c.RollingUpgrade(t.Context(), web)); [2]bool{got.Running, got.Stopped} != want {
			t.Errorf("got %+v", got)
		}
	}
	c, _ := computeOn(t, answers(http.StatusNotFound, `{"error":{"code":"NotFound"}}`))
	if got := assert.Must(c.RollingUpgrade(t.Context(), web)); got != (fleet.RollingUpgrade{}) {
		t.Errorf("without any upgrade: %+v", got)
	}
}

func TestABrokenChainOfPagesEndsInAPassingFault(t *testing.T) {
	for _, links := range []map[string]string{{"": "1", "1": "2", "2": "1"}, {"": "expired"}} {
		c, _ := computeOn(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if next, ok := links[r.URL.Query().Get("page")]; ok {
				answers(http.StatusOK, `{"value":[],"nextLink":"https://`+r.Host+`/?page=`+next+`"}`)(w, r)
			} else {
				answers(http.StatusNotFound, `{"error":{"code":"NotFound"}}`)(w, r)
			}
		}))
		_, err := c.Extensions(t.Context(), web)
		_ = expectKind(t, err, Unavailable)
	}
}

func TestNoLinkLeadsATokenOrASecretToAnotherHost(t *testing.T) {
	elsewhere := bystander(t).URL + "/next?s=" + canary
	c, home := computeOn(t, answers(http.StatusOK, `{"value":[],"nextLink":"`+elsewhere+`"}`))
	_, err := c.Extensions(t.Context(), web)
	_ = expectKind(t, err, Invalid)
	for _, link := range []string{elsewhere, "http://" + home.host() + "/plain", strings.Replace(elsewhere, "//", "//"+home.host()+"@", 1), "/relative", "%"} {
		if operation := assert.Must(c.Poll(t.Context(), link)); operation.Progress != Unknown {
			t.Errorf("%s gives %+v", link, operation)
		}
	}
	c, _ = computeOn(t, answers(http.StatusTemporaryRedirect, "", "Location", elsewhere))
	_, err = c.ScaleSet(t.Context(), web)
	_ = expectKind(t, err, Unavailable)
	for _, write := range writes(t, c) {
		_, err := write()
		_ = expectKind(t, err, Unavailable)
	}
}
