package extensions_test

import (
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
)

const (
	secrets   = "secrets: {token: 'https://ops.vault.azure.net/secrets/agent-token'}"
	protected = a + ", protectedSettings: {command: 'run ${secret:token}', retries: 3}"
	fromVault = a + ", protectedSettingsFromKeyVault: {secretUrl: 'https://ops.vault.azure.net/secrets/all', sourceVault: " +
		"/subscriptions/11111111-2222-3333-4444-555555555555/resourceGroups/rg/providers/Microsoft.KeyVault/vaults/ops}"
)

func desired(t *testing.T, extension, secretVersion string) *drift.DesiredExtension {
	t.Helper()
	return at(secretVersion)(declare(t, set(secrets, extension))[0])[0]
}

// Marks are stored on scale sets, and digests in records. If a value here
// changes, an upgrade of Holdfast reruns every marked extension in every fleet,
// or forgets what each scale set carried: mend the code, never the value.
func TestMarksAndDigestsNeverChange(t *testing.T) {
	for _, row := range []struct{ extension, mark, digest string }{
		{a + ", settings: {port: 80, text: \"<é\\u2028\\b>\"}, provisionAfter: []", "", "448517fa3352ae219cf4fe870ec1679a"},
		{protected, "hf1-92eb5cd5c8744baa97f27da28db8d8b0", "ce623550e7830ba4b908a0397ed0ca02"},
		{protected + ", forceUpdateTag: again", "hf1-ac14eb27bef8a20050f4096a59f12385", "364c3f848ad9cefa51b21d76d357a77b"},
		{fromVault, "hf1-86a70f28b960ddf4faeff1ae3448fa4d", "d741fcb57922f8d695e6c64f5fd0e90e"},
	} {
		if got := desired(t, row.extension, "v1"); got.Mark != row.mark || got.Digest != row.digest {
			t.Errorf("%s: the mark is %q and the digest %q", row.extension, got.Mark, got.Digest)
		}
	}
}

func TestTheMarkFollowsTheProtectedSettingsAlone(t *testing.T) {
	base := desired(t, protected, "v1").Mark
	if len(base) != 36 {
		t.Errorf("the mark %s is not 36 characters long", base)
	}
	for name, row := range map[string]struct {
		extension, version string
		same               bool
	}{
		"key order and spelling": {a + ", protectedSettings: {retries: 3.0, command: 'run ${secret:token}'}", "v1", true},
		"public settings":        {protected + ", settings: {x: 1}", "v1", true},
		"a rotation":             {protected, "v2", false},
		"an edit":                {a + ", protectedSettings: {command: 'run ${secret:token}', retries: 4}", "v1", false},
		"the user's tag":         {protected + ", forceUpdateTag: x", "v1", false},
	} {
		if same := desired(t, row.extension, row.version).Mark == base; same != row.same {
			t.Errorf("%s: same mark is %t", name, same)
		}
	}
	if desired(t, fromVault, "v1").Mark == desired(t, fromVault, "v2").Mark {
		t.Error("a rotation leaves the mark of a Key Vault reference as it was")
	}
}

func TestProtectedSettingsAreJudgedByTheirMark(t *testing.T) {
	mark, old := desired(t, protected, "v1").Mark, desired(t, protected, "v0").Mark
	sets, rewrite, ours := is(set(secrets, protected)), is("update a: protectedSettings"), drift.Memo{Ours: true}
	tampered := drift.Memo{Ours: true, Tampered: &fleet.Writer{AppID: "rival", At: time.Unix(1, 0)}}
	run(t, []scenario{
		{name: "our mark is in sync, even without a record", sets: sets, live: list(live("a", "A", tag(mark)))},
		{name: "a rotation is drift", sets: sets, live: list(live("a", "A", tag(old))), changes: rewrite},
		{name: "our mark gone is drift", sets: sets, live: list(live("a", "A", tag("theirs"))), memo: ours, changes: rewrite},
		{name: "a foreign write under our mark is drift", sets: sets, live: list(live("a", "A", tag(mark))), memo: tampered, changes: rewrite},
		{name: "never ours is unverified", sets: sets, live: list(live("a", "A")), notices: is("unverified")},
		{name: "and stays so", sets: sets, live: list(live("a", "A")), memo: drift.Memo{FirstMark: mark}, notices: is("--adopt")},
		{name: "until its secret rotates", sets: sets, live: list(live("a", "A")), memo: drift.Memo{FirstMark: old}, holds: is("a: do not revoke")},
		{name: "or it is adopted", sets: sets, live: list(live("a", "A")), memo: drift.Memo{Ours: true, FirstMark: old}, changes: rewrite},
		{name: "or its public fields drift", sets: sets, live: list(live("a", "A", version("1.1"))), changes: is("update a: version protectedSettings")},
		{name: "somebody's script is not adopted", sets: sets, live: list(live("theirs", "A")), memo: ours, holds: is("a: already has the extension type")},
		{name: "undeclared protected settings are not ours", sets: one(a), live: list(live("a", "A", tag(old))), memo: tampered},
	})
}

func TestAKeyVaultReferenceIsComparedWhereAzureShowsIt(t *testing.T) {
	marked := tag(desired(t, fromVault, "v1").Mark)
	shows := func(url string) edit {
		return func(e *fleet.Extension) { e.FromKeyVault = &fleet.VaultSettings{SecretURL: url} }
	}
	run(t, []scenario{
		{name: "hidden", sets: one(fromVault), live: list(live("a", "A", marked))},
		{name: "ours", sets: one(fromVault), live: list(live("a", "A", marked, shows("https://OPS.vault.azure.net/secrets/All/v1")))},
		{name: "another", sets: one(fromVault), live: list(live("a", "A", marked, shows("https://ops.vault.azure.net/secrets/other/v1"))),
			changes: is("update a: protectedSettingsFromKeyVault.secretUrl")},
		{name: "never ours", sets: one(fromVault), live: list(live("a", "A", shows("https://ops.vault.azure.net/secrets/all"))), notices: is("unverified")},
	})
}

func TestAWriteCarriesTheMarkAndOneKindOfProtectedSettings(t *testing.T) {
	have := live("a", "A", version("1.1"))
	have.FromKeyVault = &fleet.VaultSettings{SecretURL: "https://ops.vault.azure.net/secrets/old"}
	_, plan := scenario{sets: is(set(secrets, protected+", forceUpdateTag: mine")), live: list(have)}.plan(t)
	if change := plan.Changes[0]; change.Body.ForceUpdateTag != change.Desired.Mark || change.Body.FromKeyVault != nil {
		t.Errorf("the body is %+v", change.Body)
	}
	_, plan = scenario{sets: one(fromVault), live: list(have)}.plan(t)
	if url := plan.Changes[0].Body.FromKeyVault.SecretURL; url != "https://ops.vault.azure.net/secrets/all/v1" {
		t.Errorf("the reference is %s", url)
	}
}
