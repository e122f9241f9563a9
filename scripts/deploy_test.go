//go:build unix

// Package scripts holds what the Makefile runs. Its tests run them as a user would.
package scripts

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
	"holdfast/internal/test/testenv/template"
)

const (
	second   = "aaaaaaaa-2222-3333-4444-555555555555"
	operator = "bbbbbbbb-2222-3333-4444-555555555555"
	required = "LOCATION=eastus\nSUBSCRIPTIONS=" + template.Home + "," + second + "\nOPERATORS=" + operator + "\n"
)

// standInAz records its arguments, and answers from files. A file NAME.error fails one call, or
// every call if NAME.always is there too. It ends lines as az does on Windows.
const standInAz = `#!/usr/bin/env bash
(IFS=$'\t'; echo "$*") >>"$AZ/calls"
case "$*" in
'version '*) name=version ;;
'provider operation show --namespace '*) name=operations-$5 ;;
'deployment group list '*) name=deployments ;;
'deployment operation group list '*) name=${10} ;;
'deployment group delete '*) name=forget ;;
'role assignment list '*) name=assignments-${5##*/} ;;
'role assignment delete '*) name=revoke ;;
'eventgrid system-topic list --subscription '*) name=topics-$5 ;;
'deployment sub show '*) name=${*: -3:1} ;;
'deployment sub create '* | 'deployment sub what-if '*) name=template; cp settings.json "$AZ/sent.json" ;;
'resource list '*) name=sites ;;
'functionapp config appsettings list '*) name=settings-${10} ;;
'account list '*) name=enabled ;;
'account management-group show --name '*) name=group-$5 ;;
'deployment mg create '*) name=group-template; grep -q descendants/read roles.json || exit 2 ;;
'functionapp deployment source config-zip '*) name=upload ;;
*) echo "az: unexpected call: $*" >&2; exit 2 ;;
esac
if [ -f "$AZ/$name.error" ]; then
	cat "$AZ/$name.error" >&2
	[ -f "$AZ/$name.always" ] || rm "$AZ/$name.error"
	exit 1
fi
[ ! -f "$AZ/$name" ] || awk '{ printf "%s\r\n", $0 }' "$AZ/$name"
`

// checkout is a copy of part of the repository, with stand-ins for az and sleep.
type checkout struct {
	t       *testing.T
	dir, az string
}

func newCheckout(t *testing.T, folders ...string) *checkout {
	testenv.Long(t)
	t.Helper()
	testenv.Program(t, "bash")
	c := &checkout{t: t, dir: filepath.Join(t.TempDir(), "my checkout"), az: t.TempDir()}
	for _, folder := range folders {
		c.must(os.CopyFS(filepath.Join(c.dir, folder), os.DirFS(filepath.Join(testenv.Root(t), folder))))
	}
	c.answer("az", standInAz)
	c.answer("version", `{"azure-cli-core": "2.1.0", "azure-cli": "2.60.0"}`)
	c.answer("sleep", "#!/bin/sh\n")
	for name, value := range template.Deploy(t, template.Public, nil).Outputs {
		lines := []string{""}
		if json.Unmarshal(value, &lines[0]) != nil {
			lines = template.Decode[[]string](t, value)
		}
		c.answer("properties.outputs."+name+".value", strings.Join(lines, "\n"))
	}
	return c
}

// newDeployment is ready for scripts/deploy.
func newDeployment(t *testing.T, settings string) *checkout {
	c := newCheckout(t, "infra", "scripts")
	for _, file := range assert.Must(filepath.Glob("../reconcile/*/permissions.json")) {
		c.write(strings.TrimPrefix(file, "../"), string(assert.Must(os.ReadFile(file))))
	}
	c.write("deploy.env", settings)
	c.write("dist/holdfast-functions.zip", "zip")
	return c
}

func (c *checkout) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *checkout) answer(name, text string) {
	c.must(os.WriteFile(filepath.Join(c.az, name), []byte(text), 0o700))
}

func (c *checkout) write(name, text string) {
	c.must(os.MkdirAll(filepath.Dir(filepath.Join(c.dir, name)), 0o700))
	c.must(os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600))
}

func (c *checkout) run(succeeds bool, program string, args ...string) (stdout, stderr string) {
	c.t.Helper()
	var out, errs strings.Builder
	cmd := exec.CommandContext(c.t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, &out, &errs
	cmd.Env = append(os.Environ(), "PATH="+c.az+":"+os.Getenv("PATH"), "AZ="+c.az, "DEPLOY_ENV=", "PACKAGE=", "MAKEFLAGS=", "MODE=enforce")
	if err := cmd.Run(); (err == nil) != succeeds {
		c.t.Fatalf("%s %v ended with %v:\n%s%s", program, args, err, &out, &errs)
	}
	return out.String(), errs.String()
}

// calls returns the arguments of each call to az that starts with these words.
func (c *checkout) calls(start string) (calls [][]string) {
	data, _ := os.ReadFile(filepath.Join(c.az, "calls")) // absent before the first
	for line := range strings.Lines(string(data)) {
		if args := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); strings.HasPrefix(strings.Join(args, " "), start) {
			calls = append(calls, args)
		}
	}
	return calls
}

