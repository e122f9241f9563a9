package message_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/message"
	"holdfast/internal/test/testenv"
)

const (
	guid    = "aaaaaaaa-2222-3333-4444-555555555555"
	group   = "/subscriptions/" + guid + "/resourceGroups/rg"
	web     = group + "/providers/Microsoft.Compute/virtualMachineScaleSets/web"
	vm      = group + "/providers/Microsoft.Compute/virtualMachines/"
	compute = "Microsoft.Compute/virtualMachineScaleSets/"
)

var webID = fleet.ID{Subscription: guid, Group: "rg", Name: "web"}

// events returns one event in each schema.
func events(kind, subject, data string) []string {
	common := fmt.Sprintf(`"id":"1","subject":%q,"data":%s`, subject, data)
	return []string{
		fmt.Sprintf(`{"eventType":"Microsoft.Resources.Resource%s","eventTime":"2026-01-02T03:04:05Z","dataVersion":"2",%s}`, kind, common),
		fmt.Sprintf(`{"type":"Microsoft.Resources.Resource%s","time":"2026-01-02T04:04:05+01:00","specversion":"1.0","source":"/s",%s}`, kind, common),
	}
}

func parse(t *testing.T, body string) []message.Message {
	t.Helper()
	messages, err := message.Parse([]byte(body))
	if err != nil {
		t.Fatalf("%.300s: %v", body, err)
	}
	return messages
}

func TestEventsAboutAScaleSetBecomeChecksAndOthersKeepTheirResource(t *testing.T) {
	for _, row := range []struct{ kind, resource, operation, want string }{
		{"WriteSuccess", web, compute + "write", "model"},
		{"WriteFailure", web, compute + "write", "model"},
		{"WriteCancel", strings.ToUpper(web), strings.ToUpper(compute) + "WRITE", "model"},
		{"DeleteSuccess", web, compute + "delete", "model"},
		{"WriteSuccess", web + "/extensions/Agent", compute + "extensions/write", "model Agent"},
		{"WriteFailure", web + "/EXTENSIONS/a", compute + "extensions/write", "model a"},
		{"DeleteCancel", web + "/extensions/a", compute + "extensions/delete", "model"},
		{"WriteSuccess", web, "Microsoft.Resources/tags/write", "tags"},
		{"DeleteSuccess", web + "/providers/Microsoft.Resources/tags/default", "", "tags"},
		{"DeleteSuccess", web + "/virtualMachines/3/extensions/a", compute + "virtualMachines/extensions/delete", "instance"},
		{"WriteSuccess", vm + "web_1a2b/extensions/a", "Microsoft.Compute/virtualMachines/extensions/write", "member"},
		{"ActionSuccess", web + "/virtualMachines/3", compute + "virtualMachines/start/action", "started"},
		{"ActionSuccess", vm + "web_1a2b", "Microsoft.Compute/virtualMachines/start/action", "started"},

		{"ActionSuccess", web, compute + "manualUpgrade/action", ""},
		{"WriteSuccess", web + "/virtualMachines/3", compute + "virtualMachines/write", ""},
		{"WriteSuccess", web + "/providers/Microsoft.Authorization/roleAssignments/" + guid, "Microsoft.Authorization/roleAssignments/write", ""},
		{"WriteSuccess", web + "/extensions/a/providers/Microsoft.Authorization/locks/l", "Microsoft.Authorization/locks/write", ""},
		{"WriteSuccess", web + "/providers/microsoft.insights/diagnosticSettings/d", "microsoft.insights/diagnosticSettings/write", ""},
		{"WriteSuccess", web, "Microsoft.Insights/diagnosticSettings/write", ""},
		{"ActionSuccess", group + "/providers/Microsoft.Web/sites/web", "Microsoft.Web/sites/start/action", ""},
		{"WriteSuccess", group, "Microsoft.Resources/tags/write", "other resource"},
		{"WriteSuccess", group + "/providers/Microsoft.Storage/storageAccounts/web", "Microsoft.Storage/storageAccounts/write", "other resource"},
		{"WriteSuccess", vm + "web_1", "Microsoft.Compute/virtualMachines/write", "other resource"},
		{"WriteSuccess", vm + "lone/extensions/a", "Microsoft.Compute/virtualMachines/extensions/write", "other member"},
		{"WriteSuccess", vm + ".._1/extensions/a", "Microsoft.Compute/virtualMachines/extensions/write", "other member"},
		{"Notifications.CreatedOrUpdated", "/elsewhere", "", ""},
	} {
		for _, body := range events(row.kind, row.resource, fmt.Sprintf(`{"resourceUri":%q,"operationName":%q}`, row.resource, row.operation)) {
			var got string
			for _, m := range parse(t, body) {
				got = strings.TrimSpace(string(m.Event.Subject) + " " + m.Event.Wrote)
				if m.Target == (fleet.ID{}) && m.Event.Resource == strings.ToLower(row.resource) {
					got = "other " + got
				} else if m.Type != message.Check || m.Target.Key() != webID.Key() {
					t.Errorf("%s gives %+v", body, m)
				}
			}
			if got != row.want {
				t.Errorf("%s gives %q, want %q", body, got, row.want)
			}
		}
	}
}

