//go:build !unix

package server

// otherOwner finds none, since new files here take their access from their folder.
func otherOwner(string) (uid int, other bool) { return 0, false }
