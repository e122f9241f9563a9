// Package config reads Holdfast's settings from the environment.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"

	"holdfast/internal/fleet"
	"holdfast/internal/secret"
	"holdfast/internal/spec"
)

// Settings is the environment, checked and with defaults filled in.
// The comment of each field is its entry in the manual, which make docs writes.
type Settings struct {
	// Declarations: a file, a folder, a blob's URL, or the URL of a container that `publish` fills. `-f` overrides it.
	Declarations string `envconfig:"HOLDFAST_DECLARATIONS"`
	// Subscriptions: subscription ids, separated by commas. Holdfast never acts outside them and the management
	// groups.
	Subscriptions List `envconfig:"HOLDFAST_SUBSCRIPTIONS"`
	// ManagementGroups: ids of management groups, separated by commas, beside or in place of subscriptions.
	ManagementGroups GroupList `envconfig:"HOLDFAST_MANAGEMENT_GROUPS"`
	// Mode: `audit` forbids every write to a managed resource. Default: `enforce`, but a deployment starts with
	// `audit`.
	Mode spec.Mode `envconfig:"HOLDFAST_MODE"`
	// State: a Blob container's URL, or a folder, for Holdfast's records. A fleet's handlers share it, and so must a
	// `pause` that is to stop them. Default: the user's own; on Linux, `~/.local/state/holdfast`.
	State string `envconfig:"HOLDFAST_STATE"`
	// ServiceBus: the Service Bus namespace, or a connection string.
	ServiceBus secret.Value `envconfig:"HOLDFAST_SERVICEBUS"`
	// Queue: the queue's name. Default: `holdfast`.
	Queue string `envconfig:"HOLDFAST_QUEUE"`
	// OutcomeTopic: an Event Grid topic that is told of each change of status.
	OutcomeTopic string `envconfig:"HOLDFAST_OUTCOME_TOPIC"`
	// Cloud: `public` (the default), `usgovernment`, `china`, or `stack` for Azure Stack Hub.
	Cloud string `envconfig:"HOLDFAST_CLOUD"`
	// ARMEndpoint: another Resource Manager endpoint than the cloud's.
	ARMEndpoint string `envconfig:"HOLDFAST_ARM_ENDPOINT"`
	// CAFile: PEM certificates to trust besides the system's.
	CAFile string `envconfig:"HOLDFAST_CA_FILE"`
	// VaultHosts: hosts, with their ports, that may get a Key Vault token besides the cloud's vaults.
	VaultHosts List `envconfig:"HOLDFAST_VAULT_HOSTS"`
	// LocalAzure: set by `dev`. It stands in for every vault, and calls beyond the local Azure are refused.
	LocalAzure string `envconfig:"HOLDFAST_LOCAL_AZURE"`
	// LocalClock: set by `dev`, to the file that holds how far `dev skip` has moved the clock.
	LocalClock string `envconfig:"HOLDFAST_LOCAL_CLOCK"`
	// PollInterval: the shortest wait between checks, and the unit of back-offs; 100ms to 5m. Default: `10s`.
	PollInterval Duration `envconfig:"HOLDFAST_POLL_INTERVAL"`
	// Lease: how long one handler may keep others off a target, of which a write gets half; 100ms to 5m. Default:
	// `1m`.
	Lease Duration `envconfig:"HOLDFAST_LEASE"`
	// EvidenceDays: days to keep evidence, up to 36500, or `0` for ever. Default: `400`.
	EvidenceDays string `envconfig:"HOLDFAST_EVIDENCE_DAYS"`
	// TroubleAfter: how long trouble may last before it is notified and counts as overdue; 1s to 168h. A deployment
	// takes it in `extraSettings`. Default: `1h`.
	TroubleAfter string `envconfig:"HOLDFAST_TROUBLE_AFTER"`
	// LogLevel: `debug` (every check), `info` (the default), `warn` or `error`.
	LogLevel string `envconfig:"HOLDFAST_LOG_LEVEL"`
	// Port: where `serve` listens on 127.0.0.1. The Functions host sets it. Default: `8080`.
	Port string `envconfig:"FUNCTIONS_CUSTOMHANDLER_PORT"`
}

// List is a comma-separated setting whose items know no letter case.
type List []string

// Decode implements envconfig.Decoder.
func (l *List) Decode(text string) error {
	for item := range strings.SplitSeq(strings.ToLower(text), ",") {
		item = strings.TrimSpace(item)
		if item != "" && !slices.Contains(*l, item) {
			*l = append(*l, item)
		}
	}
	return nil
}

// GroupList is a List of management groups, each given by its id or its whole resource id.
type GroupList []string

// Decode implements envconfig.Decoder.
func (l *GroupList) Decode(text string) error {
	var items List
	err := items.Decode(text)
	for _, item := range items {
		name, _ := fleet.ParseManagementGroup(item) // check reports one that is not valid
		if !slices.Contains(*l, name) {
			*l = append(*l, name)
		}
	}
	return err
}

// Duration is a length of time that may be left empty.
type Duration time.Duration

// badDuration stands for a setting that cannot be used. An error from Decode
// would stop envconfig before it reached the other settings.
const badDuration Duration = -1

// Decode implements envconfig.Decoder.
func (d *Duration) Decode(text string) error {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil
	}
	parsed, err := time.ParseDuration(text)
	*d = Duration(parsed)
	if err != nil || parsed < 100*time.Millisecond || parsed > 5*time.Minute {
		*d = badDuration
	}
	return nil
}

