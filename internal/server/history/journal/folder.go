package journal

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/paddock-zk/paddock/internal/raft/logstore"
)

// A Folder holds a journal's files. Any goroutine may use it.
type Folder interface {
	// List returns the size of each file, by name.
	List() (map[string]int64, error)
	// Open opens a file for reading. It can still be read once it has been removed.
	Open(name string) (File, error)
	// Edit opens a file for writing too, and makes it if need be.
	Edit(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	// Sync makes the names durable.
	Sync() error
	// Free returns the free bytes on the disk, or math.MaxInt64 if that is not known.
	Free() int64
}

// A File is an open file of a Folder.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// Dir is a Folder of the operating system's, by its path. It is made with its first file, for its owner alone.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// List is Folder.List.
func (d Dir) List() (map[string]int64, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		sizes[entry.Name()] = info.Size()
	}
	return sizes, nil
}

// Open is Folder.Open.
func (d Dir) Open(name string) (File, error) { return os.Open(d.path(name)) }

// Edit is Folder.Edit.
func (d Dir) Edit(name string) (File, error) {
	if err := os.Mkdir(string(d), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	f, err := os.OpenFile(d.path(name), os.O_RDWR|os.O_CREATE, 0o600)
	return growingFile{f}, err
}

// writebackBytes is how much of a growingFile waits in memory.
const writebackBytes = 1 << 20

// A growingFile has the system write it back as it grows. Otherwise the Sync at a snapshot would
// give the disk many megabytes at once, and the log's next fsync would wait behind them.
type growingFile struct{ *os.File }

func (f growingFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p, offset)
	if whole := (offset + int64(n)) / writebackBytes * writebackBytes; whole > offset {
		startWriteback(f.File, whole)
	}
	return n, err
}

// Rename is Folder.Rename.
func (d Dir) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }

// Remove is Folder.Remove.
func (d Dir) Remove(name string) error { return os.Remove(d.path(name)) }

// Sync is Folder.Sync. It covers the folder's own name.
func (d Dir) Sync() error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	for _, path := range []string{string(d), filepath.Dir(string(d))} {
		f, err := os.Open(path)
		if err == nil {
			err = errors.Join(f.Sync(), f.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Free is Folder.Free.
func (d Dir) Free() int64 {
	if free := logstore.FreeBytes(string(d)); free != math.MaxInt64 {
		return free
	}
	return logstore.FreeBytes(filepath.Dir(string(d)))
}

// Memory is a Folder in memory. The zero value is empty.
type Memory struct {
	mu    sync.Mutex
	files map[string]*memoryFile
}

type memoryFile struct {
	mu   sync.Mutex
	data []byte
}

// List is Folder.List.
func (m *Memory) List() (map[string]int64, error) {
	m.mu.Lock()
	files := maps.Clone(m.files)
	m.mu.Unlock()
	sizes := map[string]int64{}
	for name, f := range files {
		f.mu.Lock()
		sizes[name] = int64(len(f.data))
		f.mu.Unlock()
	}
	return sizes, nil
}

// Open is Folder.Open.
func (m *Memory) Open(name string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.files[name]; f != nil {
		return f, nil
	}
	return nil, fs.ErrNotExist
}

// Edit is Folder.Edit.
func (m *Memory) Edit(name string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.files == nil {
		m.files = map[string]*memoryFile{}
	}
	if m.files[name] == nil {
		m.files[name] = new(memoryFile)
	}
	return m.files[name], nil
}

// Rename is Folder.Rename.
func (m *Memory) Rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.files[from]
	if f == nil {
		return fs.ErrNotExist
	}
	delete(m.files, from)
	m.files[to] = f
	return nil
}

// Remove is Folder.Remove.
func (m *Memory) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.files, name)
	return nil
}

// Sync is Folder.Sync.
func (*Memory) Sync() error { return nil }

// Free is Folder.Free.
func (*Memory) Free() int64 { return math.MaxInt64 }

func (f *memoryFile) ReadAt(b []byte, offset int64) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n = copy(b, f.data[min(offset, int64(len(f.data))):]); n < len(b) {
		err = io.EOF
	}
	return n, err
}

func (f *memoryFile) WriteAt(b []byte, offset int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.data = append(f.data, make([]byte, max(0, int(offset)+len(b)-len(f.data)))...)
	return copy(f.data[offset:], b), nil
}

func (f *memoryFile) Truncate(size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.data = f.data[:min(size, int64(len(f.data)))]
	return nil
}

func (*memoryFile) Sync() error { return nil }

func (*memoryFile) Close() error { return nil }
