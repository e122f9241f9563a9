package shape

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"holdfast/internal/document/textfile"
	"holdfast/internal/fleet"
)

// The limits of a file.
const (
	maxFileSize  = 32 << 20
	maxScaleSets = 10_000
	maxInstances = 100_000
)

// Write writes a shape as JSON, with a line for each scale set.
func (f *Fleet) Write(w io.Writer) error {
	tags, err := json.Marshal(append([]string{}, f.Tags...))
	if err != nil {
		return err
	}
	lines := make([]string, len(f.ScaleSets))
	for i := range f.ScaleSets {
		line, err := json.Marshal(&f.ScaleSets[i])
		if err != nil {
			return err
		}
		lines[i] = string(line)
	}
	_, err = fmt.Fprintf(w, "{\"version\": %d, \"tags\": %s, \"scaleSets\": [\n%s\n]}\n",
		f.Version, tags, strings.Join(lines, ",\n"))
	return err
}

// Read reads the file that Write wrote, or that somebody has edited since.
func Read(path string) (*Fleet, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r := reader{text: text, decoder: json.NewDecoder(bytes.NewReader(text))}
	r.decoder.DisallowUnknownFields()
	if err := r.read(); err != nil {
		return nil, fmt.Errorf("%s:%d: %w; holdfast dev capture writes such a file", path, r.line(err), err)
	}
	return &r.fleet, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", errors.Unwrap(err))
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", errors.Unwrap(err))
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; capture a part of the fleet", maxFileSize>>20)
	}
	return textfile.Decode(data)
}

// reader takes one scale set at a time, so that it knows the line of each.
type reader struct {
	text    []byte
	decoder *json.Decoder
	fleet   Fleet
	// start is where the value that is being read begins, or the separator before it.
	start     int64
	instances int
}

func (r *reader) line(err error) int {
	at := len(r.text) - len(bytes.TrimLeft(r.text[r.start:], ", \t\n"))
	// A decoder's own offsets leave out the tokens that it has been asked for.
	whole, isSyntax := errors.AsType[*json.SyntaxError](json.Unmarshal(r.text, new(json.RawMessage)))
	if _, met := errors.AsType[*json.SyntaxError](err); met && isSyntax {
		at = int(whole.Offset)
	}
	return 1 + bytes.Count(r.text[:at], []byte("\n"))
}

func (r *reader) read() error {
	if err := r.expect('{'); err != nil {
		return err
	}
	for r.decoder.More() {
		r.start = r.decoder.InputOffset()
		key, err := r.decoder.Token()
		if err != nil {
			return err
		}
		switch strings.ToLower(fmt.Sprint(key)) {
		case "version":
			err = r.decoder.Decode(&r.fleet.Version)
		case "tags":
			err = r.decoder.Decode(&r.fleet.Tags)
		case "scalesets":
			err = r.readScaleSets()
		default:
			err = fmt.Errorf("unknown field %.40q", key)
		}
		if err != nil {
			return err
		}
	}
	if err := r.expect('}'); err != nil {
		return err
	}
	if _, err := r.decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the fleet")
	}
	r.start = 0
	switch {
	case r.fleet.Version != Version:
		return fmt.Errorf("its version is %d, and not %d", r.fleet.Version, Version)
	case len(r.fleet.ScaleSets) == 0:
		return errors.New("it has no scale set")
	}
	return nil
}

func (r *reader) expect(delimiter json.Delim) error {
	r.start = r.decoder.InputOffset()
	if token, _ := r.decoder.Token(); token != delimiter {
		return fmt.Errorf("this is not the JSON of a fleet: %s is missing", delimiter)
	}
	return nil
}

func (r *reader) readScaleSets() error {
	if err := r.expect('['); err != nil {
		return err
	}
	seen := map[string]bool{}
	for r.decoder.More() {
		r.start = r.decoder.InputOffset()
		var s ScaleSet
		if err := r.decoder.Decode(&s); err != nil {
			return err
		}
		if err := s.normalize(); err != nil {
			return err
		}
		if seen[s.ID().Key()] {
			return fmt.Errorf("%s/%s is there twice", s.Group, s.Name)
		}
		seen[s.ID().Key()] = true
		r.instances += s.Instances
		if len(seen) > maxScaleSets || r.instances > maxInstances {
			return fmt.Errorf("the fleet passes the limit of %d scale sets or %d instances, so take a part of it",
				maxScaleSets, maxInstances)
		}
		r.fleet.ScaleSets = append(r.fleet.ScaleSets, s)
	}
	return r.expect(']')
}

func (s *ScaleSet) normalize() error {
	id, err := fleet.ParseID(s.ID().String())
	if err != nil || !id.IsScaleSet() {
		return errors.New("a scale set needs a subscription's id, a resourceGroup and a name")
	}
	s.Subscription = id.Subscription
	if s.Instances < 0 || s.Instances > maxInstances {
		return fmt.Errorf("instances cannot be %d", s.Instances)
	}
	problems := []error{
		choose("os", &s.OS, fleet.Linux, fleet.Windows),
		choose("upgradePolicy", &s.Policy, fleet.Manual, fleet.Automatic, fleet.Rolling),
		choose("owner", &s.Owner, fleet.AKS, fleet.CAPZ, fleet.AzurePipelines),
	}
	for i := range s.Extensions {
		problems = append(problems, choose("settings", &s.Extensions[i].Settings, AsDeclared, Different, Undeclared))
	}
	return errors.Join(problems...)
}

// choose spells a field as one of its choices, unless it is empty.
func choose[T ~string](name string, field *T, choices ...T) error {
	i := slices.IndexFunc(choices, func(choice T) bool { return strings.EqualFold(string(choice), string(*field)) })
	if i >= 0 {
		*field = choices[i]
	} else if *field != "" {
		return fmt.Errorf("%s must be one of %q", name, choices)
	}
	return nil
}
