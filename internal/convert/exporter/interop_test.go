//go:build interop

package exporter

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"holdfast/internal/emulator/arm"
	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
	"holdfast/internal/test/testenv/terraform"
)

// scaleSetShell is the least that a Uniform or a Flexible scale set needs around its extension blocks.
const scaleSetShell = `
resource "azurerm_%s_virtual_machine_scale_set" "web" {
  name                = "web"
  resource_group_name = "rg-prod"
  location            = "eastus"
  instances           = 0
  %s
  source_image_reference {
    publisher = "Canonical"
    offer     = "ubuntu-24_04-lts"
    sku       = "server"
    version   = "latest"
  }
  os_disk {
    storage_account_type = "Standard_LRS"
    caching              = "ReadWrite"
  }
  network_interface {
    name    = "nic"
    primary = true
    ip_configuration {
      name      = "ip"
      primary   = true
      subnet_id = "/subscriptions/` + arm.DefaultSubscription + `/resourceGroups/rg-prod/providers/Microsoft.Network/virtualNetworks/net/subnets/nodes"
    }
  }
%s
}
`

const admin = "admin_username = \"azureuser\"\nadmin_password = \"hush-Admin-1234\"\ndisable_password_authentication = false\n"

func TestInteropTerraformTakesAnExportAndGivesItBack(t *testing.T) {
	for _, style := range []Style{Inline, Orchestrated, Resources, IgnoreChanges} {
		t.Run(string(style), func(t *testing.T) {
			sets, tf := sample("nested.yaml"), terraform.New(t)
			text := string(assert.Must(Export(sets, Options{Format: "terraform", Style: style})).Text)
			tf.Write("main.tf", text)
			tf.Run("fmt", "-check", "-diff")

			variables := `baseline_token = "hush-token"` + "\n"
			top, blocks, _ := strings.Cut(text, "# The extension blocks")
			switch style {
			case Inline:
				text = top + fmt.Sprintf(scaleSetShell, "linux", "sku = \"Standard_D2s_v5\"\n"+admin, "#"+blocks)
			case Orchestrated:
				profile := "sku_name = \"Standard_D2s_v5\"\nplatform_fault_domain_count = 1\nos_profile {\nlinux_configuration {\n" + admin + "}\n}\n"
				text = top + fmt.Sprintf(scaleSetShell, "orchestrated", profile, "#"+blocks)
			case Resources:
				variables += fmt.Sprintf("baseline_scale_set_id = %q\n", assert.Must(tf.ARM.AddScaleSet(arm.ScaleSet{Name: "web"})))
			case IgnoreChanges:
				text = fmt.Sprintf(scaleSetShell, "linux", "sku = \"Standard_D2s_v5\"\n"+admin, text)
			}
			tf.Write("main.tf", text+terraform.Provider)
			tf.Init()
			if style == IgnoreChanges {
				wantNoWarning(t, tf.Run("validate"))
				return
			}
			tf.Write("terraform.tfvars", variables)
			wantNoWarning(t, tf.Run("apply", "-auto-approve")) // it validates first
			if diff := roundTrip(sets[0], "terraform", tf.Run("show", "-json")); diff != "" {
				t.Errorf("the import of the state differs (-exported +imported):\n%s", diff)
			}
		})
	}
}

func wantNoWarning(t *testing.T, output []byte) {
	t.Helper()
	if strings.Contains(string(output), "Warning") {
		t.Errorf("terraform warns:\n%s", output)
	}
}

const bicepShell = `
resource web 'Microsoft.Compute/virtualMachineScaleSets@2024-03-01' = {
  name: 'web'
  location: resourceGroup().location
  properties: { virtualMachineProfile: { extensionProfile: { extensions: baseline_extensions } } }
}
`

func TestInteropBicepTakesAnExportAndGivesItBack(t *testing.T) {
	bicep := testenv.Program(t, "bicep")
	for style, shell := range map[Style]string{Resources: "", Inline: bicepShell} {
		t.Run(string(style), func(t *testing.T) {
			sets, path := sample("nested.yaml"), filepath.Join(t.TempDir(), "main.bicep")
			assert.Must(0, os.WriteFile(path, append(assert.Must(Export(sets, Options{Format: "bicep", Style: style})).Text, shell...), 0o600))
			var warnings strings.Builder
			cmd := exec.CommandContext(t.Context(), bicep, "build", "--stdout", "--no-restore", path)
			cmd.Stderr = &warnings
			template, err := cmd.Output()
			if err != nil || warnings.Len() > 0 {
				t.Fatalf("bicep build: %v\n%s", err, &warnings)
			}
			if diff := roundTrip(sets[0], "arm", template); diff != "" {
				t.Errorf("the import of the template differs (-exported +imported):\n%s\n%s", diff, template)
			}
		})
	}
}