// deployed returns the parameters of the one deployment, which the template must accept.
func (c *checkout) deployed() string {
	c.t.Helper()
	calls := c.calls("deployment sub create")
	if len(calls) != 1 {
		c.t.Fatalf("the deployments are %v", calls)
	}
	given := template.Parameters{}
	for _, arg := range calls[0][slices.Index(calls[0], "--parameters")+1:] {
		name, text, _ := strings.Cut(arg, "=")
		if text == "@settings.json" {
			text = string(assert.Must(os.ReadFile(filepath.Join(c.az, "sent.json"))))
		}
		given[name] = text
		if json.Valid([]byte(text)) {
			given[name] = json.RawMessage(text)
		}
	}
	template.Deploy(c.t, template.Public, given)
	data, err := json.Marshal(given)
	c.must(err)
	return string(data)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestTheExampleDeploysInAuditModeAndPrintsOnlyTheSettings(t *testing.T) {
	example, err := os.ReadFile("../infra/deploy.example.env")
	if err != nil {
		t.Fatal(err)
	}
	c := newDeployment(t, strings.NewReplacer("\nSUBSCRIPTIONS=", "\nSUBSCRIPTIONS="+template.Home, "\nOPERATORS=", "\nOPERATORS="+operator).Replace(string(example)))
	stdout, stderr := c.run(true, "scripts/deploy")

	contains(t, c.deployed(), `"mode":"audit"`, `"operators":["`+operator+`"]`, `"existingTopics":[]`)
	made := template.Deploy(t, template.Public, nil)
	if want := strings.Join(template.Decode[[]string](t, made.Outputs["settings"]), "\n") + "\n"; stdout != want {
		t.Errorf("it printed %q, not %q", stdout, want)
	}
	contains(t, stderr, "to the Owners of "+template.Home, "/api/status")
	contains(t, strings.Join(c.calls("functionapp")[0], " "), "--resource-group holdfast --name "+made.One(t, "Microsoft.Web/sites").Name+" --src "+c.dir)
}

func TestSettingsMeanTheSameHoweverTheyAreSaved(t *testing.T) {
	const more = "MODE=enforce\nprovisioning=true\ntags={\"team\": \"a #1\"}\n"
	clean := newDeployment(t, required+more)
	clean.run(true, "scripts/deploy")
	want := clean.deployed()
	contains(t, want, `"mode":"enforce"`, `"provisioning":true`, `"tags":{"team":"a #1"}`)

	for name, text := range map[string]string{
		"from Notepad":    "\ufeff" + strings.TrimSpace(strings.ReplaceAll(required+more, "\n", "\r\n")),
		"as a shell file": strings.NewReplacer("MODE=enforce", `export MODE="enforce" # at last`, "eastus", "'eastus'").Replace(required + more),
		"loosely":         strings.NewReplacer("=", " = ", ",", ", ", second, strings.ToUpper(second), "enforce", "Enforce", "eastus", "East US").Replace(required + more),
	} {
		c := newDeployment(t, text)
		c.run(true, "scripts/deploy")
		if have := c.deployed(); have != want {
			t.Errorf("%s gives %s, not %s", name, have, want)
		}
	}
}

func TestBadSettingsAreRefusedBeforeAnyCall(t *testing.T) {
	c := newDeployment(t, "")
	for text, want := range map[string]string{
		"":                                  "SUBSCRIPTIONS in",
		"\xff\xfeM\x00O\x00":                "UTF-16",
		required + "MOED=enforce":           "deploy.env:4: MOED is neither",
		required + "mode=enforce":           "deploy.env:4: this script sets mode",
		required + "MODE=on":                "audit or enforce",
		required + "LOCATION=westus":        "deploy.env:4: LOCATION is set twice",
		required + "enforce":                "deploy.env:4: expected NAME=value",
		required + "NAME=$USER":             "deploy.env:4: NAME is taken as written",
		required + "NAME=Hold_fast":         "lower-case letters",
		required + "HOME_SUBSCRIPTION=prod": "one subscription id",
		"SUBSCRIPTIONS=" + second:           "nobody can publish",
	} {
		c.write("deploy.env", text)
		_, stderr := c.run(false, "scripts/deploy")
		contains(t, stderr, want)
	}
	if calls := c.calls(""); len(calls) > 0 {
		t.Errorf("az was called: %v", calls)
	}
}

func TestASubscriptionsTopicIsReusedIfItCanDeliver(t *testing.T) {
	topic := "/subscriptions/" + second + "/resourceGroups/theirs/providers/Microsoft.EventGrid/systemTopics/all"
	listing := "Microsoft.Storage.StorageAccounts\t" + topic + "-blobs\tNone\nmicrosoft.resources.Subscriptions\t" + topic + "\t"
	c := newDeployment(t, required)
	for _, noIdentity := range []string{"None", ""} {
		c.answer("topics-"+second, listing+noIdentity)
		_, stderr := c.run(false, "scripts/deploy")
		contains(t, stderr, topic+" has no system-assigned identity")
	}
	c.answer("topics-"+second, listing+operator)
	c.answer("topics-"+second+".error", "Please run 'az login'")
	c.run(false, "scripts/deploy")

	c.run(true, "scripts/deploy")
	contains(t, c.deployed(), `"existingTopics":["`+topic+`"]`)
}

func TestAVaultsTopicIsReusedIfItCanDeliver(t *testing.T) {
	providers := "/subscriptions/" + second + "/resourceGroups/keys/providers/"
	vault, topic := providers+"Microsoft.KeyVault/vaults/Ops", providers+"Microsoft.EventGrid/systemTopics/theirs"
	listing := strings.ToLower(vault) + "\t" + topic + "\t"
	c := newDeployment(t, required+"VAULTS="+vault+"\n")
	c.answer("topics-"+second, listing+"None")
	_, stderr := c.run(false, "scripts/deploy")
	contains(t, stderr, topic+" has no system-assigned identity", "vaultEvents=false")

	c.answer("topics-"+second, listing+operator)
	c.run(true, "scripts/deploy")
	contains(t, c.deployed(), `"vaultTopics":[{`, `"vault":"`+vault+`"`, `"topic":"theirs"`)

	c = newDeployment(t, required+"VAULTS="+vault+"\nvaultEvents=false\n")
	c.answer("topics-"+second, listing+"None")
	c.run(true, "scripts/deploy")
}

func TestTheAppsSettingsAreSentBackOrNothingIsDeployed(t *testing.T) {
	app := template.Deploy(t, template.Public, nil).One(t, "Microsoft.Web/sites").Name
	c := newDeployment(t, required)
	c.answer("sites", "holdfast-two\tholdfast-two-aaaaaaaaaaaaa\nholdfast\tholdfast-page\nHOLDFAST\t"+app)
	c.answer("settings-"+app, `{"list": [{"name": "HTTPS_PROXY", "slotSetting": false, "value": "http://me:pw@proxy"}]}`)
	for _, step := range []string{"sites", "settings-" + app} {
		c.answer(step+".error", "AuthorizationFailed")
		_, stderr := c.run(false, "scripts/deploy")
		contains(t, stderr, "settings could not be read")
	}

	stdout, stderr := c.run(true, "scripts/deploy")
	contains(t, c.deployed(), `"liveSettings":{"list":[{"name":"HTTPS_PROXY"`)
	if shown := fmt.Sprint(stdout, stderr, c.calls("")); strings.Contains(shown, "me:pw") {
		t.Errorf("a setting's value is in the output, or on a command line:\n%s", shown)
	}
}

func TestOnlyARoleThatIsNotYetInForceIsWaitedFor(t *testing.T) {
	for name, row := range map[string]struct {
		step, cause          string
		lasts, succeeds      bool
		deployments, uploads int
	}{
		"a slow role":         {"template", "Managed Identity Authorization Error", false, true, 2, 1},
		"a slow upload":       {"upload", "InaccessibleStorageException", false, true, 1, 2},
		"a role that is lost": {"template", "PrincipalNotFound", true, false, 6, 0},
		"no right to deploy":  {"template", "AuthorizationFailed", false, false, 1, 0},
		"a refused upload":    {"upload", "Bad Request", false, false, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := newDeployment(t, required)
			c.answer(row.step+".error", row.cause)
			if row.lasts {
				c.answer(row.step+".always", "")
			}
			stdout, stderr := c.run(row.succeeds, "scripts/deploy")
			if deployments, uploads := len(c.calls("deployment sub create")), len(c.calls("functionapp")); deployments != row.deployments || uploads != row.uploads {
				t.Errorf("it deployed %d times, and uploaded %d times", deployments, uploads)
			}
			if !row.succeeds && (stdout != "" || !strings.Contains(stderr, row.cause)) {
				t.Errorf("it should print Azure's error and no settings:\n%s%s", stdout, stderr)
			}
		})
	}
}

func TestWhatIfChangesNothingAndNeedsNoZip(t *testing.T) {
	c := newDeployment(t, required)
	c.must(os.RemoveAll(filepath.Join(c.dir, "dist")))
	_, stderr := c.run(false, "scripts/deploy")
	contains(t, stderr, "make package")

	c.run(true, "scripts/deploy", "--what-if")
	reads := len(c.calls("version")) + len(c.calls("eventgrid")) + len(c.calls("provider operation show")) + len(c.calls("resource list"))
	if len(c.calls("deployment sub what-if")) != 1 || len(c.calls("")) != 1+reads {
		t.Errorf("the calls are %v", c.calls(""))
	}
}
