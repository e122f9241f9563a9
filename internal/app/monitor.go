package app

import (
	"holdfast/internal/report/notify/post"
	"holdfast/reconcile"
	"holdfast/reconcile/monitor"
)

// Monitor returns what alerts and notifies for an engine with these options.
func (a *App) Monitor(options reconcile.Options) *monitor.Monitor {
	sender := &post.Sender{Vaults: a.Vaults, Client: a.session.Transport(), Now: options.Now}
	return &monitor.Monitor{
		Records:      options.Records,
		Declarations: options.Declarations,
		Queue:        options.Send,
		Post:         sender.Send,
		AuditOnly:    options.AuditOnly,
		Poll:         options.Poll,
		Now:          options.Now,
	}
}
