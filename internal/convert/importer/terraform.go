package importer

import (
	"cmp"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/fleet"
)

const extensionResource = "azurerm_virtual_machine_scale_set_extension"

var terraformScaleSets = map[string]fleet.OS{
	"azurerm_linux_virtual_machine_scale_set": fleet.Linux, "azurerm_windows_virtual_machine_scale_set": fleet.Windows,
	"azurerm_orchestrated_virtual_machine_scale_set": "", "azurerm_virtual_machine_scale_set": "",
}

var terraformMachines = map[string]fleet.OS{
	"azurerm_linux_virtual_machine":   fleet.Linux,
	"azurerm_windows_virtual_machine": fleet.Windows,
	"azurerm_virtual_machine":         "",
}

// parentAttribute says where an extension's own resource has the id of what carries it.
type parentAttribute struct {
	name    string
	carrier fleet.Type
}

var terraformExtensions = map[string]parentAttribute{
	extensionResource:                   {"virtual_machine_scale_set_id", fleet.ScaleSetType},
	"azurerm_virtual_machine_extension": {"virtual_machine_id", fleet.MachineType},
	"azurerm_arc_machine_extension":     {"arc_machine_id", fleet.ArcType},
}

func isTerraform(n *tree.Node) bool {
	return n.Get("format_version").IsScalar() &&
		(len(n.Members) == 1 || cmp.Or(n.Get("terraform_version"), n.Get("values"), n.Get("planned_values")) != nil)
}

// terraformFile is one state or plan.
type terraformFile struct {
	*session
	root *tree.Node
	// pending says, by address, which of a plan's values are known only after apply.
	pending   map[string]*tree.Node
	byAddress map[string]*scaleSet
	byID      map[string]*scaleSet
	sets      []*scaleSet
	links     *terraformLinks
}

// resource is an instance, and the module instance that it is in.
type resource struct {
	*tree.Node
	kind, address, module string
}

func (s *session) readTerraform(documents []*tree.Node) {
	t := &terraformFile{session: s, byID: map[string]*scaleSet{}}
	var others []string
	for _, root := range documents {
		t.root, t.pending, t.byAddress, t.links = root, map[string]*tree.Node{}, map[string]*scaleSet{}, newTerraformLinks(root)
		for _, change := range s.items(root, "resource_changes") {
			if change.Get("deposed") == nil {
				t.pending[change.Get("address").Scalar()] = change.Get("change", "after_unknown")
			}
		}
		values := cmp.Or(s.get(root, "planned_values"), s.get(root, "values"))
		resources := t.resources(s.get(values, "root_module"))
		t.findSecrets(values, resources)
		others = append(others, t.read(resources)...)
	}
	s.passOver(others)
	s.foldFile(t.sets)
}

// read reads carriers before the extensions that refer to them, and returns the types that it passes over.
func (t *terraformFile) read(resources []resource) (others []string) {
	var later []resource
	for _, r := range resources {
		scaleSetOS, isScaleSet := terraformScaleSets[r.kind]
		machineOS, isMachine := terraformMachines[r.kind]
		_, isExtension := terraformExtensions[r.kind]
		carrier, isAzAPIExtension, isAzAPI := azapiType(r)
		switch {
		case isScaleSet:
			t.scaleSet(r, scaleSetOS)
		case isMachine:
			t.carrier(r, fleet.MachineType, machineOS)
		case isExtension, isAzAPI && (isAzAPIExtension || r.kind == azapiUpdate):
			later = append(later, r)
		case isAzAPI:
			t.azapiCarrier(r, carrier)
		case r.kind == "terraform_data":
			t.saveOrigin(r.Get("values", "input").Scalar())
		default:
			others = append(others, firstWord(r.kind))
		}
	}
	for _, r := range later {
		if parent, isExtension := terraformExtensions[r.kind]; isExtension {
			t.separate(r, parent)
		} else {
			t.azapiAddition(r)
		}
	}
	return others
}

