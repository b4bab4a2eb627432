package cli

import (
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/podrig/podrig/pkg/doctor"
	"github.com/podrig/podrig/pkg/doctor/diagnose"
)

func TestTheDoctorsJSONKeepsControlsFromTheTerminal(t *testing.T) {
	var out strings.Builder
	c := &doctorCommand{session: &session{IOStreams: genericiooptions.IOStreams{Out: &out}}, output: "json"}
	report := &diagnose.Report{Findings: []*diagnose.Finding{{InstalledBy: "a\u009b2J\u202eb"}}}
	if err := c.finish(&doctor.Examination{Report: report}, diagnose.ExitClear); err != nil || !strings.Contains(out.String(), `a\u009b2J\u202eb`) {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
