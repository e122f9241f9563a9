package importer

import (
	"cmp"
	"strings"

	"holdfast/internal/convert/origin"
	"holdfast/internal/document/tree"
	"holdfast/internal/fleet"
)

// extensionPaths lead to vmExtensions: in a pool, a machine template, a machine, and fragments of them.
var extensionPaths = [][]string{{"spec", "template"}, {"spec", "template", "spec"}, {"spec"}, {"template"}, {}}

func machineSpec(n *tree.Node) *tree.Node {
	for _, path := range extensionPaths {
		if machine := n.Get(path...); machine.Get("vmExtensions") != nil {
			return machine
		}
	}
	return nil
}

func isCAPZ(n *tree.Node) bool {
	return strings.Contains(strings.ToLower(n.Get("apiVersion").Scalar()), "cluster.x-k8s.io/") || machineSpec(n) != nil
}

func isKind(n *tree.Node, kind string) bool { return strings.EqualFold(n.Get("kind").Scalar(), kind) }

// capzFile is what a pool's neighbours tell of it.
type capzFile struct {
	*session
	clusters map[string]*tree.Node // AzureClusters, by namespace and name
	// refs lead from a pool to its Cluster, and from that to its AzureCluster.
	refs map[string]string
}

func (s *session) readCAPZ(documents []*tree.Node) {
	c := capzFile{s, map[string]*tree.Node{}, map[string]string{}}
	for _, n := range documents {
		switch {
		case isKind(n, "AzureCluster"):
			c.clusters[c.key(n, "", n.Get("metadata", "name"))] = n
		case isKind(n, "Cluster"):
			c.refs[c.key(n, "cluster", n.Get("metadata", "name"))] = c.key(n, "",
				n.Get("spec", "infrastructureRef", "name"))
		case isKind(n, "MachinePool"):
			c.refs[c.key(n, "pool", n.Get("spec", "template", "spec", "infrastructureRef", "name"))] = c.key(n,
				"cluster", n.Get("spec", "clusterName"))
		}
		s.saveOrigin(s.expand(n.Get("metadata", "annotations", origin.Annotation)).Scalar())
	}
	var sets []*scaleSet
	var others []string
	for _, n := range documents {
		if isKind(n, "AzureMachinePool") || machineSpec(n) != nil {
			sets = append(sets, c.pool(n))
		} else {
			others = append(others, firstWord(n.Get("kind").Scalar()))
		}
	}
	s.passOver(others)
	s.foldFile(sets)
}

func (c capzFile) key(n *tree.Node, scope string, name *tree.Node) string {
	return scope + "/" + n.Get("metadata", "namespace").Scalar() + "/" + name.Scalar()
}

// value is a field with the template's variables worked out.
func (c capzFile) value(n *tree.Node, keys ...string) string {
	return strings.TrimSpace(c.expand(c.get(n, keys...)).Scalar())
}

func (c capzFile) pool(n *tree.Node) *scaleSet {
	machine := machineSpec(n)
	set := &scaleSet{label: c.value(n, "metadata", "name")}
	set.readOS(c.value(machine, "osDisk", "osType"))
	// A repeated key on the way would hide the extensions under its twin.
	c.get(n, "spec", "template", "spec")
	for _, item := range c.items(machine, "vmExtensions") {
		e := c.extension(c.expand(item))
		if strings.EqualFold(e.Publisher, "Microsoft.Azure.ContainerUpstream") {
			set.notes = append(set.notes, e.name+" is left out, since CAPZ keeps it")
		} else {
			c.add(set, e, item.Line)
		}
	}
	if n.Get("kind") != nil && !isKind(n, "AzureMachinePool") {
		set.id.Name = c.placeholder("scaleSet", "an "+firstWord(n.Get("kind").Scalar())+" makes single machines; "+
			"name them, and add types: [vm] to match", "").Text
		return set
	}
	if id, err := fleet.ParseID(strings.TrimPrefix(c.value(n, "spec", "providerID"), "azure://")); err == nil &&
		id.IsScaleSet() {
		set.id = id
		return set
	}
	cluster := c.clusterOf(n)
	set.id = fleet.ID{
		Subscription: c.value(cluster, "spec", "subscriptionID"), Name: set.label,
		Group: cmp.Or(c.value(cluster, "spec", "resourceGroup"), c.value(cluster, "metadata", "name")),
	}
	if name := set.label; set.os == fleet.Windows && hasUnknown(name) {
		set.notes = append(set.notes,
			"CAPZ calls a Windows scale set win- and the last five characters of its pool's name, if that has over nine")
	} else if letters := []rune(name); set.os == fleet.Windows && len(letters) > 9 {
		set.id.Name = "win-" + string(letters[len(letters)-5:])
	}
	return set
}

func (c capzFile) clusterOf(pool *tree.Node) *tree.Node {
	label := pool.Get("metadata", "labels", "cluster.x-k8s.io/cluster-name")
	owner := cmp.Or(c.refs[c.key(pool, "pool", pool.Get("metadata", "name"))], c.key(pool, "cluster", label))
	return cmp.Or(c.clusters[c.refs[owner]], c.clusters[c.key(pool, "", label)])
}

// extension reads one of vmExtensions, whose name CAPZ sends as its type too.
func (c capzFile) extension(n *tree.Node) *extension {
	texts := func(settings *tree.Node) *tree.Node {
		for _, m := range settings.Pairs() {
			if m.Value.Is(tree.Plain) {
				m.Value.Kind = tree.Text // the only type that CAPZ has for them
			}
		}
		return settings
	}
	name := c.text(n, "name")
	e := &extension{
		name:          name,
		ExtensionType: fleet.ExtensionType{Publisher: c.text(n, "publisher"), Type: name},
		version:       c.text(n, "version"),
		settings:      texts(c.take(n, "settings")),
		protected:     texts(c.take(n, "protectedSettings")),
	}
	c.accountFor(e, n)
	return e
}