func (t *terraformFile) resources(module *tree.Node) (all []resource) {
	for _, n := range t.items(module, "resources") {
		if !strings.EqualFold(t.text(n, "mode"), "data") && n.Get("deposed_key") == nil {
			all = append(all, resource{
				n,
				strings.ToLower(t.text(n, "type")),
				t.text(n, "address"),
				t.text(module, "address"),
			})
		}
	}
	for _, child := range t.items(module, "child_modules") {
		all = append(all, t.resources(child)...)
	}
	return all
}

// findSecrets remembers what Terraform calls sensitive, since a configuration may copy it into public settings.
func (t *terraformFile) findSecrets(values *tree.Node, resources []resource) {
	keep := func(n *tree.Node) {
		n.Walk("", func(_ string, leaf *tree.Node) {
			if leaf.Is(tree.Text) {
				t.keepSecret(leaf.Text)
			}
		})
	}
	sensitive := map[string]bool{}
	for _, m := range t.root.Get("configuration", "root_module", "variables").Pairs() {
		sensitive[m.Key] = m.Value.Get("sensitive").Scalar() == "true"
	}
	for _, m := range t.root.Get("variables").Pairs() {
		if sensitive[m.Key] {
			keep(m.Value.Get("value"))
		}
	}
	for _, m := range values.Get("outputs").Pairs() {
		if value := m.Value.Get("value"); m.Value.Get("sensitive").Scalar() == "true" && value.IsScalar() {
			keep(value)
		}
	}
	for _, r := range resources {
		marked := map[string]bool{}
		for _, m := range r.Get("sensitive_values").Pairs() {
			marked[m.Key] = m.Value.Scalar() == "true"
		}
		// A block is marked whole if any part of it is sensitive, so only single values count.
		for _, m := range r.Get("values").Pairs() {
			if marked[m.Key] && m.Value.IsScalar() && !strings.HasSuffix(strings.ToLower(m.Key), "settings") {
				keep(m.Value)
			}
		}
	}
}

// attribute takes the first of an attribute's spellings that is there. One that a plan does not know yet is an unknown.
func (t *terraformFile) attribute(values, pending *tree.Node, where string, names ...string) *tree.Node {
	for _, name := range names {
		if value := t.take(values, name); value != nil {
			return value
		}
		if pending.Get(name).Scalar() == "true" {
			return t.placeholder(name, name+" of "+where+" is known only after apply", "")
		}
	}
	return nil
}

// carrier adds a scale set or a machine, as yet without extensions.
func (t *terraformFile) carrier(r resource, kind fleet.Type, os fleet.OS) *scaleSet {
	values := t.get(r.Node, "values")
	pending := t.pending[r.address]
	set := &scaleSet{id: fleet.ID{Type: kind}, os: os}
	if id, ok := carrierID(t.text(values, "id")); ok {
		set.id = id
	} else {
		set.id.Name = t.attribute(values, pending, r.address, "name").Scalar()
		set.id.Group = t.attribute(values, pending, r.address, "resource_group_name").Scalar()
		if group, err := fleet.ParseID(t.text(values, "parent_id")); err == nil {
			set.id.Subscription = group.Subscription
			set.id.Group = group.Group
		}
	}
	t.byID[set.id.Key()] = set
	t.byAddress[r.address] = set
	t.sets = append(t.sets, set)
	return set
}

