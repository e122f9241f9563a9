package reconcile

// labelWriters gives the other writers the names that are declared for them now,
// so that a new name applies to the past too.
func (e *Evaluation) labelWriters() {
	record, label := e.Record, e.Declarations.Label
	record.OtherWriter = label(record.OtherWriter)
	for _, d := range record.Differences {
		d.By = label(d.By)
	}
	for i := range record.History {
		record.History[i].By = label(record.History[i].By)
	}
}
