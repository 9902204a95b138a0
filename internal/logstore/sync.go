package logstore

// SyncFolder makes the names in a folder of the operating system durable, where
// it has a way to.
func SyncFolder(dir string) error { return (&Store{fs: osDisk{}.mount()}).syncDir(dir) }
