package main

import "testing"

func TestAPodYieldsTheLockToTheUnitAndTakesItBack(t *testing.T) {
	root := t.TempDir()
	open := func() hostLock {
		lock, err := openHostLock(root)
		if err != nil {
			t.Fatal(err)
		}
		return lock
	}
	expect := func(what string, got, want bool) {
		t.Helper()
		if got != want {
			t.Fatalf("%s: got %t", what, got)
		}
	}
	pod, unit := open(), open()

	expect("the pod takes a free host", pod.takeForPod(), true)
	expect("the pod sees a claim before there is one", pod.claimed(), false)
	expect("the unit starts while the pod works", unit.takeForUnit(), false)
	expect("the pod sees the claim", pod.claimed(), true)
	pod.release()
	expect("the pod slips back in", pod.takeForPod(), false)
	expect("the unit starts once the pod has let go", unit.takeForUnit(), true)
	expect("a second unit starts", open().takeForUnit(), false)
	unit.release()
	expect("the pod takes over", pod.takeForPod(), true)
}
