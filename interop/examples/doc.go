// Package examples runs the example programs as a new user would: from a module
// of their own.
package examples
