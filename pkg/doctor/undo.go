package doctor

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/podrig/podrig/pkg/doctor/backup"
	"github.com/podrig/podrig/pkg/doctor/diagnose"
)

// Undo restores what a repair changed. It reports whether everything is as the backup has it.
func (d *Doctor) Undo(ctx context.Context, file *backup.File, dryRun bool, say Say) (complete bool, err error) {
	cluster, err := d.cluster(ctx)
	if err != nil {
		return false, err
	}
	if cluster.ID != file.Cluster.ID {
		return false, fmt.Errorf("the backup is of another cluster (%s, not %s); choose that one with --context", file.Cluster.Server, cluster.Server)
	}
	complete = true
	for _, change := range file.Changes {
		if ctx.Err() != nil {
			return false, fmt.Errorf("%w; run it again for the rest", errInterrupted)
		}
		path := diagnose.Path(change.Before.GetKind(), change.Before.GetName())
		var undo backup.Undo
		raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
		err := retry.OnError(retry.DefaultRetry, raced, func() (err error) {
			undo, err = d.restore(ctx, file, change, dryRun)
			return err
		})
		switch {
		case err != nil:
			say("Could not restore %s: %v", path, err)
		case len(undo.Restored) > 0 && dryRun:
			say("Would restore %s: %s", path, strings.Join(undo.Restored, ", "))
		case len(undo.Restored) > 0:
			say("Restored %s: %s", path, strings.Join(undo.Restored, ", "))
		case len(undo.Newer) == 0:
			say("%s is already as it was.", path)
		}
		if len(undo.Newer) > 0 {
			say("Left alone %s: %s changed after the backup. The file still has the old version.", path, strings.Join(undo.Newer, ", "))
		}
		complete = complete && err == nil && len(undo.Newer) == 0
	}
	return complete, nil
}

func (d *Doctor) restore(ctx context.Context, file *backup.File, change backup.Change, dryRun bool) (backup.Undo, error) {
	ctx, done := finishing(ctx)
	defer done()
	client := d.configurations(change.Before.GetKind())
	live, err := client.Get(ctx, change.Before.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		live = nil
	} else if err != nil {
		return backup.Undo{}, err
	}
	undo := file.Undo(change, live)
	var dry []string
	if dryRun {
		dry = []string{metav1.DryRunAll}
	}
	switch {
	case undo.Object == nil:
		return undo, nil
	case live == nil:
		live, err = client.Create(ctx, undo.Object, metav1.CreateOptions{DryRun: dry, FieldManager: diagnose.FieldManager})
	default:
		live, err = client.Update(ctx, undo.Object, metav1.UpdateOptions{DryRun: dry, FieldManager: diagnose.FieldManager})
	}
	if err == nil && undo.Exact && !dryRun {
		// Hand the fields back, or the installer's next server-side apply conflicts with the doctor.
		// If this fails, the webhook is restored all the same.
		live.SetManagedFields(change.Before.GetManagedFields())
		_, _ = client.Update(ctx, live, metav1.UpdateOptions{FieldManager: diagnose.FieldManager})
	}
	return undo, err
}
