// Package keystores tests that stores written by keytool and openssl can be read.
package keystores
