package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/demo/shape"
	"holdfast/internal/emulator"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/funchost"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/spec"
)

// watchInterval is how soon an edit is noticed.
const watchInterval = 500 * time.Millisecond

// DevOptions say what a local Azure is to run.
type DevOptions struct {
	// Declarations names a file or a folder. It is empty for a sample.
	Declarations string
	// Fleet names the file of a fleet's shape. It is empty for a fleet that is all made up.
	Fleet string
}

// workbench is a local Azure that follows a developer's declarations.
type workbench struct {
	*sandbox
	log    *activity
	clock  *clock
	vaults *vaults
	shape  *shape.Fleet
	// sweeps holds a token while a sweep is asked for.
	sweeps chan struct{}

	// mu guards the rest, which both edits and actions change.
	mu           sync.Mutex
	mirror       *mirror
	declarations *spec.Declarations
	fleet        derivedFleet
	// watched are the subscriptions that the handlers were started with.
	watched []string
	// failures end the rules that make an extension fail, by its name in lower case.
	failures map[string][]func()
	removals []*removal
	groups   madeUpGroups
}

// Dev keeps a local Azure and handlers running until the context ends. It prints
// on out the shell lines that point other commands at it, and its activity on log.
func Dev(ctx context.Context, out, log io.Writer, executable string, o DevOptions) (err error) {
	if config.IsURL(o.Declarations) {
		return errors.New("dev reaches nothing beyond this machine: name a file or a folder of declarations, not a URL")
	}
	w := &workbench{
		clock:    &clock{},
		vaults:   newVaults(),
		sweeps:   make(chan struct{}, 1),
		failures: map[string][]func(){},
	}
	w.log = &activity{out: log, now: w.clock.now}
	if o.Fleet != "" {
		if w.shape, err = shape.Read(o.Fleet); err != nil {
			return err
		}
	}
	w.sandbox, err = openSandbox(executable, emulator.Options{
		ARM:     arm.Options{OperationDuration: time.Second, CallLogLimit: -1, OnEvent: w.log.event},
		Now:     w.clock.now,
		Running: true,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.close()) }()
	w.vaults.subscribe = w.SubscribeVault
	err = w.run(ctx, out, o.Declarations)
	if ctx.Err() != nil {
		return nil // Ctrl-C is how it is meant to end
	}
	return err
}

func (w *workbench) run(ctx context.Context, out io.Writer, source string) error {
	if source == "" {
		source = filepath.Join(w.dir, "sample.yaml")
		if err := writeFile(source, []byte(loginDeclaration)); err != nil {
			return err
		}
	}
	w.mirror = newMirror(w.Azure, w.vaults, source, filepath.Join(w.dir, "declarations"))
	files, err := spec.ReadPath(source)
	if err != nil {
		return err
	}
	if err := w.adopt(files); err != nil {
		return err
	}
	if err := w.deploy(ctx); err != nil {
		return err
	}
	if err := w.introduce(out); err != nil {
		return err
	}
	w.sweep(ctx)
	w.watch(ctx, files)
	return nil
}

// adopt brings the copy and the fleet in line with the source's files.
func (w *workbench) adopt(files []spec.File) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	declarations, err := w.mirror.update(files)
	if err != nil {
		return err
	}
	declarations = w.groundGroups(declarations)
	if w.declarations == nil && w.shape != nil {
		w.copyFleet(w.shape, declarations)
	}
	w.declarations = declarations
	w.standInForReceivers(declarations)
	w.warnOfTags(declarations)
	if err := w.growFleet(declarations); err != nil {
		return err
	}
	w.offerExtensions(declarations)
	w.groundAKS(declarations)
	for _, scope := range w.fleet.scopes {
		if scope.Group != "" {
			w.ARM.AddGroup(scope.Subscription, scope.Group)
		}
	}
	return w.groundClusters(declarations)
}

func (w *workbench) growFleet(declarations *spec.Declarations) error {
	added, unmatched := w.fleet.grow(declarations)
	for _, set := range added {
		if err := w.addMadeUp(set); err != nil {
			return err
		}
		line := fmt.Sprintf("has %s: %s, for %s", set.id.Short(), set.describe(), set.about)
		if w.fleet.copied {
			line += "; it is made up, since the copy has none"
		}
		w.log.line("azure", line)
		if w.watched != nil && !slices.Contains(w.watched, set.Subscription) {
			w.log.line("dev",
				"the handlers do not watch subscription "+set.Subscription+"; start dev again to include it")
		}
	}
	for _, name := range unmatched {
		w.log.line("dev", "found no scale set that "+name+" would match; check it against the other selectors there")
	}
	return nil
}

// offerExtensions puts each declared version into the catalogue, since the real one is not known here.
func (w *workbench) offerExtensions(declarations *spec.Declarations) {
	for _, declared := range declarations.ExtensionSets {
		for _, e := range declared.Extensions {
			if e.Version != "" {
				w.ARM.AddToCatalogue(arm.Offer{
					Publisher: e.Publisher,
					Type:      e.Type,
					Versions:  []string{e.Version + ".0"},
				})
			}
		}
	}
}

func (w *workbench) addScaleSet(set arm.ScaleSet, withCollectionRule bool) error {
	id, err := w.ARM.AddScaleSet(set)
	if err != nil || !withCollectionRule {
		return err
	}
	return w.associateRule(id, arm.GroupID(set.Subscription, set.Group))
}

