package state

import "time"

// PrerequisiteCheck says how a target stood with one prerequisite. Its lists are replaced whole, and never edited.
type PrerequisiteCheck struct {
	// Had is set once the target has been seen with it. Putting it back is then a repair, and waits for no wave.
	Had     bool `json:"had,omitempty"`
	Missing bool `json:"missing,omitempty"`
	// Members are those of a Flexible scale set that lacked it. If it is Missing and none did, the model did.
	Members []string `json:"members,omitempty"`
	// Displaces names, by member or "" for the target itself, the identity that it would stop from being the default.
	Displaces map[string]string `json:"displaces,omitempty"`
	// Refusal says why it could not be checked.
	Refusal string `json:"refusal,omitempty"`
	// Permission is the action that Azure denied, if it did.
	Permission string `json:"permission,omitempty"`
	// Checked is set if finding out has cost a read. Capacity is then that of a Flexible scale set at the time.
	Checked  time.Time `json:"checked,omitzero"`
	Capacity int       `json:"capacity,omitempty"`
}
