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
func (m *mutation) editLease(key string, decide func(*coordinationv1.Lease) (leaseEdit, error)) error {
	return m.editLeaseKeys(func(lease *coordinationv1.Lease) (map[string]string, []string, error) {
		edit, err := decide(lease)
		return map[string]string{key: edit.value}, edit.lines, err
	})
}

// editLeaseKeys is editLease for several annotations, which it changes in one write.
func (m *mutation) editLeaseKeys(decide func(*coordinationv1.Lease) (values map[string]string, lines []string, _ error)) (err error) {
	var lines []string
	m.result.Changed, err = m.EditLease(m.cmd.Context(), func(lease *coordinationv1.Lease) (values map[string]string, err error) {
		values, lines, err = decide(lease)
		return values, err
	})
	if err != nil {
		return err
	}
	for _, line := range lines {
		m.note(line)
	}
	return nil
}