func (t *terraformFile) scaleSet(r resource, os fleet.OS) {
	values := t.get(r.Node, "values")
	pending := t.pending[r.address]
	set := t.carrier(r, fleet.ScaleSetType, os)
	for _, profile := range values.Get("os_profile").Elements() {
		for _, os := range []fleet.OS{fleet.Linux, fleet.Windows} {
			if len(profile.Get(string(os)+"_configuration").Elements()) > 0 {
				set.os = os
			}
		}
	}
	for i, block := range t.items(values, "extension") {
		e := t.extension(block, nth(pending.Get("extension"), i), r.address)
		e.hidden = true
		e.sensitive = nth(r.Get("sensitive_values", "extension"), i).Get("settings").Scalar() == "true"
		t.replace(set, e, block.Line)
	}
	switch {
	case t.root.Get("planned_values") == nil && len(set.extensions) > 0:
		t.note(
			"Terraform's state lists every extension that it saw on a scale set, others' too, and those without their protected settings; remove what is not yours")
	case pending.Get("extension").Scalar() == "true" && t.links.at(r.address, "extension") != nil:
		set.notes = append(set.notes,
			"the extension blocks of "+r.address+" are known only after apply, and are not carried over")
	}
}

func nth(list *tree.Node, i int) *tree.Node {
	if items := list.Elements(); i < len(items) {
		return items[i]
	}
	return nil
}

// parentOf finds the scale set or machine that a resource's attribute gives the id of.
func (t *terraformFile) parentOf(r resource, parent parentAttribute) *scaleSet {
	if id, ok := carrierID(t.text(r.Node, "values", parent.name)); ok {
		if t.byID[id.Key()] == nil {
			t.byID[id.Key()] = &scaleSet{id: id}
			t.sets = append(t.sets, t.byID[id.Key()])
		}
		return t.byID[id.Key()]
	}
	for _, address := range t.links.parents(r, parent.name) {
		if set := t.byAddress[address]; set != nil {
			return set
		}
	}
	set := &scaleSet{id: fleet.ID{Type: parent.carrier}, label: t.text(r.Node, "name")}
	set.id.Name = t.placeholder("scaleSet", parent.name+" of "+r.address+" is known only after apply", "").Text
	t.sets = append(t.sets, set)
	return set
}

// separate reads an extension's own resource. It wins over the copy that a refresh leaves among the blocks.
func (t *terraformFile) separate(r resource, parent parentAttribute) {
	values := t.get(r.Node, "values")
	for _, told := range []string{"id", "timeouts", "location"} {
		t.take(values, told)
	}
	set := t.parentOf(r, parent)
	e := t.extension(values, t.pending[r.address], r.address)
	e.sensitive = r.Get("sensitive_values", "settings").Scalar() == "true"
	// A plan gives what is configured. State lacks the protected settings of a resource that was imported into it.
	e.hidden = t.root.Get("planned_values") == nil
	t.replace(set, e, r.Line)
}

func (t *terraformFile) extension(values, pending *tree.Node, where string) *extension {
	get := func(names ...string) *tree.Node { return t.attribute(values, pending, where, names...) }
	e := &extension{
		name:               get("name").Scalar(),
		ExtensionType:      fleet.ExtensionType{Publisher: get("publisher").Scalar(), Type: get("type").Scalar()},
		version:            get("type_handler_version").Scalar(),
		upgradesMinor:      get("auto_upgrade_minor_version", "auto_upgrade_minor_version_enabled"),
		upgradesItself:     get("automatic_upgrade_enabled"),
		suppressesFailures: get("failure_suppression_enabled"),
		tag:                get("force_update_tag", "force_extension_execution_on_change").Scalar(),
		after:              get("provision_after_extensions", "extensions_to_provision_after_vm_creation"),
		settings:           get("settings"),
		protected:          get("protected_settings"),
	}
	for i, name := range e.after.Elements() {
		if name.Is(tree.Null) {
			e.after.Items[i] = t.placeholder("provisionAfter",
				"an extension that "+where+" waits for is known only after apply", "")
		}
	}
	if vaults := t.items(values, "protected_settings_from_key_vault"); len(vaults) > 0 {
		later := nth(pending.Get("protected_settings_from_key_vault"), 0)
		e.vaultURL = t.attribute(vaults[0], later, where, "secret_url").Scalar()
		e.vaultID = t.attribute(vaults[0], later, where, "source_vault_id").Scalar()
	}
	t.accountFor(e, values)
	return e
}
