package arm_test

import (
	"errors"
	"net/http"
	"testing"

	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
)

func TestAGrantAllowsItsActionsAndRefusesAllOthers(t *testing.T) {
	cloud := arm.New(arm.Options{})
	web, err := cloud.AddScaleSet(arm.ScaleSet{Name: "web"})
	if err != nil {
		t.Fatal(err)
	}
	expect := func(p identity.Principal, path string, allowed bool) {
		t.Helper()
		err := cloud.As(p).Do(http.MethodGet, web+path, "")
		refusal, refused := errors.AsType[*arm.Error](err)
		if allowed && err != nil || !allowed && (!refused || refusal.Status != http.StatusForbidden) {
			t.Errorf("GET web%s: %v, but allowed is %t", path, err, allowed)
		}
	}
	restore := cloud.Grant(identity.Holdfast, "microsoft.compute/virtualmachinescalesets/READ", "Microsoft.Compute/*/extensions/read")
	expect(identity.Holdfast, "", true)
	expect(identity.Holdfast, "/extensions", true)
	expect(identity.Holdfast, "/virtualMachines", false)
	expect(identity.Rival, "/virtualMachines", true)
	restore()
	expect(identity.Holdfast, "/virtualMachines", true)
	cloud.Grant(identity.Holdfast)
	expect(identity.Holdfast, "", false)
}
