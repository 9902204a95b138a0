//go:build !linux

package cli

func tuneThreads() {}
