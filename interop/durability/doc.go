// Package durability kills and freezes real server processes under load.
package durability
