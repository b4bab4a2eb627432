// Package capped bounds the memory that code under test may take.
package capped

import (
	"runtime"
	"testing"
)

// Under fails the test if do allocates more than limit bytes, freed or not. It counts the whole
// process, so no parallel test may run meanwhile. The race detector can double what a buffer takes.
func Under(t testing.TB, limit uint64, do func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	if took := after.TotalAlloc - before.TotalAlloc; took > limit {
		t.Errorf("allocated %d KiB, over the cap of %d KiB", took>>10, limit>>10)
	}
}
