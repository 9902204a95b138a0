package quickstart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testenv"
)

func requireStory(t *testing.T, output string, more ...string) {
	t.Helper()
	for _, line := range append(more, "registered at", "saw NodeCreated", "making version 1", "version conflict", "saw NodeDeleted") {
		if !strings.Contains(output, line) {
			t.Errorf("no %q in:\n%s", line, output)
		}
	}
}

// The program is copied into a module of its own, which finds Paddock as the README says.
func TestQuickstartFromAnotherModule(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(checkout, "examples", "quickstart"))); err != nil {
		t.Fatal(err)
	}
	// Whatever it needs is in the module cache, which building this test has filled.
	sums, err := os.ReadFile(filepath.Join(checkout, "go.sum"))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	goTool := testenv.Program{Args: []string{"go"}, Dir: dir, Env: []string{"GOWORK=off"}}
	goTool.Run(t, "mod", "init", "example.com/mine")
	goTool.Run(t, "mod", "edit", "-require=github.com/paddock-zk/paddock@v0.0.0", "-replace=github.com/paddock-zk/paddock="+checkout)
	goTool.Run(t, "build", "-mod=mod", "-o", "quickstart.exe", ".")
	quickstart := testenv.Program{Args: []string{filepath.Join(dir, "quickstart.exe")}}

	t.Run("embedded", func(t *testing.T) {
		requireStory(t, quickstart.Run(t), "restarted", `"job 42", in the same session: true`)
	})
	testenv.EachKind(t, func(t *testing.T, kind testenv.Kind) {
		requireStory(t, quickstart.Run(t, testenv.Start(t, kind).Addr+"/a/chroot"))
	})
}
