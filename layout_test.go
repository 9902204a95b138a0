package paddock_test

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/paddock-zk/paddock/"

// layers lists the top folders from the bottom up. The packages in internal
// that stand on public ones are named, and the rest are at the bottom.
var layers = [][]string{
	{"internal"},
	{"zk"},
	{"server", "recipes", "compat"},
	{"internal/lab"},
	{"zktest"},
	{"recipes/internal/trial"},
	{"internal/cli", "internal/dump", "internal/shell", "internal/supervise", "internal/loadgen"},
	{"cmd", "examples", "interop"},
}

func layerOf(pkg string) (layer int) {
	longest := ""
	layer = -1
	for i, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(pkg+"/", folder+"/") && len(folder) > len(longest) {
				longest, layer = folder, i
			}
		}
	}
	return layer
}

// imports returns what each of the module's packages imports, outside its tests.
func imports(t *testing.T) map[string][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		if pkg, ok := strings.CutPrefix(strings.Fields(line)[0], module); ok {
			all[pkg] = strings.Fields(line)[1:]
		}
	}
	return all
}

func TestImportsRunDownward(t *testing.T) {
	for pkg, paths := range imports(t) {
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, path := range paths {
			own, ours := strings.CutPrefix(path, module)
			if ours && layerOf(own) > layerOf(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, own)
			}
			onlyPublic := strings.HasPrefix(pkg, "recipes/") || strings.HasPrefix(pkg, "examples/")
			if ours && onlyPublic && strings.HasPrefix(own, "internal/") {
				t.Errorf("%s imports %s, and may use only what any program can", pkg, own)
			}
		}
	}
}

func TestHeavyLibrariesHaveOneImporter(t *testing.T) {
	for pkg, paths := range imports(t) {
		for library, importer := range map[string]string{
			"github.com/cockroachdb/pebble": "internal/logstore",
			"github.com/jcmturner/gokrb5":   "internal/gssapi",
		} {
			if pkg != importer && strings.Contains(strings.Join(paths, " "), library) {
				t.Errorf("%s imports %s, which is for %s alone", pkg, library, importer)
			}
		}
	}
}
