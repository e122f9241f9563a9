package arm

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"holdfast/internal/emulator/identity"
)

// Actor is another writer. Each of its methods makes one write by the path that
// HTTP requests take: it is checked, throttled, and can conflict. A method
// returns once the write is accepted, or with the *Error that refused it; the
// event follows when the operation ends.
type Actor struct {
	cloud     *Cloud
	principal identity.Principal
}

// As returns an Actor that writes as p.
func (c *Cloud) As(p identity.Principal) Actor { return Actor{c, p} }

// Do sends any request, with a JSON body or none.
func (a Actor) Do(method, path, body string) error {
	var err *Error
	a.cloud.locked(func() { err = a.execute(method, path, []byte(body)) })
	return err.orNil()
}

func (a Actor) execute(method, path string, body []byte) *Error {
	r := newRequest(method, "https://management.azure.com", path, url.Values{"api-version": {"2024-07-01"}},
		http.Header{})
	if a.cloud.opts.Stack {
		r.query.Set("api-version", "2015-07-01")
	}
	r.body = body
	r.claims = identity.NewClaims(a.principal, Audience)
	r.byActor = true
	_, err := a.cloud.execute(r)
	return err
}

func (a Actor) send(method, path string, body any) error {
	return a.Do(method, path, string(encode(body)))
}

func inProfile(v any, path ...string) object {
	return nest(v, append([]string{"properties", "virtualMachineProfile"}, path...)...)
}

// putModel is a PUT of the whole model with another extension list.
func (a Actor) putModel(s *scaleSet, list []extensionBody) *Error {
	doc := s.model.document()
	merge(doc, inProfile(list, "extensionProfile", "extensions"))
	return a.execute(http.MethodPut, s.id, encode(doc))
}

// ReplaceExtensions PUTs the whole model with these extensions and no others.
func (a Actor) ReplaceExtensions(id string, l ...Extension) error {
	return a.cloud.withSet(id, func(s *scaleSet) *Error {
		list, err := bodies(l)
		if err != nil {
			return err
		}
		return a.putModel(s, list)
	})
}

// DropExtensions PUTs the whole model without the named extensions. It resends
// the others as they are stored, secrets included, as their owner would.
func (a Actor) DropExtensions(id string, names ...string) error {
	return a.cloud.withSet(id, func(s *scaleSet) *Error {
		list := []extensionBody{}
		for _, e := range s.model.extensions {
			if !slices.ContainsFunc(names, e.named) {
				list = append(list, extensionBody{Name: e.name, Properties: e.properties})
			}
		}
		return a.putModel(s, list)
	})
}

// PutExtension writes one extension through its sub-resource, to a scale set or a single machine.
func (a Actor) PutExtension(id string, e Extension) error {
	body, err := e.body()
	if err != nil {
		return err
	}
	a.cloud.locked(func() {
		if i := a.cloud.members[strings.ToLower(id)]; i != nil {
			body.Location = i.model.Location
		}
	})
	return a.send(http.MethodPut, id+"/extensions/"+e.Name, body)
}

// DeleteExtension deletes one extension through its sub-resource.
func (a Actor) DeleteExtension(id, name string) error {
	return a.Do(http.MethodDelete, id+"/extensions/"+name, "")
}

// SetTags replaces the tags, through the Tags API.
func (a Actor) SetTags(id string, tags map[string]string) error {
	return a.send(http.MethodPut, id+tagsSuffix, nest(tags, "properties", "tags"))
}

// MergeTags adds or changes tags, through the Tags API.
func (a Actor) MergeTags(id string, tags map[string]string) error {
	return a.send(http.MethodPatch, id+tagsSuffix, object{"operation": "Merge", "properties": object{"tags": tags}})
}

// SetSize changes the model's VM size.
func (a Actor) SetSize(id, size string) error {
	return a.send(http.MethodPatch, id, nest(size, "sku", "name"))
}

// SetImage changes the model's image, to publisher:offer:sku:version or a resource id.
func (a Actor) SetImage(id, image string) error {
	return a.send(http.MethodPatch, id, inProfile(imageReference(image), "storageProfile", "imageReference"))
}

// SetSubnet gives the model one network interface, in the subnet with this resource id.
func (a Actor) SetSubnet(id, subnet string) error {
	return a.cloud.withSet(id, func(s *scaleSet) *Error {
		return a.execute(http.MethodPatch, id,
			encode(inProfile(interfaces(s.name, subnet), "networkProfile", "networkInterfaceConfigurations")))
	})
}

// Scale sets the capacity. New instances get the latest model; the newest go first.
func (a Actor) Scale(id string, capacity int) error {
	return a.send(http.MethodPatch, id, nest(capacity, "sku", "capacity"))
}

// Delete deletes a scale set, a resource group or any other resource.
func (a Actor) Delete(id string) error { return a.Do(http.MethodDelete, id, "") }

// Upgrade gives instances the latest model: all of them, if none is named.
func (a Actor) Upgrade(id string, instanceIDs ...string) error {
	if len(instanceIDs) == 0 {
		instanceIDs = []string{"*"}
	}
	return a.send(http.MethodPost, id+"/manualupgrade", object{"instanceIds": instanceIDs})
}

// CancelRollingUpgrade stops the rolling upgrade in progress.
func (a Actor) CancelRollingUpgrade(id string) error {
	return a.Do(http.MethodPost, id+"/rollingUpgrades/cancel", "")
}

// Stop deallocates an instance.
func (a Actor) Stop(id, instanceID string) error {
	return a.cloud.withInstance(id, instanceID, func(i *instance) *Error {
		return a.execute(http.MethodPost, i.resourceID()+"/deallocate", nil)
	})
}

// PowerOff stops a single VM without deallocating it.
func (a Actor) PowerOff(id string) error { return a.Do(http.MethodPost, id+"/powerOff", "") }

// Start starts an instance.
func (a Actor) Start(id, instanceID string) error {
	return a.cloud.withInstance(id, instanceID, func(i *instance) *Error {
		return a.execute(http.MethodPost, i.resourceID()+"/start", nil)
	})
}

// PutVMExtension writes an extension to one member of a Flexible set.
func (a Actor) PutVMExtension(id, member string, e Extension) error {
	return a.cloud.withInstance(id, member, func(i *instance) *Error {
		body, err := e.body()
		if err != nil {
			return err
		}
		body.Location = i.model.Location
		return a.execute(http.MethodPut, i.resourceID()+"/extensions/"+e.Name, encode(body))
	})
}

// DeleteVMExtension deletes an extension from one member of a Flexible set.
func (a Actor) DeleteVMExtension(id, member, name string) error {
	return a.cloud.withInstance(id, member, func(i *instance) *Error {
		return a.execute(http.MethodDelete, i.resourceID()+"/extensions/"+name, nil)
	})
}
