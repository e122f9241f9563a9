package arm

import "reflect"

// Switches chooses a side of each behaviour that is not known of the real
// service. A client should work with every switch off, and with every one on.
type Switches struct {
	// OverlapPreempts lets a write cancel the operation in progress, instead of getting 409 Conflict.
	OverlapPreempts bool
	// ExtensionWritesKeepEtag leaves the set's etag alone on a write to the extension sub-resource.
	ExtensionWritesKeepEtag bool
	// ShortNotFoundCode answers 404 with NotFound instead of ResourceNotFound.
	ShortNotFoundCode bool
	// ManualAnswersSucceeded ends a model write on a Manual set in its first response.
	ManualAnswersSucceeded bool
	// NullClearsExtensions reads a null extension list or profile as an empty one, not as an absent one.
	NullClearsExtensions bool
	// ServiceFabricReturnsInline lets a whole-list write add the Service Fabric extension to a live set.
	ServiceFabricReturnsInline bool

	// EchoProtectedSettings returns protectedSettings in the response to the write that sent them.
	EchoProtectedSettings bool
	// ExtensionPutErasesProtected erases protected settings that an extension PUT leaves out.
	ExtensionPutErasesProtected bool
	// ListWriteErasesProtected erases protected settings that a whole-list write leaves out.
	ListWriteErasesProtected bool
	// ExtensionPutErasesTags erases the tags of a machine's extension when a PUT leaves them out.
	ExtensionPutErasesTags bool
	// PatchReplacesIdentities drops the user-assigned identities that a PATCH of a scale set or a
	// VM leaves out of its list.
	PatchReplacesIdentities bool
	// HideKeyVaultReference leaves protectedSettingsFromKeyVault out of every response.
	HideKeyVaultReference bool

	// SettingsAsString returns settings as a string that holds their JSON.
	SettingsAsString bool
	// DeletingShownInline keeps an extension in the set's own list until its deletion ends.
	DeletingShownInline bool
	// ListUpperCasesGroups upper-cases the resource group in the ids of a subscription's list.
	ListUpperCasesGroups bool
	// InstancesResolveImageVersion shows an instance's image version as a number, without exactVersion.
	InstancesResolveImageVersion bool
	// ProbeHealthHidden leaves vmHealth out where the only signal is a load balancer probe.
	ProbeHealthHidden bool

	// RevertedModelIsLatest counts an instance as up to date when its model equals the latest, though older.
	RevertedModelIsLatest bool
	// ModelLimitRefusesWrites refuses model changes too, not only scale-out, at ten models.
	ModelLimitRefusesWrites bool
	// UpgradeRerunsFailed runs a failed extension again on an upgrade that does not change it.
	UpgradeRerunsFailed bool
	// OperationAwaitsRollingUpgrade keeps a write's operation open until the rolling upgrade ends.
	OperationAwaitsRollingUpgrade bool
	// RollingRefusesSetWrites refuses whole-set model changes too during a rolling upgrade.
	RollingRefusesSetWrites bool
	// FlexibleListOmitsResources leaves resources[] out of the list of a Flexible set's members.
	FlexibleListOmitsResources bool
	// FlexibleIgnoresModel gives a member the model only at its creation, and refuses manualupgrade.
	FlexibleIgnoresModel bool
	// CatalogueListsNothing answers for an unknown publisher or type with an empty list, instead of 404.
	CatalogueListsNothing bool

	// FailedExtensionFailsVM shows a single VM as Failed while one of its extensions is.
	FailedExtensionFailsVM bool
	// OthersFailureSparesWrite lets a write to a single VM succeed while another of its extensions is Failed.
	OthersFailureSparesWrite bool
	// ReturningAgentCatchesUp has an agent that was silent run the extensions that failed for that reason.
	ReturningAgentCatchesUp bool
	// MarkedForDeletionIsConflict refuses a write to a single VM's Deleting extension as Conflict.
	MarkedForDeletionIsConflict bool
	// StatusListOmitsExtensions leaves extensions out of the views in a list of VMs with statusOnly.
	StatusListOmitsExtensions bool
	// PlatformRaisesEvents raises an event for an automatic upgrade, an extension that Azure adds,
	// and a change of Arc status.
	PlatformRaisesEvents bool
	// ArcRefusesWhenDisconnected refuses a write to a machine that is not connected, instead of letting it wait.
	ArcRefusesWhenDisconnected bool
	// ArcKeepsShortVersion returns a major.minor version as it was written, instead of as a full one.
	ArcKeepsShortVersion bool
	// ArcDropsUnknownMembers drops the members that only Compute's extensions have, instead of refusing them.
	ArcDropsUnknownMembers bool
	// GraphScrubsSettings leaves keys that sound like a script or a secret out of the settings in Resource Graph.
	GraphScrubsSettings bool

	// AKSNamesLinkAfterNetwork has AKS name its link to a zone after the network, instead of after the cluster.
	AKSNamesLinkAfterNetwork bool

	// CloudEvents sends events in the CloudEvents schema instead of Event Grid's.
	CloudEvents bool
	// ChildWriteRaisesParentEvent adds a scale set write event to each extension event.
	ChildWriteRaisesParentEvent bool
	// RefusedWritesRaiseEvents raises a Failure event for a write that was refused outright.
	RefusedWritesRaiseEvents bool
}

// Opposite returns s with every switch on its other side.
func (s Switches) Opposite() Switches {
	v := reflect.ValueOf(&s).Elem()
	for i := range v.NumField() {
		v.Field(i).SetBool(!v.Field(i).Bool())
	}
	return s
}
