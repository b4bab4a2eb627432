package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podrig/podrig/pkg/apis/names"
	"github.com/podrig/podrig/pkg/doctor/diagnose"
)

const (
	// spread is how long API servers get to learn of a change.
	spread = 10 * time.Second
	// watch is how long a controller gets to put an entry back before the last look.
	watch = 3 * time.Second
)

// followUp verifies the changes, gets the blocked workloads going and takes a last look.
func (d *Doctor) followUp(ctx context.Context, before *Examination, done []*diagnose.Change, outcome *Outcome, say Say) (err error) {
	var entries []*diagnose.Entry
	var waiting []*diagnose.Workload
	seen := map[*diagnose.Workload]bool{}
	for _, change := range done {
		for _, f := range change.Findings() {
			entries = append(entries, f.Entry)
			for _, w := range f.Waiting {
				if !seen[w] {
					seen[w], waiting = true, append(waiting, w)
				}
			}
		}
	}

	lastLook := time.After(watch)
	d.verify(ctx, diagnose.PlanDryRuns(before.snapshot, entries, d.home), entries, say)
	waiting = d.nudge(ctx, waiting, fmt.Sprintf("%q", time.Now().UTC().Format(time.RFC3339Nano)), say,
		"Could not nudge %s, so a retry may take up to 17 minutes: %v")
	if len(waiting) > 0 {
		say("Nudged %s to retry now. Nothing is rolled.", diagnose.Some(waiting))
	}
	select {
	case <-lastLook:
	case <-ctx.Done():
	}
	// Taking the annotation off is a second nudge, for an API server that heard late.
	d.nudge(ctx, waiting, "null", say, "Could not take the annotation "+names.Nudged+" off %s: %v. It does no harm, and kubectl annotate removes it.")

	if outcome.After, err = d.Examine(ctx); err != nil {
		return fmt.Errorf("the changes were made, but the last check failed: %w", err)
	}
	for _, change := range done {
		if back := outcome.After.PutBack(change); back != nil {
			outcome.Incomplete = true
			say("A controller put %s back: %s. Stop that controller, or repair the webhook.",
				diagnose.Path(back.Kind, back.Name), diagnose.Culprit(outcome.After.snapshot, back))
		}
	}
	return nil
}

// verify repeats the dry runs until none fails at an entry that was changed.
func (d *Doctor) verify(ctx context.Context, runs []*diagnose.DryRun, entries []*diagnose.Entry, say Say) {
	ctx, done := finishing(ctx) // a nudge is of no use until the API server has heard
	defer done()
	var stuck *diagnose.Entry
	deadline := time.Now().Add(spread)
	_ = wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) { // the caller sees ctx end
		d.dryRun(ctx, runs)
		for _, run := range runs {
			if stuck = run.FailedAt(entries); stuck != nil {
				break
			}
		}
		return stuck == nil || time.Now().After(deadline), nil
	})
	next := slices.IndexFunc(runs, func(run *diagnose.DryRun) bool { return run.Failure() != "" })
	switch {
	case ctx.Err() != nil:
		say("Not verified: %v.", errInterrupted)
	case stuck != nil:
		say("Not verified: a dry run still fails at %s.", stuck.Path())
	case next >= 0:
		say("A dry run now fails at another webhook, %s.", runs[next].Failure())
	case slices.ContainsFunc(runs, (*diagnose.DryRun).Conclusive):
		say("Verified: a dry run no longer fails there.")
	case len(runs) > 0:
		say("Not verified: the dry run was refused before any webhook: %v", runs[0].Err)
	default:
		say("No dry run can verify this: it refused nothing that the doctor can create.")
	}
}

// nudge sets the annotation to a JSON value, and returns the workloads that took it. If any didn't,
// it says the complaint, with them and a cause.
func (d *Doctor) nudge(ctx context.Context, workloads []*diagnose.Workload, value string, say Say, complaint string) (reached []*diagnose.Workload) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, names.Nudged, value)
	errs := make([]error, len(workloads))
	// Another run would find nothing to fix, so after an interrupt this goes on while the API server answers.
	var silent atomic.Bool
	inParallel(len(workloads), func(i int) {
		if silent.Load() {
			errs[i] = errInterrupted
			return
		}
		ctx, done := finishing(ctx)
		defer done()
		w := workloads[i]
		_, errs[i] = d.dynamic.Resource(w.Resource).Namespace(w.Namespace).
			Patch(ctx, w.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: diagnose.FieldManager})
		if ctx.Err() != nil {
			silent.Store(true)
		}
	})
	var missed []*diagnose.Workload
	var cause error
	for i, w := range workloads {
		if errs[i] == nil {
			reached = append(reached, w)
		} else {
			missed, cause = append(missed, w), errs[i]
		}
	}
	if cause != nil {
		say(complaint, diagnose.Some(missed), cause)
	}
	return reached
}
