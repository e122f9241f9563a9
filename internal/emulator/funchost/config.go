package funchost

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// hostConfig is what the host takes from host.json.
type hostConfig struct {
	Version         string   `json:"version"`
	FunctionTimeout timeSpan `json:"functionTimeout"`
	CustomHandler   struct {
		Description struct {
			Executable       string   `json:"defaultExecutablePath"`
			Arguments        []string `json:"arguments"`
			WorkingDirectory string   `json:"workingDirectory"`
		} `json:"description"`
		Forwarding bool `json:"enableForwardingHttpRequest"`
		Proxying   bool `json:"enableProxyingHttpRequest"`
	} `json:"customHandler"`
	Extensions struct {
		ServiceBus struct {
			AutoComplete bool     `json:"autoCompleteMessages"`
			MaxRenewal   timeSpan `json:"maxAutoLockRenewalDuration"`
			Concurrency  int      `json:"maxConcurrentCalls"`
			Prefetch     int      `json:"prefetchCount"`
		} `json:"serviceBus"`
		HTTP struct {
			RoutePrefix string `json:"routePrefix"`
		} `json:"http"`
	} `json:"extensions"`
}

func readHostConfig(app fs.FS) (hostConfig, error) {
	// The defaults are those of the Flex Consumption plan.
	c := hostConfig{FunctionTimeout: timeSpan(30 * time.Minute)}
	bus := &c.Extensions.ServiceBus
	bus.AutoComplete = true
	bus.MaxRenewal = timeSpan(5 * time.Minute)
	bus.Concurrency = 16
	c.Extensions.HTTP.RoutePrefix = "api"

	data, err := fs.ReadFile(app, "host.json")
	if err != nil {
		return c, err
	}
	if err = json.Unmarshal(data, &c); err == nil {
		err = c.check()
	}
	if err != nil {
		return c, fmt.Errorf("host.json: %w", err)
	}
	return c, nil
}

// check refuses what the local host would otherwise run differently from Azure.
func (c hostConfig) check() error {
	bus := c.Extensions.ServiceBus
	switch {
	case c.Version != "2.0":
		return errors.New(`version must be "2.0"`)
	case c.CustomHandler.Description.Executable == "":
		return errors.New("customHandler.description.defaultExecutablePath is missing")
	case c.CustomHandler.Forwarding || c.CustomHandler.Proxying:
		return errors.New("the local host supports neither forwarding nor proxying of HTTP requests")
	case c.FunctionTimeout <= 0:
		return errors.New("functionTimeout must be above zero")
	case bus.Concurrency < 1:
		return errors.New("maxConcurrentCalls must be at least 1")
	case !bus.AutoComplete:
		return errors.New("autoCompleteMessages must be true: a custom handler cannot settle messages")
	case bus.Prefetch != 0:
		return errors.New("the local host supports only a prefetchCount of 0")
	case c.Extensions.HTTP.RoutePrefix != "api":
		return errors.New(`the local host supports only the routePrefix "api"`)
	}
	return nil
}

// timeSpan is a duration that is written as .NET does: [d.]hh:mm:ss[.fffffff].
type timeSpan time.Duration

var timeSpanPattern = regexp.MustCompile(`^(?:(\d{1,4})\.)?([01]?\d|2[0-3]):([0-5]\d):([0-5]\d(?:\.\d{1,7})?)$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *timeSpan) UnmarshalText(text []byte) error {
	parts := timeSpanPattern.FindStringSubmatch(string(text))
	if parts == nil {
		return fmt.Errorf("%q is not a duration such as 00:10:00", text)
	}
	days, err := strconv.Atoi(cmp.Or(parts[1], "0"))
	if err != nil {
		return err
	}
	rest, err := time.ParseDuration(parts[2] + "h" + parts[3] + "m" + parts[4] + "s")
	*t = timeSpan(time.Duration(days)*24*time.Hour + rest)
	return err
}

// settings are the app settings, which the host reads in any letter case.
type settings map[string]string

func (s settings) get(name string) string {
	if value, ok := s[name]; ok {
		return value
	}
	for key, value := range s {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

var settingPattern = regexp.MustCompile(`%[^%]+%`)

// expand replaces each %NAME% with that setting.
func (s settings) expand(text string) (string, error) {
	var err error
	expanded := settingPattern.ReplaceAllStringFunc(text, func(reference string) string {
		name := strings.Trim(reference, "%")
		value := s.get(name)
		if value == "" {
			err = fmt.Errorf("the app setting %s is not set", name)
		}
		return value
	})
	return expanded, err
}
