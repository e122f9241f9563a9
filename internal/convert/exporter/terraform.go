package exporter

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"holdfast/internal/document/tree"
)

const extensionResource = "azurerm_virtual_machine_scale_set_extension"

func (j *job) checkTerraform(e *extension) {
	if isTrue(e.SuppressFailures) && j.style == Inline {
		j.refuse(e, "suppressFailures; --style resources can")
	}
	if j.style == Orchestrated {
		j.lacksUpgradeFlag(e, "enableAutomaticUpgrade", &e.EnableAutomaticUpgrade, "; --style resources can")
	}
	if e.FromKeyVault != nil && e.FromKeyVault.Secret.Version == "" {
		j.refuse(e, "a protectedSettingsFromKeyVault.secretUrl without a version")
	}
	e.walk(func(field string, n *tree.Node) {
		if isNumber(n) && !fitsFloat(n.Text) {
			j.refuse(e, "a number in "+field+" that a 64-bit float would round")
		}
		if !norm.NFC.IsNormalString(n.Text) ||
			slices.ContainsFunc(n.Members, func(m tree.Member) bool { return !norm.NFC.IsNormalString(m.Key) }) {
			j.refuse(e, "text in "+field+" that Unicode normalisation would change")
		}
	})
}

func (j *job) hclBlock(head string, attributes ...attribute) {
	j.line("%s", enclose(head+" {", hclBody(attributes), "}"))
}

// terraformHead writes what stands at the top level of a module.
func (j *job) terraformHead(s *set) {
	j.gap()
	for _, line := range s.heading(s.title) {
		j.line("# %s", line)
	}
	j.nameSecrets(s, func(id, url string) {
		j.gap()
		j.hclBlock("variable "+hclString(id), attribute{"description", hclString("The secret " + url)},
			attribute{"type", "string"}, attribute{"sensitive", "true"})
	})
	if note := s.note(ownName); note != "" {
		j.gap()
		j.line("# %s", noteComment)
		j.hclBlock(`resource "terraform_data" `+hclString(j.identifier(s.Name, "declared")),
			attribute{"input", hclString(note)})
	}
}

func (j *job) terraformBlocks(s *set) error {
	j.terraformHead(s)
	j.gap()
	if j.style == Orchestrated {
		j.line("# The extension blocks go inside the azurerm_orchestrated_virtual_machine_scale_set.")
	} else {
		j.line("# The extension blocks go inside the azurerm_linux_virtual_machine_scale_set, or its Windows twin.")
	}
	for _, e := range s.extensions {
		j.gap()
		j.line("%s", enclose("extension {", j.terraformExtension(e), "}"))
	}
	j.notice(s,
		"with any extension block, Terraform sends its list whole, so give it a block for every extension that the scale set needs, "+
			"and no %s for the same scale set", extensionResource)
	return nil
}

func (j *job) terraformResources(s *set) error {
	j.terraformHead(s)
	scaleSet := j.identifier(s.Name, "scale_set_id")
	j.gap()
	j.hclBlock("variable "+hclString(scaleSet),
		attribute{"description", hclString("The scale set that carries these extensions")}, attribute{"type", "string"})
	previous := ""
	for _, e := range s.inOrder() {
		id := j.identifier(s.Name, e.Name)
		body := j.terraformExtension(e, attribute{"virtual_machine_scale_set_id", "var." + scaleSet})
		if previous != "" { // a scale set takes one write at a time
			body += "\ndepends_on = [" + extensionResource + "." + previous + "]\n"
		}
		j.gap()
		j.line("%s", enclose("resource "+hclString(extensionResource)+" "+hclString(id)+" {", body, "}"))
		previous = id
	}
	j.notice(s,
		"these resources conflict with extension blocks in the scale set; bring an extension that is already there into the state with terraform import")
	return nil
}

func (j *job) terraformExtension(e *extension, more ...attribute) string {
	minor := "auto_upgrade_minor_version"
	tag := "force_update_tag"
	after := "provision_after_extensions"
	if j.style == Orchestrated {
		minor = "auto_upgrade_minor_version_enabled"
		tag = "force_extension_execution_on_change"
		after = "extensions_to_provision_after_vm_creation"
	}
	all := slices.Concat([]attribute{{"name", hclString(e.Name)}}, more, []attribute{
		{"publisher", hclString(e.Publisher)}, {"type", hclString(e.Type)},
		{"type_handler_version", hclString(e.Version)},
		{minor, strconv.FormatBool(e.upgradesMinor())},
	})
	if isTrue(e.EnableAutomaticUpgrade) {
		all = append(all, attribute{"automatic_upgrade_enabled", "true"})
	}
	if isTrue(e.SuppressFailures) {
		all = append(all, attribute{"failure_suppression_enabled", "true"})
	}
	if e.ForceUpdateTag != nil && *e.ForceUpdateTag != "" {
		all = append(all, attribute{tag, hclString(*e.ForceUpdateTag)})
	}
	if len(e.ProvisionAfter) > 0 {
		all = append(all, attribute{after, `["` + strings.Join(e.ProvisionAfter, `", "`) + `"]`})
	}
	if e.settings != nil {
		all = append(all, attribute{"settings", "jsonencode(" + e.set.hclValue(e.settings) + ")"})
	}
	if e.protected != nil {
		all = append(all, attribute{"protected_settings", "jsonencode(" + e.set.hclValue(e.protected) + ")"})
	}
	body := hclBody(all)
	if vault := e.FromKeyVault; vault != nil {
		reference := hclBody([]attribute{
			{"secret_url", hclString(vault.Secret.String())},
			{"source_vault_id", hclString(vault.SourceVault)},
		})
		body += "\n" + enclose("protected_settings_from_key_vault {", reference, "}") + "\n"
	}
	return body
}

// ignoreChanges is the same for every declaration, since it leaves them all to Holdfast.
func ignoreChanges() *Result {
	return &Result{
		Text: []byte("# This goes inside the scale set's resource. If that has a lifecycle block, add extension to its list.\n\n" +
			"lifecycle {\n  ignore_changes = [extension]\n}\n"),
		Notices: []string{
			"Terraform will then ignore changes to its own extension blocks too; it still sends them when it creates the scale set",
		},
	}
}
