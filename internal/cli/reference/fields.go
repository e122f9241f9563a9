package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/spec"
	"holdfast/internal/spec/schema"
)

const (
	// leftToSchema is the object with the keys of azure.json, which are the cloud provider's.
	leftToSchema = "AzureJSON"
	// fewestShared is how many fields an object must share with an earlier one to refer to it.
	fewestShared = 3
	// noBound is a limit that nobody meets.
	noBound = 1_000_000
)

// fieldsPage describes each object once, after the first kind that has it.
type fieldsPage struct {
	strings.Builder
	definitions document.Definitions
	// common has the lines of the fields that every kind has.
	common []string
	// objects are those that are on the page, in its order.
	objects  []object
	problems []error
}

// object is a definition of the schema, with a line for each field by its name.
type object struct {
	name  string
	lines map[string]string
}

func fields(fs.FS) (string, error) {
	page := &fieldsPage{definitions: schema.New().Definitions}
	kinds := spec.Tables()
	for _, field := range kinds[0].Fields {
		line := page.line(page.definitions[kinds[0].Name], field.Name)
		differs := func(kind document.Table) bool {
			return page.describe(kind.Name).lines[field.Name] != line
		}
		if !slices.ContainsFunc(kinds, differs) {
			page.common = append(page.common, line)
		}
	}

	var links []string
	for _, kind := range kinds {
		links = append(links, link(kind.Name, kind.Name))
	}
	fmt.Fprintf(&page.Builder, "## Every declaration\n\n- **`kind`**: %s.\n", strings.Join(links, ", "))
	fmt.Fprintf(&page.Builder, "- %s\n", strings.Join(page.common, "\n- "))
	for _, kind := range kinds {
		fmt.Fprintf(&page.Builder, "\n## %s\n\n%s\n", kind.Name, markdown(kind.About))
		page.list(kind.Name)
	}
	return page.String(), errors.Join(page.problems...)
}

func (p *fieldsPage) describe(name string) object {
	o := object{name: name, lines: map[string]string{}}
	for field := range p.definitions[name].Properties {
		if field != "kind" {
			o.lines[field] = p.line(p.definitions[name], field)
		}
	}
	return o
}

// list writes an object's fields, and then the objects in it that are not on the page yet.
func (p *fieldsPage) list(name string) {
	o := p.describe(name)
	maps.DeleteFunc(o.lines, func(_, line string) bool { return slices.Contains(p.common, line) })
	earlier, shared := p.mostAlike(o)
	p.objects = append(p.objects, o)

	names := requiredFirst(p.definitions[name])
	p.WriteString("\n")
	for _, field := range names {
		if o.lines[field] != "" && !slices.Contains(shared, field) {
			fmt.Fprintf(&p.Builder, "- %s\n", o.lines[field])
		}
	}
	if len(shared) > 0 {
		fmt.Fprintf(&p.Builder, "- As in %s: `%s`.\n", link(earlier, earlier), strings.Join(shared, "`, `"))
	}
	for _, field := range names {
		inner := shapeOf(p.definitions[name].Properties[field]).object
		if inner != "" && !slices.ContainsFunc(p.objects, func(o object) bool { return o.name == inner }) {
			fmt.Fprintf(&p.Builder, "\n### %s\n", inner)
			p.list(inner)
		}
	}
}

// mostAlike returns the earlier object that has the most of an object's fields, if those are enough.
func (p *fieldsPage) mostAlike(o object) (name string, shared []string) {
	for _, earlier := range p.objects {
		same := slices.DeleteFunc(slices.Sorted(maps.Keys(o.lines)), func(field string) bool {
			return o.lines[field] != earlier.lines[field]
		})
		if len(same) >= fewestShared && len(same) > len(shared) {
			name, shared = earlier.name, same
		}
	}
	return name, shared
}

func requiredFirst(s *document.Schema) []string {
	optional := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Properties)), func(name string) bool {
		return slices.Contains(s.Required, name)
	})
	return slices.Concat(s.Required, optional)
}

func (p *fieldsPage) line(parent *document.Schema, name string) string {
	field := parent.Properties[name]
	if field.Description == "" {
		p.problems = append(p.problems, fmt.Errorf("a field called %s has no About", name))
	}
	s := shapeOf(field)
	line := "`" + name + s.suffix + "`"
	if s.object != "" {
		line = link(line, s.object)
	}
	if slices.Contains(parent.Required, name) {
		line = "**" + line + "**"
	}
	if len(s.values) > 0 {
		line += " (" + strings.Join(s.values, "/") + ")"
	}
	return line + ": " + sentences(field.Description)
}

// shape is what the page says of a field's value.
type shape struct {
	// suffix marks a list or a map.
	suffix string
	// object names the definition that has its fields.
	object string
	values []string
}

func shapeOf(s *document.Schema) (result shape) {
	result.add(s)
	return result
}

func (result *shape) add(s *document.Schema) {
	switch {
	case s.Ref != "" && path.Base(s.Ref) != leftToSchema:
		result.object = path.Base(s.Ref)
	case s.Items != nil:
		result.suffix = "[]"
		result.add(s.Items)
	case len(s.Enum) > 0:
		for _, value := range s.Enum {
			result.allow("`" + value + "`")
		}
	case slices.Equal(s.Type, []string{"boolean"}):
		result.allow("boolean")
	case s.Minimum != nil && s.Maximum != nil && *s.Maximum < noBound:
		result.allow(fmt.Sprintf("%d–%d", *s.Minimum, *s.Maximum))
	case slices.Contains(s.Type, "object") && len(s.Properties) == 0:
		result.suffix = "{}"
	}
	for _, choice := range s.AnyOf {
		result.add(choice)
	}
}

func (result *shape) allow(value string) {
	if !slices.Contains(result.values, value) {
		result.values = append(result.values, value)
	}
}