func TestOddDataNeverCostsTheEvent(t *testing.T) {
	claim := `"appid":"` + strings.ToUpper(guid) + `"`
	for data, app := range map[string]string{
		`null`: "", `[]`: "", `"text"`: "", `{"claims":"{}"}`: "", `{"claims":{"appid":7}}`: "",
		`{"claims":{"appid":"ann@example.com"},"correlationId":"x\ny"}`:    "",
		`{"authorization":{"evidence":[]},"claims":{` + claim + `}}`:       guid,
		`{"correlationId":1,"claims":{"iat":1,"amr":["a"],` + claim + `}}`: guid,
		string(jsonvalue.Encode(`{"claims":{` + claim + `}}`)):             guid,
	} {
		writer := fleet.Writer{AppID: app, At: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
		want := []message.Message{{Type: message.Check, Target: webID, Event: &message.Event{Subject: message.Model, Writer: writer}}}
		for _, body := range events("WriteSuccess", web, data) {
			if diff := cmp.Diff(want, parse(t, body)); diff != "" {
				t.Errorf("%s:\n%s", body, diff)
			}
		}
	}
}

func TestAnArrayGivesEachOfOurEvents(t *testing.T) {
	body := "\n[" + strings.Join(append(events("WriteSuccess", web, "{}"), events("ActionSuccess", group, "{}")...), ",") + "]"
	buffer := []byte(body)
	if messages, err := message.Parse(buffer); err != nil || len(messages) != 2 || string(buffer) != body {
		t.Errorf("got %+v, %v, and the body is now %s", messages, err, buffer)
	}
	if messages := parse(t, "[]"); len(messages) > 0 {
		t.Errorf("got %+v", messages)
	}
}

func TestThePublicPayloadsAreRead(t *testing.T) {
	const zeros = "00000000-0000-0000-0000-0000000000"
	check := func(correlation, wrote string, at time.Time) []message.Message {
		return []message.Message{{
			Type: message.Check, Correlation: zeros + correlation, Target: fleet.ID{Subscription: zeros + "01", Group: "example-rg", Name: "example-vmss"},
			Event: &message.Event{Subject: message.Model, Wrote: wrote, Writer: fleet.Writer{AppID: zeros + "04", ObjectID: zeros + "03", At: at}},
		}}
	}
	for file, want := range map[string][]message.Message{
		"vmss-write.eventgrid.reconstructed":             check("11", "", time.Date(2025, 12, 1, 10, 15, 30, 123456700, time.UTC)),
		"vmss-extension-write.cloudevents.reconstructed": check("21", "example-extension", time.Date(2025, 12, 1, 10, 17, 2, 765432100, time.UTC)),
	} {
		body, err := os.ReadFile(testenv.Shared(t, "azure/payloads/"+file+".json"))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, parse(t, string(body))); diff != "" {
			t.Errorf("%s:\n%s", file, diff)
		}
	}
	for _, file := range []string{"arm-write.eventgrid.doc", "arm-write.cloudevents.doc"} {
		body, err := os.ReadFile(testenv.Shared(t, "azure/payloads/"+file+".json"))
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range parse(t, string(body)) {
			if m.Target != (fleet.ID{}) || m.Event.Subject != message.Other {
				t.Errorf("%s is about a storage account, and gives %+v", file, m)
			}
		}
	}
}

func TestAnEventsTimeWithoutAZoneIsInUTC(t *testing.T) {
	event := events("WriteSuccess", web, "{}")[0]
	got := parse(t, strings.Replace(event, "03:04:05Z", "03:04:05", 1))[0].Event.At
	if want := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC); !got.Equal(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
