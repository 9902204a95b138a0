package acltext_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/cli/acltext"
	"github.com/paddock-zk/paddock/zk"
)

func TestParseReadsWhatFormatWrites(t *testing.T) {
	want := []zk.ACL{
		zk.WorldACL(zk.PermRead), zk.WorldACL(0), zk.CreatorACL(zk.PermAll), zk.DigestACL(zk.PermWrite|zk.PermAdmin, "bob", "x"),
		{Perms: zk.PermCreate, Scheme: "x509", ID: "CN=a, O=b,C=c"}, {Perms: zk.PermDelete, Scheme: "ip", ID: "::1"},
	}
	for _, between := range []string{",", ", ", "\n", "\r\n"} {
		text := strings.Join(acltext.Format(want), between)
		if got, err := acltext.Parse(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestMistakesAreRefusedWithoutQuotingSecrets(t *testing.T) {
	for _, text := range []string{"", "world", "world:anyone", ":a:r", "digest:bob:secret", "world:anyone:r,", "world:anyone:x,ip:1.2.3.4:r", "x509:CN=a,O=b"} {
		if _, err := acltext.Parse(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
