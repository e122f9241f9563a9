package spec

import (
	"cmp"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
)

const writerKind = "Writer"

// Writer gives a name to the ids of somebody else who writes to targets. It is no target, and is in no digest.
type Writer struct {
	Ownership
	Name string
	// IDs are object ids or application ids, in lower case.
	IDs      []string
	Position document.Position
}

// Label returns a writer under the name that is declared for one of its ids, if any is.
// It returns the same pointer if that changes nothing.
func (d *Declarations) Label(writer *fleet.Writer) *fleet.Writer {
	if writer == nil {
		return nil
	}
	// Many people share one application, such as the Azure CLI, so the object id goes first.
	declared := cmp.Or(d.writersByID[writer.ObjectID], d.writersByID[writer.AppID])
	label := ""
	if declared != nil {
		label = declared.Name
	}
	if label == writer.Label {
		return writer
	}
	labelled := *writer
	labelled.Label = label
	return &labelled
}

var writerIDType = document.Text(func(r *document.Reader, v document.Value) string {
	id, ok := r.Text(v)
	if ok && !fleet.IsSubscription(id) {
		r.Fail(v.Line, document.Quote(id)+" is not a GUID",
			"give the object id or the application id that holdfast history shows")
		return ""
	}
	return id
})

func (w *Writer) table() document.Table {
	own := document.Table{
		Fields: []document.Field{
			{
				Name:     "ids",
				About:    "Its object ids or application ids.",
				Required: "add the object id or the application id that holdfast history shows",
				Read:     document.FoldedSet(document.FilledList(writerIDType)).Into(&w.IDs),
			},
		},
	}
	const about = "A name for somebody else who writes to targets, such as a pipeline."
	return declarationTable(writerKind, about, &w.Name, &w.Ownership, own)
}

func (s *Source) readWriter(v document.Value) {
	writer := &Writer{Position: s.At(v.Line)}
	o := s.ReadObject(v, writer.table())
	if writer.Name == "" {
		return
	}
	key := strings.ToLower(writerKind + "/" + writer.Name)
	if first, taken := s.named[key]; taken {
		s.failDuplicate(v.Line, writerKind, writer.Name, first)
		return
	}
	s.named[key] = writer.Position
	s.writers = append(s.writers, writer)
	if s.writersByID == nil {
		s.writersByID = map[string]*Writer{}
	}
	for _, id := range writer.IDs {
		first := s.writersByID[id]
		switch {
		case id == "":
		case first != nil:
			s.Fail(o.LineOf("ids"), "the id "+id+" is named "+first.Name+" already, at "+first.Position.String(),
				"remove it from one of them")
		default:
			s.writersByID[id] = writer
		}
	}
}
