//go:build unix

package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestConsentIsAFinishedYesToAPlanOnTheScreen(t *testing.T) {
	const ctrlD = "\x04"
	for _, row := range []struct {
		typed, redirected, output string
		agrees                    bool
		// plans is how often the prompt itself has to show the plan.
		plans int
	}{
		{typed: "y\n", agrees: true},
		{typed: " YES \n", agrees: true},
		{typed: "\n"},
		{typed: "yes please\n"},
		{typed: ctrlD},
		{typed: "y" + ctrlD + ctrlD},
		{typed: "y\n", redirected: "stdout", agrees: true, plans: 1},
		{typed: "y\n", redirected: "stderr", agrees: true},
		{typed: "y\n", redirected: "stdout", output: "json", agrees: true},
		{typed: "y\n", redirected: "stderr", output: "json", agrees: true, plans: 1},
	} {
		person, terminal, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		streams := genericiooptions.IOStreams{In: terminal, Out: terminal, ErrOut: terminal}
		switch row.redirected {
		case "stdout":
			streams.Out = io.Discard
		case "stderr":
			streams.ErrOut = io.Discard
		}
		shown := make(chan string)
		go func() {
			text, _ := io.ReadAll(person) // closing the terminal is an error on Linux
			shown <- string(text)
		}()
		if _, err := person.WriteString(row.typed); err != nil {
			t.Fatal(err)
		}
		c := &doctorCommand{session: &session{IOStreams: streams}, output: row.output}
		agreed := c.confirm(t.Context(), "Remove ghost\n", "there")
		terminal.Close()
		screen := <-shown
		person.Close()
		if agreed != row.agrees || strings.Count(screen, "Remove ghost") != row.plans || !strings.Contains(screen, "[y/N]") {
			t.Errorf("%+v: agreed is %v, and the screen shows %q", row, agreed, screen)
		}
	}
}
