package cli

import (
	coordinationv1 "k8s.io/api/coordination/v1"
)

// A leaseEdit is a command's change to one annotation of the reboot Lease.
type leaseEdit struct {
	// value is the annotation's new value. An empty value removes the annotation.
	value string
	// lines tell the user what was done, and what happens next.
	lines []string
}

// editLease applies the edit that decide returns, and reports it. After a conflict, decide is called again.
func (m *mutation) editLease(key string, decide func(*coordinationv1.Lease) (leaseEdit, error)) (err error) {
	var edit leaseEdit
	m.result.Changed, err = m.EditLease(m.cmd.Context(), key, func(lease *coordinationv1.Lease) (value string, err error) {
		edit, err = decide(lease)
		return edit.value, err
	})
	if err != nil {
		return err
	}
	for _, line := range edit.lines {
		m.note(line)
	}
	return nil
}
