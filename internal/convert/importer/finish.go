package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/document/tree"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
)

// draft is a declaration in the making.
type draft struct {
	kind, name string
	root       *tree.Node
	// secrets is for the reader to place, once it is filled.
	secrets *tree.Node
	// beside is an earlier declaration that this one refers to, or nil.
	beside *draft
	// checked is the text that was checked, with samples in its placeholders.
	checked []byte
}

// declare starts a declaration. It is in audit mode: an import writes nothing until a person has read it.
func (s *session) declare(kind, name, otherwise string) *draft {
	if s.isSecret("", name) || s.templated && foreignVariable.MatchString(name) {
		name = ""
	}
	return s.start(kind, strings.ToLower(s.slug(name, otherwise)))
}

func (s *session) start(kind, name string) *draft {
	d := &draft{kind: kind, name: s.unique(kind, name), secrets: tree.NewObject()}
	d.root = tree.NewObject().Add("apiVersion", tree.String(spec.APIVersion)).Add("kind", tree.String(kind)).
		Add("name", tree.String(d.name)).Add("mode", tree.String("audit"))
	s.documents = append(s.documents, d)
	return d
}

func (s *session) finish() (*Result, error) {
	if s.err != nil {
		return nil, s.err
	}
	if err := s.checkChoice(); err != nil {
		return nil, err
	}
	r := &Result{}
	notes := distinct(s.notes)
	for i, note := range notes {
		notes[i] = s.withoutSecrets(s.spoken(note))
	}
	if len(s.documents) == 0 {
		return nil, errors.New(strings.Join(append(notes, "there is nothing to import"), "\n"))
	}
	r.Notes = slices.Clone(notes)
	for i, d := range s.documents {
		if err := s.validate(d); err != nil {
			return nil, err
		}
		s.spell(d, d.root, "", r)
		if i == 0 {
			d.root.Comments = append(wrap(notes), d.root.Comments...)
		}
		text, err := d.root.YAML()
		if err != nil {
			return nil, err
		}
		r.Declarations = append(r.Declarations, Declaration{d.kind, d.name, text})
	}
	r.Notes = distinct(r.Notes)
	return r, s.err
}

// spell turns markers into placeholders, and lists them and the comments in the result.
func (s *session) spell(d *draft, n *tree.Node, key string, r *Result) string {
	placeholder := func(u *unknown) string {
		r.Placeholders++
		remark(n, "FILL IN %s: %s", s.placeholderName(u), u.why)
		return spec.Placeholder(u.placeholder)
	}
	key, n.Text = s.replaceUnknowns(key, placeholder), s.replaceUnknowns(n.Text, placeholder)
	n.Comments = distinct(n.Comments)
	for i, comment := range n.Comments {
		n.Comments[i] = s.withoutSecrets(s.spoken(comment))
		r.Notes = append(r.Notes, d.kind+"/"+d.name+": "+n.Comments[i])
	}
	n.Comments = wrap(n.Comments)
	for _, item := range n.Items {
		s.spell(d, item, "", r)
	}
	for i, m := range n.Members {
		n.Members[i].Key = s.spell(d, m.Value, m.Key, r)
	}
	return key
}

// wrap breaks comments into lines.
func wrap(comments []string) (lines []string) {
	const width = 110
	for _, comment := range comments {
		lines = append(lines, phrase.Wrap(comment, width)...)
	}
	return lines
}

// validate has the loader check a declaration, and leaves a placeholder for each of
// its problems. So the output is valid, or else its placeholders say why not.
func (s *session) validate(d *draft) error {
	type place struct {
		key  string
		node *tree.Node
	}
	places := map[*tree.Node]place{}
	sample := func(u *unknown) string { return cmp.Or(u.sample, "sample") }
	var imitate func(key string, n *tree.Node) *tree.Node
	imitate = func(key string, n *tree.Node) *tree.Node {
		c := &tree.Node{Kind: n.Kind, Text: s.replaceUnknowns(n.Text, sample)}
		places[c] = place{key, n}
		for _, item := range n.Items {
			c.Items = append(c.Items, imitate(key, item))
		}
		for _, m := range n.Members {
			c.Add(s.replaceUnknowns(m.Key, sample), imitate(m.Key, m.Value))
		}
		return c
	}
	checked := imitate("", d.root)
	text, err := checked.YAML()
	if err != nil {
		return err
	}
	d.checked = text
	files := []spec.File{{Name: "own", Data: text}}
	if d.beside != nil {
		files = append(files, spec.File{Name: "other", Data: d.beside.checked})
	}
	_, err = spec.Parse(files)
	invalid, ok := errors.AsType[*document.Error](err)
	if !ok {
		return err
	}
	lines := checked.Lines(text)
	fixes := tree.NewList()
	for _, p := range invalid.Problems {
		at, why := places[lines[p.Line]], p.Cause+"; "+p.Remedy
		if items := at.node.Elements(); len(items) == 1 && p.InValue { // a short list is on its key's line
			at.node = items[0]
		}
		switch {
		case p.File == "other":
		case p.Line == 0:
			return fmt.Errorf("%s/%s cannot be written: %s", d.kind, d.name, p.Cause)
		case hasUnknown(at.node.Scalar()): // the sample is at fault, or there is a placeholder already
		case at.node.IsScalar() && p.InValue:
			at.node.Kind, at.node.Text = tree.Text, s.placeholder(at.key, why, "").Text
		default:
			fixes.Items = append(fixes.Items, s.placeholder("mend", why, ""))
		}
	}
	if len(fixes.Items) > 0 {
		d.root.Add("mend", remark(fixes, "this declaration needs mending as listed here; then remove the list"))
	}
	return nil
}
