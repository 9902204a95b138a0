package compat

import (
	"testing"

	"github.com/paddock-zk/paddock/zktest"
)

// BenchmarkGet shows what the layer costs, against a server in this process.
func BenchmarkGet(b *testing.B) {
	addr := zktest.StartServers(b).ConnectString()
	old, layered := connectTheirs(b, addr), connectOurs(b, addr)
	for _, library := range []struct {
		name string
		get  func() error
	}{
		{"go-zookeeper", func() error { _, _, err := old.Get("/"); return err }},
		{"compat", func() error { _, _, err := layered.Get("/"); return err }},
		{"native", func() error { _, _, err := layered.Native().Get(b.Context(), "/"); return err }},
	} {
		b.Run(library.name+"/one-caller", func(b *testing.B) {
			for b.Loop() {
				must(b, library.get())
			}
		})
		b.Run(library.name+"/many-callers", func(b *testing.B) {
			b.SetParallelism(32)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := library.get(); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}
