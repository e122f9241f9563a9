package wellknown

import (
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// product is an extension that has a type for one operating system, or one for each.
type product struct {
	linux, windows fleet.ExtensionType
	// needs is what it cannot work without.
	needs []spec.Requirement
	// protected are the paths of settings that belong in protectedSettings.
	protected []string
	// takesNone reports that it has no protected settings beside these public ones.
	// It is nil where that cannot be told.
	takesNone func(public settings) bool
	// secret names the protected setting that it cannot work without beside these public ones, or returns "".
	secret func(public settings) string
	// lacks says what keeps it, with these settings, from using a scale set's identities.
	lacks func(has fleet.Identity, public, protected settings) string
}

func extensionType(publisher, name string) fleet.ExtensionType {
	return fleet.ExtensionType{Publisher: publisher, Type: name}
}

func always(settings) bool { return true }

// unlessPublic needs a protected setting, unless it or one of its alternatives is among the public ones.
func unlessPublic(name string, alternatives ...string) func(settings) string {
	return func(public settings) string {
		if public.hasAny(name) || public.hasAny(alternatives...) {
			return ""
		}
		return name
	}
}

var products = []product{
	{
		linux:     extensionType("Microsoft.Azure.ActiveDirectory", "AADSSHLoginForLinux"),
		windows:   extensionType("Microsoft.Azure.ActiveDirectory", "AADLoginForWindows"),
		needs:     []spec.Requirement{spec.SystemIdentity},
		takesNone: always,
	},
	{
		linux:     extensionType("Microsoft.Azure.Monitor", "AzureMonitorLinuxAgent"),
		windows:   extensionType("Microsoft.Azure.Monitor", "AzureMonitorWindowsAgent"),
		needs:     []spec.Requirement{spec.AnyIdentity, spec.DataCollectionRule},
		protected: []string{"proxy.username", "proxy.password"},
		takesNone: func(public settings) bool { return public.hasOnly("authentication") },
		lacks:     monitorLacks,
	},
	{
		linux:     extensionType("Microsoft.ManagedServices", "ApplicationHealthLinux"),
		windows:   extensionType("Microsoft.ManagedServices", "ApplicationHealthWindows"),
		takesNone: always,
	},
	{
		linux:     extensionType("Microsoft.Azure.Extensions", "CustomScript"),
		windows:   extensionType("Microsoft.Compute", "CustomScriptExtension"),
		protected: []string{"storageAccountName", "storageAccountKey", "managedIdentity"},
		secret:    unlessPublic("commandToExecute", "script"),
		lacks:     scriptLacks,
	},
	{
		linux:     extensionType("Microsoft.Azure.KeyVault", "KeyVaultForLinux"),
		windows:   extensionType("Microsoft.Azure.KeyVault", "KeyVaultForWindows"),
		needs:     []spec.Requirement{spec.AnyIdentity},
		takesNone: always,
		lacks:     vaultLacks,
	},
	{
		linux:     extensionType("Microsoft.EnterpriseCloud.Monitoring", "OmsAgentForLinux"),
		windows:   extensionType("Microsoft.EnterpriseCloud.Monitoring", "MicrosoftMonitoringAgent"),
		protected: []string{"workspaceKey"},
		secret:    unlessPublic("workspaceKey"),
	},
	{
		linux:     extensionType("Microsoft.Azure.ServiceFabric", "ServiceFabricLinuxNode"),
		windows:   extensionType("Microsoft.Azure.ServiceFabric", "ServiceFabricNode"),
		protected: []string{"StorageAccountKey1", "StorageAccountKey2"},
	},
	{
		linux:     extensionType("Microsoft.Azure.Monitoring.DependencyAgent", "DependencyAgentLinux"),
		windows:   extensionType("Microsoft.Azure.Monitoring.DependencyAgent", "DependencyAgentWindows"),
		takesNone: always,
	},
	{
		linux:     extensionType("Microsoft.Azure.NetworkWatcher", "NetworkWatcherAgentLinux"),
		windows:   extensionType("Microsoft.Azure.NetworkWatcher", "NetworkWatcherAgentWindows"),
		takesNone: always,
	},
	{
		linux:     extensionType("Microsoft.Azure.Security.LinuxAttestation", "GuestAttestation"),
		windows:   extensionType("Microsoft.Azure.Security.WindowsAttestation", "GuestAttestation"),
		takesNone: always,
	},
	{
		linux:     extensionType("Microsoft.Azure.Security.Monitoring", "AzureSecurityLinuxAgent"),
		windows:   extensionType("Microsoft.Azure.Security.Monitoring", "AzureSecurityWindowsAgent"),
		takesNone: always,
	},
	{
		linux:     extensionType("Microsoft.Azure.ChangeTrackingAndInventory", "ChangeTracking-Linux"),
		windows:   extensionType("Microsoft.Azure.ChangeTrackingAndInventory", "ChangeTracking-Windows"),
		takesNone: always,
	},
	{
		linux:     extensionType("Microsoft.HpcCompute", "NvidiaGpuDriverLinux"),
		windows:   extensionType("Microsoft.HpcCompute", "NvidiaGpuDriverWindows"),
		takesNone: always,
	},
	{
		linux:     extensionType("Microsoft.HpcCompute", "InfiniBandDriverLinux"),
		windows:   extensionType("Microsoft.HpcCompute", "InfiniBandDriverWindows"),
		takesNone: always,
	},
	{
		windows:   extensionType("Microsoft.Azure.Security", "IaaSAntimalware"),
		takesNone: always,
	},
	{
		linux:   extensionType("Microsoft.Azure.Security", "AzureDiskEncryptionForLinux"),
		windows: extensionType("Microsoft.Azure.Security", "AzureDiskEncryption"),
	},
	{
		linux:   extensionType("Microsoft.GuestConfiguration", "ConfigurationForLinux"),
		windows: extensionType("Microsoft.GuestConfiguration", "ConfigurationForWindows"),
	},
	{
		linux:   extensionType("Microsoft.Azure.AzureDefenderForServers", "MDE.Linux"),
		windows: extensionType("Microsoft.Azure.AzureDefenderForServers", "MDE.Windows"),
	},
	{
		linux:  extensionType("Microsoft.Azure.Diagnostics", "LinuxDiagnostic"),
		secret: unlessPublic("storageAccountSasToken"),
	},
	{
		windows: extensionType("Microsoft.Azure.Diagnostics", "IaaSDiagnostics"),
		secret:  unlessPublic("storageAccountKey"),
	},
	{
		windows:   extensionType("Microsoft.Compute", "JsonADDomainExtension"),
		protected: []string{"Password"},
		secret:    unlessPublic("Password"),
	},
	{windows: extensionType("Microsoft.Powershell", "DSC")},
	{linux: extensionType("Microsoft.OSTCExtensions", "DSCForLinux")},
	{linux: extensionType("Microsoft.OSTCExtensions", "VMAccessForLinux")},
	{
		linux:  extensionType("Microsoft.OSTCExtensions", "CustomScriptForLinux"),
		secret: unlessPublic("commandToExecute"),
	},
}

func monitorLacks(has fleet.Identity, public, _ settings) string {
	if has.User && !has.System && public.at("authentication.managedIdentity") == nil {
		return "is not told which user-assigned identity to use; name it in settings, under authentication.managedIdentity"
	}
	return ""
}

func scriptLacks(has fleet.Identity, _, protected settings) string {
	chosen, given := protected.at("managedIdentity").(map[string]any)
	switch {
	case given && len(chosen) == 0 && !has.System:
		return "is to download as the system-assigned identity, which this target lacks; " +
			"turn that on, or give managedIdentity a clientId"
	case given && !has.System && !has.User:
		return "is to download as a managed identity, and this target has none; assign it"
	}
	return ""
}

func vaultLacks(has fleet.Identity, public, _ settings) string {
	if has.User && public.at("authenticationSettings") == nil {
		return "must be told which identity to use on a target that has a user-assigned one; " +
			"name it in settings, under authenticationSettings"
	}
	return ""
}