// Load reads the settings, and reports every one that is wrong.
func Load() (Settings, error) {
	var s Settings
	if err := envconfig.Process("", &s); err != nil {
		return s, err
	}
	for _, text := range []*string{
		&s.Declarations, &s.State, &s.Queue, &s.OutcomeTopic, &s.Cloud, &s.ARMEndpoint, &s.CAFile, &s.LogLevel,
		&s.EvidenceDays, &s.Port,
	} {
		*text = strings.TrimSpace(*text)
	}
	s.LocalAzure = strings.TrimSpace(s.LocalAzure)
	s.Mode = cmp.Or(spec.Mode(strings.ToLower(strings.TrimSpace(string(s.Mode)))), spec.Enforce)
	s.Queue = cmp.Or(s.Queue, "holdfast")
	s.PollInterval = cmp.Or(s.PollInterval, Duration(10*time.Second))
	s.Lease = cmp.Or(s.Lease, Duration(time.Minute))
	s.LogLevel = cmp.Or(strings.ToLower(s.LogLevel), "info")
	return s, s.check()
}

func (s Settings) check() error {
	var problems []error
	checkTime := func(name string, d Duration) {
		if d == badDuration {
			problems = append(problems,
				fmt.Errorf("%s is %q: give a time between 100ms and 5m, such as 30s", name, os.Getenv(name)))
		}
	}
	checkTime("HOLDFAST_POLL_INTERVAL", s.PollInterval)
	checkTime("HOLDFAST_LEASE", s.Lease)
	if s.Mode != spec.Enforce && s.Mode != spec.Audit {
		problems = append(problems, fmt.Errorf("HOLDFAST_MODE is %q: use enforce or audit", s.Mode))
	}
	if !slices.Contains([]string{"debug", "info", "warn", "error"}, s.LogLevel) {
		problems = append(problems, fmt.Errorf("HOLDFAST_LOG_LEVEL is %q: use debug, info, warn or error", s.LogLevel))
	}
	if s.LocalClock != "" && s.LocalAzure == "" {
		problems = append(problems,
			errors.New(
				"HOLDFAST_LOCAL_CLOCK is set without HOLDFAST_LOCAL_AZURE: only a local Azure has a clock of its own"))
	}
	if s.TroubleLimit() < 0 {
		problems = append(problems,
			fmt.Errorf("HOLDFAST_TROUBLE_AFTER is %q: give a time between 1s and 168h, such as 30m", s.TroubleAfter))
	}
	if s.Retention() < 0 {
		problems = append(problems,
			fmt.Errorf(
				"HOLDFAST_EVIDENCE_DAYS is %q: give a number of days up to 36500, or 0 to keep evidence for ever",
				s.EvidenceDays))
	}
	for _, id := range s.Subscriptions {
		if !fleet.IsSubscription(id) {
			problems = append(problems,
				fmt.Errorf("HOLDFAST_SUBSCRIPTIONS holds %q: give subscription ids (GUIDs), separated by commas", id))
		}
	}
	for _, name := range s.ManagementGroups {
		if _, valid := fleet.ParseManagementGroup(name); !valid {
			const remedy = "give the groups' ids and not their display names, separated by commas"
			problems = append(problems, fmt.Errorf("HOLDFAST_MANAGEMENT_GROUPS holds %q: %s", name, remedy))
		}
	}
	return errors.Join(problems...)
}

// HasScope reports whether the settings say where Holdfast may act.
func (s Settings) HasScope() bool { return len(s.Subscriptions)+len(s.ManagementGroups) > 0 }

// ScopeNames names the settings that say so, for a message.
func (s Settings) ScopeNames() string { return ScopeNames(s.Subscriptions, s.ManagementGroups) }

// ScopeNames is Settings.ScopeNames for the two lists.
func ScopeNames(subscriptions, groups []string) string {
	switch {
	case len(groups) == 0:
		return "HOLDFAST_SUBSCRIPTIONS"
	case len(subscriptions) == 0:
		return "HOLDFAST_MANAGEMENT_GROUPS"
	}
	return "HOLDFAST_SUBSCRIPTIONS and HOLDFAST_MANAGEMENT_GROUPS"
}

// Retention is HOLDFAST_EVIDENCE_DAYS as a number, or -1 if it cannot be used.
func (s Settings) Retention() int {
	days, err := strconv.Atoi(cmp.Or(s.EvidenceDays, "400"))
	if err != nil || days > 36500 {
		return -1
	}
	return days
}

// TroubleLimit is HOLDFAST_TROUBLE_AFTER as a length of time, or -1 if it cannot be used.
func (s Settings) TroubleLimit() time.Duration {
	limit, err := time.ParseDuration(cmp.Or(strings.TrimSpace(s.TroubleAfter), "1h"))
	if err != nil || limit < time.Second || limit > 7*24*time.Hour {
		return -1
	}
	return limit
}

// IsURL tells a Blob URL from a path.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// StateLocation returns HOLDFAST_STATE, or the user's state folder.
func (s Settings) StateLocation() (string, error) {
	if s.State != "" {
		return s.State, nil
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "holdfast"), nil
	}
	base, within := os.UserConfigDir, "holdfast/state"
	if runtime.GOOS != "windows" && runtime.GOOS != "darwin" {
		base, within = os.UserHomeDir, ".local/state/holdfast"
	}
	dir, err := base()
	if err != nil {
		return "", fmt.Errorf("no state folder: set HOLDFAST_STATE (%w)", err)
	}
	return filepath.Join(dir, filepath.FromSlash(within)), nil
}
