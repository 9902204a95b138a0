package cli

import "testing"

func TestOnlyASmallMachineWithAllCoresInUseGetsASpareProcessor(t *testing.T) {
	for _, c := range []struct {
		setting                 string
		processors, cores, want int
	}{
		{"", 1, 1, 2},
		{"", 2, 2, 3},
		{"", 4, 4, 5},
		{"", 8, 8, 8},
		{"", 2, 4, 2}, // a quota
		{"", 3, 2, 3}, // it has one
		{"2", 2, 2, 2},
	} {
		if got := withSpareProcessor(c.setting, c.processors, c.cores); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