func (w *workbench) associateRule(id, group string) error {
	rule := group + "/providers/Microsoft.Insights/dataCollectionRules/dev"
	association := id + "/providers/Microsoft.Insights/dataCollectionRuleAssociations/dev"
	return w.ARM.AddResource(association, fmt.Sprintf(`{"properties": {"dataCollectionRuleId": %q}}`, rule))
}

func (w *workbench) deploy(ctx context.Context) (err error) {
	w.watched = w.fleet.subscriptions()
	for _, subscription := range w.watched {
		if err := w.DescribeDelivery(subscription); err != nil {
			return err
		}
	}
	mux := http.NewServeMux()
	w.vaults.route(mux)
	w.routeActions(mux)
	mux.HandleFunc("POST /receivers/{name}", w.receive)
	if w.settings["HOLDFAST_LOCAL_AZURE"], err = w.Serve(mux); err != nil {
		return err
	}
	w.standInForReceivers(w.declarations)
	w.clock.file = filepath.Join(w.dir, "clock")
	if err := w.clock.advance(0); err != nil {
		return err
	}
	w.settings["HOLDFAST_LOCAL_CLOCK"] = w.clock.file
	w.settings["HOLDFAST_VAULT_HOSTS"] = ""
	w.settings["HOLDFAST_DECLARATIONS"] = w.mirror.copy
	w.settings["HOLDFAST_SUBSCRIPTIONS"] = strings.Join(w.watched, ",")
	w.settings["HOLDFAST_POLL_INTERVAL"] = "500ms"
	settings := maps.Clone(w.settings)
	settings["HOLDFAST_SWEEP_SCHEDULE"] = "0 * * * * *"
	w.ARM.After(arm.Match{Kind: arm.Write, Principal: identity.Holdfast}, w.log.write)
	w.host, err = w.StartHost(ctx, w.executable, funchost.Options{
		Settings:     settings,
		OnLog:        w.log.handlerLog,
		OnInvocation: w.log.invocation,
	})
	return err
}

const introduction = `
There, every vault is the local one, and no command reaches real Azure. The handlers follow your
edits to %s. Run holdfast plan or holdfast status, or make something happen:

  holdfast dev remove                   another writer removes an extension
  holdfast dev fail EXTENSION VERSION   that version fails when it runs
  holdfast dev rotate SECRET            a secret gets a new version
  holdfast dev add NAME                 a new scale set appears
  holdfast dev skip                     a soak's time passes

For requests of your own, as the other writer:
  curl --noproxy '*' --cacert "$HOLDFAST_CA_FILE" -H %s "$HOLDFAST_ARM_ENDPOINT/…"

The status page is at %s

A sweep runs now, after each edit and every minute. Ctrl-C stops and removes everything.

`

func (w *workbench) introduce(out io.Writer) error {
	settings := w.Settings()
	maps.Copy(settings, w.settings)
	// Any of these, left over in the shell, would have a command reach for a real Azure, or disagree with the handlers.
	for _, name := range []string{
		"AZURE_TOKEN_CREDENTIALS", "AZURE_CLIENT_ID", "HOLDFAST_CLOUD", "HOLDFAST_MANAGEMENT_GROUPS", "HOLDFAST_MODE",
		"HOLDFAST_OUTCOME_TOPIC",
	} {
		settings[name] = ""
	}
	var exports strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		exports.WriteString("export " + name + "=" + shellQuote(settings[name]) + "\n")
	}
	header := filepath.Join(w.dir, "rival.header")
	if err := writeRivalHeader(header); err != nil {
		return err
	}
	w.log.print("\nThe local Azure is running. These settings point another shell at it:\n\n")
	if _, err := io.WriteString(out, exports.String()); err != nil {
		return err
	}
	page := w.host.URL() + "/api/status?code=" + url.QueryEscape(w.host.FunctionKey())
	w.log.print(fmt.Sprintf(introduction, w.mirror.source, shellQuote("@"+header), page))
	return nil
}

func (w *workbench) sweep(ctx context.Context) {
	if _, err := w.host.Fire(ctx, "sweep"); err != nil && ctx.Err() == nil {
		w.log.line("dev", "the sweep failed: "+err.Error())
	}
}

func (w *workbench) askForSweep() {
	select {
	case w.sweeps <- struct{}{}:
	default: // one is asked for already
	}
}

// watch follows edits and actions until the context ends. A bad edit is reported once, and changes nothing.
func (w *workbench) watch(ctx context.Context, seen []spec.File) {
	info, err := os.Stat(w.mirror.source)
	isPipe := err == nil && !info.IsDir() && !info.Mode().IsRegular() // which can be read only once
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.sweeps:
			w.sweep(ctx)
		case <-ticker.C:
			w.repeatRemovals()
			if !isPipe {
				seen = w.takeEdit(ctx, seen)
			}
		}
	}
}

// takeEdit returns the source's files as they are now.
func (w *workbench) takeEdit(ctx context.Context, seen []spec.File) []spec.File {
	files, err := spec.ReadPath(w.mirror.source)
	if spec.Unchanged(seen, files) {
		return seen
	}
	if err == nil {
		err = w.adopt(files)
	}
	if err != nil {
		w.log.line("dev", "the edit is not taken, and the last good declarations stay in force:\n"+err.Error())
		return files
	}
	w.log.line("dev", "the declarations have changed")
	w.sweep(ctx)
	return files
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
