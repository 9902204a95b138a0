// Package kerberos tests the Go client's Kerberos login against MIT's KDC and both servers.
package kerberos
