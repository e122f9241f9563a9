package importer

import (
	"cmp"
	"strings"

	"holdfast/internal/document/tree"
)

const sampleImage = "sample:sample:sample:latest"

func (m *apiModel) controlPlane() *tree.Node {
	plane := m.machines(tree.NewObject(), m.master, "the masters", false)
	if strings.EqualFold(m.text(m.master, "availabilityProfile"), "VirtualMachineScaleSets") {
		remark(plane, "the model's masters are a scale set; a control plane is made of single machines")
	}
	if plane.Get("subnet") != nil {
		first := m.carry(m.master, "firstConsecutiveStaticIP")
		if first != nil {
			remark(first, "the internal load balancer takes this address, and the machines those after it")
		}
		plane.Add("firstAddress",
			m.need(first, "firstAddress", "give the first of six free addresses in the subnet", "192.168.0.10"))
	}
	if !m.on(m.kubernetes, "privateCluster", "enabled") {
		remark(plane,
			"aks-engine opens the API and SSH to the whole Internet; here nobody outside the network comes in until you add allowAPI or allowSSH")
	}
	return m.account(plane.Add("certSANs", m.carry(m.master, "subjectAltNames")), m.master, "masterProfile")
}

func (m *apiModel) pool(profile *tree.Node) *tree.Node {
	pool := tree.NewObject().Add("name", m.need(m.carryText(profile, "name"), "pool", "the pool has no name", ""))
	switch kind := m.text(profile, "availabilityProfile"); {
	case strings.EqualFold(kind, "AvailabilitySet") || kind == "" && m.stack:
		pool.Add("type", tree.String("availabilitySet"))
	case kind != "" && !strings.EqualFold(kind, "VirtualMachineScaleSets"):
		pool.Add("type",
			m.placeholder("type", "the model's availabilityProfile is not known; give scaleSet or availabilitySet",
				"scaleSet"))
	}
	os := m.text(profile, "osType")
	accelerated := "acceleratedNetworkingEnabled"
	windows := strings.EqualFold(os, "windows")
	if windows {
		pool.Add("os", tree.String("windows"))
		accelerated += "Windows"
	} else if os != "" && !strings.EqualFold(os, "linux") {
		pool.Add("os", m.placeholder("os", "the model's osType is not known; give linux or windows", "linux"))
	}
	what := "pool " + firstWord(pool.Get("name").Text)
	m.machines(pool, profile, what, windows)
	if m.on(profile, accelerated) {
		pool.Add("acceleratedNetworking", tree.Bool(true))
	}
	if m.on(profile, "vmssOverProvisioningEnabled") {
		pool.Add("overprovision", tree.Bool(true))
	}
	disks := tree.NewList()
	for _, size := range m.carry(profile, "diskSizesGB").Elements() {
		disks.Items = append(disks.Items, tree.NewObject().Add("sizeGB", size))
	}
	pool.Add("dataDisks", filled(disks)).Add("labels", m.carryText(profile, "customNodeLabels")).
		Add("backendPools", m.carry(profile, "loadBalancerBackendAddressPoolIDs"))
	return m.account(pool, profile, what)
}

// machines adds what the masters and the pools have in common.
func (m *apiModel) machines(out, profile *tree.Node, what string, windows bool) *tree.Node {
	out.Add("size", m.need(m.carry(profile, "vmSize"), "size", "the model has no vmSize for "+what, "")).
		Add("count", m.need(m.carry(profile, "count"), "count", "the model has no count for "+what, "1")).
		Add("image", m.image(profile, windows)).Add("zones", m.carry(profile, "availabilityZones"))
	disk := tree.NewObject()
	switch storage := strings.ToLower(m.text(profile, "storageProfile")); {
	case storage == "ephemeral":
		disk.Add("type", tree.String("ephemeral"))
	case storage == "storageaccount" && m.stack:
		out.Add("unmanagedDisks", tree.Bool(true))
	case storage != "" && storage != "manageddisks":
		remark(out, "storageProfile of %s is not carried over: outside Azure Stack Hub, disks are managed", what)
	}
	if size := m.carry(profile, "osDiskSizeGB"); size.Scalar() != "0" {
		disk.Add("sizeGB", size)
	}
	maxPods := cmp.Or(m.carry(profile, "kubernetesConfig", "kubeletConfig", "--max-pods"),
		m.carry(m.kubernetes, "kubeletConfig", "--max-pods"), m.carry(m.kubernetes, "maxPods"))
	return out.Add("osDisk", filled(disk)).Add("subnet", m.carry(profile, "vnetSubnetID")).Add("maxPods", maxPods).Add(
		"tags", m.carryText(profile, "customVMTags"))
}

// image is the model's own, or else a placeholder: aks-engine's images have no kubeadm.
func (m *apiModel) image(profile *tree.Node, windows bool) *tree.Node {
	const check = "check that this image has kubeadm, kubelet and containerd"
	reference := m.get(profile, "imageReference")
	system := m.get(m.properties, "windowsProfile")
	if windows && reference.IsEmpty() {
		if vhd := m.carry(system, "windowsImageSourceUrl"); vhd != nil {
			return remark(tree.NewObject().Add("vhd", vhd), check)
		}
		reference = m.get(system, "imageReference")
	}
	switch {
	case !reference.Get("name").IsEmpty():
		id := "/subscriptions/" + cmp.Or(m.text(reference, "subscriptionId"), m.subscription.Text) +
			"/resourceGroups/" + cmp.Or(m.text(reference, "resourceGroup"), m.group.Text) +
			"/providers/Microsoft.Compute"
		if gallery := m.text(reference, "gallery"); gallery != "" {
			id += "/galleries/" + gallery
		}
		id += "/images/" + m.text(reference, "name") +
			strings.TrimSuffix("/versions/"+m.text(reference, "version"), "/versions/")
		return remark(m.public("image", tree.String(id)), check)
	case windows:
		return tree.String(m.mark("windows image", unknown{
			name:   "windowsImage",
			why:    "give a Windows image that has kubeadm, as PUBLISHER:OFFER:SKU:VERSION or an id",
			sample: sampleImage,
		}))
	}
	return tree.String(m.mark("linux image", unknown{
		name:   "linuxImage",
		why:    "give a Linux image that has kubeadm, as PUBLISHER:OFFER:SKU:VERSION or an id",
		sample: sampleImage,
	}))
}
