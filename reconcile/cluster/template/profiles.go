package template

import (
	"maps"
	"strconv"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

const (
	osDiskSuffix = "os"
	// etcdDiskGB is far more than etcd holds: Azure gives a larger disk more operations a second.
	etcdDiskGB = 256
)

// hasEtcdDisk reports whether Holdfast adds one. Where a control plane declares data disks, the first is etcd's.
func hasEtcdDisk(pool *spec.ClusterPool) bool {
	return pool.IsControlPlane() && pool.Join && len(pool.DataDisks) == 0
}

func dataDisks(pool *spec.ClusterPool) []spec.ClusterDisk {
	if hasEtcdDisk(pool) {
		return []spec.ClusterDisk{{Type: pool.OSDisk.Type, SizeGB: etcdDiskGB, Caching: "None"}}
	}
	return pool.DataDisks
}

// image returns a pool's imageReference, and adds the image if it is made from a VHD.
func (b *builder) image(pool *spec.ClusterPool) object {
	image := pool.Image
	id := strings.ToLower(image.ID)
	switch {
	case image.VHD != "":
		properties := object{"storageProfile": object{"osDisk": object{
			"osType": "Windows", "osState": "Generalized", "blobUri": image.VHD, "storageAccountType": "Standard_LRS",
		}}}
		if b.Stack == nil {
			properties["hyperVGeneration"] = "V1"
		}
		body := object{"properties": properties}
		made := b.place(&Resource{
			Type: images,
			Name: pool.ResourceName + "-image",
			Role: Image,
			Pool: pool,
			Body: body,
		})
		return link(made.ID)
	case strings.HasPrefix(id, "/communitygalleries/"):
		return object{"communityGalleryImageId": image.ID}
	case strings.HasPrefix(id, "/sharedgalleries/"):
		return object{"sharedGalleryImageId": image.ID}
	case id != "":
		return link(image.ID)
	}
	return object{"publisher": image.Publisher, "offer": image.Offer, "sku": image.SKU, "version": image.Version}
}

// blobs returns the fields that make a disk an unmanaged one.
type blobs func(disk spec.ClusterDisk, suffix string) object

// storageProfile makes managed disks, unless it is given blobs.
func storageProfile(pool *spec.ClusterPool, image object, unmanaged blobs) object {
	describe := func(disk spec.ClusterDisk, createOption, suffix string) object {
		o := object{"createOption": createOption}
		put(o, "diskSizeGB", disk.SizeGB)
		put(o, "caching", disk.Caching)
		switch {
		case unmanaged != nil:
			maps.Copy(o, unmanaged(disk, suffix))
		case disk.Type == spec.ClusterEphemeral:
			settings := object{"option": "Local"}
			put(settings, "placement", disk.Placement)
			o["diffDiskSettings"] = settings
			o["caching"] = "ReadOnly"
		case disk.Type != "":
			o["managedDisk"] = object{"storageAccountType": disk.Type}
		}
		return o
	}
	profile := object{"imageReference": image, "osDisk": describe(pool.OSDisk, "FromImage", osDiskSuffix)}
	disks := dataDisks(pool)
	data := make([]any, len(disks))
	for lun, disk := range disks {
		o := describe(disk, "Empty", "data-"+strconv.Itoa(lun))
		o["lun"] = lun
		data[lun] = o
	}
	putList(profile, "dataDisks", data)
	return profile
}

// osProfile returns all of it but the host name, and adds the password to r's secrets.
func (b *builder) osProfile(r *Resource) object {
	profile := object{"adminUsername": b.Admin.Username}
	if r.Pool.OS == fleet.Windows {
		password := Secret{Key: "adminPassword", Ref: b.Admin.Password}
		profile["adminPassword"] = password.expression()
		r.Secrets = append(r.Secrets, password)
		// A node of Kubernetes or of Service Fabric must not restart of its own accord.
		updates := !r.Pool.Join
		if b.serviceFabricNode(r.Pool) != nil {
			updates = false
			r.AtCreation = append(r.AtCreation, inProfile(r, "osProfile.windowsConfiguration.enableAutomaticUpdates"))
		}
		profile["windowsConfiguration"] = object{"provisionVMAgent": true, "enableAutomaticUpdates": updates}
	} else {
		keys := make([]any, len(b.Admin.SSHKeys))
		for i, key := range b.Admin.SSHKeys {
			keys[i] = object{"path": "/home/" + b.Admin.Username + "/.ssh/authorized_keys", "keyData": key}
		}
		profile["linuxConfiguration"] = object{"disablePasswordAuthentication": true, "ssh": object{"publicKeys": keys}}
	}
	putList(profile, "secrets", vaultCertificates(r.Pool.Certificates))
	return profile
}

// vaultCertificates groups certificates by vault, since Azure takes each vault once.
func vaultCertificates(certificates []spec.ClusterCertificate) (groups []any) {
	byVault := map[string]object{}
	for _, certificate := range certificates {
		key := strings.ToLower(certificate.Vault)
		if byVault[key] == nil {
			byVault[key] = object{"sourceVault": link(certificate.Vault)}
			groups = append(groups, byVault[key])
		}
		entry := object{"certificateUrl": certificate.URL.String()}
		put(entry, "certificateStore", certificate.Store)
		list, _ := byVault[key]["vaultCertificates"].([]any)
		byVault[key]["vaultCertificates"] = append(list, entry)
	}
	return groups
}

// inProfile returns the path of a machine's field in a machine or a scale set.
func inProfile(r *Resource, path string) string {
	if r.Role == ScaleSet {
		return "virtualMachineProfile." + path
	}
	return path
}

// bootDiagnostics keeps the console's output in Azure's own storage, which Azure Stack Hub lacks.
func (b *builder) bootDiagnostics(r *Resource, profile object) {
	if b.Stack == nil {
		profile["diagnosticsProfile"] = object{"bootDiagnostics": object{"enabled": true}}
		r.AtCreation = append(r.AtCreation, inProfile(r, "diagnosticsProfile"))
	}
}
