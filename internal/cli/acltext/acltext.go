// Package acltext reads and writes access control lists as zkCli has them typed:
// scheme:id:permissions, such as "world:anyone:r,ip:10.0.0.0/8:cdrwa".
package acltext

import (
	"errors"
	"fmt"
	"strings"

	"github.com/paddock-zk/paddock/zk"
)

// Format returns the text of each entry.
func Format(acl []zk.ACL) []string {
	texts := make([]string, len(acl))
	for i, e := range acl {
		texts[i] = e.Scheme + ":" + e.ID + ":" + e.Perms.String()
	}
	return texts
}

// Parse reads entries that are separated by commas or line breaks. A comma
// before an entry's permissions belongs to its id, as in a certificate subject.
func Parse(text string) ([]zk.ACL, error) {
	var acl []zk.ACL
	for line := range strings.Lines(text) {
		var unfinished string
		var err error
		for piece := range strings.SplitSeq(strings.TrimSpace(line), ",") {
			var e zk.ACL
			switch e, err = ParseEntry(strings.TrimSpace(unfinished + piece)); {
			case err == nil:
				acl, unfinished = append(acl, e), ""
			case strings.HasPrefix(strings.TrimSpace(unfinished+piece), "x509:"):
				unfinished += piece + ","
			default:
				return nil, err
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if len(acl) == 0 {
		return nil, errors.New("an ACL needs at least one entry, such as world:anyone:cdrwa")
	}
	return acl, nil
}

// ParseEntry reads one entry. Its id may contain colons. Errors do not quote
// it, since people put passwords where a digest belongs.
func ParseEntry(text string) (zk.ACL, error) {
	first, last := strings.Index(text, ":"), strings.LastIndex(text, ":")
	if first < 1 || first == last {
		return zk.ACL{}, errors.New("an ACL entry is scheme:id:permissions, such as world:anyone:cdrwa")
	}
	e := zk.ACL{Scheme: text[:first], ID: text[first+1 : last]}
	perms := [...]zk.Perm{zk.PermCreate, zk.PermDelete, zk.PermRead, zk.PermWrite, zk.PermAdmin}
	for _, letter := range text[last+1:] {
		i := strings.IndexRune("cdrwa", letter)
		if i < 0 {
			return zk.ACL{}, fmt.Errorf("the ACL entry for %q must end in permissions from the letters cdrwa", e.Scheme)
		}
		e.Perms |= perms[i]
	}
	return e, nil
}
