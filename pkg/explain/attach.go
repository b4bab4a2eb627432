package explain

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podrig/podrig/pkg/attach"
	"github.com/podrig/podrig/pkg/source"
	"github.com/podrig/podrig/pkg/workload"
)

type attaching struct {
	in         *Input
	sources    map[string]map[source.Ref]source.Source
	annotated  map[string][]source.Ref
	namespaces map[string]attach.Namespace
}

// Attach is the Job that mounts ConfigMaps and Secrets, and says which of them roll a workload.
func Attach(in *Input) (Step, []error) {
	a := &attaching{
		in: in, sources: map[string]map[source.Ref]source.Source{},
		annotated: map[string][]source.Ref{}, namespaces: map[string]attach.Namespace{},
	}
	var problems []error
	for _, o := range in.Objects {
		if o.GetAPIVersion() != "v1" {
			continue
		}
		var (
			s   source.Source
			err error
		)
		switch o.GetKind() {
		case "Namespace":
			a.namespaces[o.GetName()] = attach.NamespaceOf(o)
			continue
		case string(source.ConfigMap):
			var cm corev1.ConfigMap
			err = o.Into(&cm)
			s = source.FromConfigMap(&cm)
		case string(source.Secret):
			var secret corev1.Secret
			err = o.Into(&secret)
			s = source.FromSecret(&secret)
		default:
			continue
		}
		if prefix := o.GetGenerateName(); s.Name == "" && prefix != "" {
			s.Name = prefix + "xxxxx"
		}
		if bad := cmp.Or(checkName(s), s.Rules.Check(in.Settings.MountRoots)); err == nil && bad != nil {
			err = o.Wrap(bad)
		}
		if err != nil {
			problems = append(problems, err)
			continue
		}
		if s.Namespace = in.NamespaceOf(o.Unstructured); a.sources[s.Namespace] == nil {
			a.sources[s.Namespace] = map[source.Ref]source.Source{}
		}
		if a.sources[s.Namespace][s.Ref] = s; s.Rules.Annotated() && !slices.Contains(a.annotated[s.Namespace], s.Ref) {
			a.annotated[s.Namespace] = append(a.annotated[s.Namespace], s.Ref)
		}
	}
	return a.step, problems
}

// checkName keeps explain from mounting a source that the API server would refuse.
func checkName(s source.Source) error {
	if s.Rules.Annotated() && len(validation.IsDNS1123Subdomain(s.Name)) > 0 {
		return errors.New(`metadata.name is missing or not valid; use lower-case letters, digits, "-" and "."`)
	}
	return nil
}

func (a *attaching) step(s *Subject) error {
	kind, ours := workload.KindOf(s.GroupVersionKind().GroupKind())
	if !ours || a.in.Settings.Excludes(s.Namespace) {
		for _, ref := range a.annotated[s.Namespace] {
			if a.sources[s.Namespace][ref].Rules.Matches(s.GetLabels()) {
				s.Reasons = append(s.Reasons, fmt.Sprintf("%s is not attached: podrig leaves a %s in namespace %s alone", ref, s.GetKind(), s.Namespace))
			}
		}
		return nil
	}
	raw, err := s.Result.MarshalJSON()
	if err != nil {
		return err
	}
	w, err := workload.Decode(kind, raw)
	if err != nil {
		return err
	}
	w.Namespace = s.Namespace
	plan, err := a.plan(attach.Read(w, a.namespaces[s.Namespace], a.in.Settings))
	if err != nil {
		return err
	}
	s.Reasons = append(s.Reasons, a.reasons(plan)...)
	if plan.Locked || plan.Owned().Intact && plan.Mounts.String() == plan.Mounted().String() {
		return nil
	}
	// The digests and the revision are left out: they are the cluster's to fill in.
	patch := plan.Owned().Rewrite(kind.TemplatePath(), plan.Mounts, plan.Revision)
	if raw, err = patch.ApplyTo(raw); err != nil {
		return err
	}
	return s.Result.UnmarshalJSON(raw)
}

func (a *attaching) plan(subject *attach.Subject) (*attach.Plan, error) {
	namespace := subject.Workload.Namespace
	sources, key := map[source.Ref]source.Source{}, source.Key(nil)
	if a.in.Sources != nil {
		var err error
		if sources, key, err = a.in.Sources(subject); err != nil {
			return nil, err
		}
	}
	wanted := a.annotated[namespace]
	if subject.Policy().HasPatterns() {
		wanted = source.Sorted(a.sources[namespace])
	}
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(ref source.Ref) bool { return !subject.Wants(a.sources[namespace][ref]) })
	for _, ref := range subject.Needs(slices.AppendSeq(wanted, maps.Keys(sources))) {
		if s, given := a.sources[namespace][ref]; given {
			sources[ref] = s
		}
	}
	if key == nil {
		key = source.Key(rand.Text()) // any key tells which Secrets would roll it
	}
	return subject.Plan(sources, key), nil
}

func (a *attaching) reasons(plan *attach.Plan) (reasons []string) {
	say := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }
	w := plan.Workload
	if plan.Policy().Ignore {
		say("it is annotated podrig.dev/ignore, so its mounts stay as they are and nothing rolls it")
	}
	for _, ref := range plan.Mounts.Order {
		path, containers := plan.Mounts.Where(ref)
		edit := "an edit rolls nothing"
		if _, rolls := plan.Fresh[ref]; rolls {
			edit = "an edit rolls it"
		}
		say("%s is mounted at %s in %s; %s", ref, path, strings.Join(containers, ", "), edit)
	}
	for _, ref := range source.Sorted(plan.Fresh) {
		if keys := plan.Fresh[ref].Keys; len(keys) > 0 {
			say("an edit of %s in %s rolls it", strings.Join(keys, ", "), ref)
		} else if !slices.Contains(plan.Mounts.Order, ref) {
			say("an edit of %s rolls it", ref)
		}
	}
	if len(plan.State.Seen)+len(plan.Mounted().Order) > 0 && len(plan.Changes) > 0 {
		say("it is owed a rollout: %s", plan.Summary())
	}
	for _, note := range plan.Notes {
		switch {
		case note.Reason == attach.CannotRead:
			say("an edit of %s rolls it; its content was not given", note.Sources[0])
		case note.Warning:
			say("%s", note.Message)
		default:
			say("its volume %s holds just what podrig would mount, so podrig takes it over with no rollout", plan.Mounted().Volumes[0].Name)
		}
	}
	others := 0
	for _, ref := range a.annotated[w.Namespace] {
		if rules := a.sources[w.Namespace][ref].Rules; !rules.Matches(w.Labels) {
			if others++; others <= 5 {
				say("%s is not attached: it targets %s, and the workload's own labels don't match", ref, rules.Target())
			}
		}
	}
	// A source that names a namespace often meets a rendered chart that names none.
	for _, namespace := range slices.Sorted(maps.Keys(a.annotated)) {
		for _, ref := range a.annotated[namespace] {
			if namespace == w.Namespace || slices.Contains(plan.Mounts.Order, ref) || !a.sources[namespace][ref].Rules.Matches(w.Labels) {
				continue
			}
			if others++; others <= 5 {
				say("%s is not attached: it is in namespace %s, and the workload is in %s", ref, namespace, w.Namespace)
			}
		}
	}
	for _, foreign := range plan.Policy().Foreign {
		say("it %s", foreign)
	}
	return reasons
}
