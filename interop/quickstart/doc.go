// Package quickstart runs the README's first command as a new user would.
package quickstart
