package emulator

import (
	"maps"
	"os"
	"slices"
)

// inherited is what a program needs in order to run at all. Credentials,
// proxies and Holdfast's own settings are not among it.
var inherited = []string{"PATH", "TMPDIR", "TMP", "TEMP", "TZ", "SYSTEMROOT"}

// trustNoOther empties the system's list of certificate authorities, which takes most of a command's start to read.
func trustNoOther(settings map[string]string) {
	settings["SSL_CERT_FILE"] = os.DevNull
	settings["SSL_CERT_DIR"] = os.DevNull
}

// Environ returns the whole environment for a command that is to use the local
// Azure and nothing else: Settings, overridden by more, and a few basics of
// this process such as PATH.
func (a *Azure) Environ(more map[string]string) []string {
	settings := a.Settings()
	trustNoOther(settings)
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			settings[name] = value
		}
	}
	maps.Copy(settings, more)
	env := make([]string, 0, len(settings))
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		env = append(env, name+"="+settings[name])
	}
	return env
}
