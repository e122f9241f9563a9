package arm

import (
	"net/http"

	"github.com/google/uuid"

	"holdfast/internal/emulator/identity"
)

// Platform is Azure itself, where it changes a machine.
var Platform = identity.Principal{AppID: derivedID("client", "platform"), ObjectID: derivedID("principal", "platform")}

// AutoUpgrade has Azure upgrade an extension of a single machine to a full
// version. On an Arc machine that replaces the version that was written; on a VM
// it shows only in the instance view. The extension's flags must allow it.
func (c *Cloud) AutoUpgrade(id, name, version string) error {
	return c.withInstance(id, "", func(i *instance) *Error {
		x := i.find(name)
		switch {
		case x == nil:
			return c.notFound(id + "/extensions/" + name)
		case !arcVersion.MatchString(version):
			return invalid("version")
		case !value(x.EnableAutomaticUpgrade) && (i.arc != nil || !value(x.AutoUpgradeMinorVersion)):
			return notAllowed("Extension '%s' does not take automatic upgrades.", name)
		case i.arc == nil:
			x.running = version
			c.raiseAsPlatform(i, vmType+"/extensions/write", i.set.id+"/extensions/"+x.name, http.MethodPut)
		default:
			upgraded := x.properties
			upgraded.Version = version
			x.extension = successor(x.name, upgraded, nil, true)
			c.raiseAsPlatform(i, arcType+"/upgradeExtensions/action", i.set.id, http.MethodPost)
		}
		return nil
	})
}

// AddPlatformExtension has Azure give a single machine an extension that nobody wrote, such as SqlIaasExtension.
func (c *Cloud) AddPlatformExtension(id string, e Extension) error {
	return c.withInstance(id, "", func(i *instance) *Error {
		added, err := c.seedExtensions(i.arc != nil, []Extension{e})
		if err != nil {
			return err
		}
		if err := checkList(i.id, i.model.os(), append(i.extensions(), added...)); err != nil {
			return err
		}
		c.install(i, added[0], true)
		c.run(i, i.find(e.Name))
		c.raiseAsPlatform(i, i.set.single.rules.name+"/extensions/write", i.set.id+"/extensions/"+e.Name,
			http.MethodPut)
		return nil
	})
}

func (c *Cloud) raiseAsPlatform(i *instance, action, subject, method string) {
	if !c.opts.Switches.PlatformRaisesEvents {
		return
	}
	c.raise(origin{
		claims:        identity.NewClaims(Platform, Audience),
		action:        action,
		subject:       subject,
		subscription:  i.set.subscription,
		method:        method,
		url:           "https://management.azure.com" + subject,
		correlationID: uuid.NewString(),
		clientID:      uuid.NewString(),
	}, Succeeded)
}
