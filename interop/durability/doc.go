// Package durability runs real server processes: killed, frozen and left behind
// under load, and joined by mutual TLS.
package durability
