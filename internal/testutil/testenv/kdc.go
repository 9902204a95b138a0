package testenv

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Realm is the realm that StartKDC starts.
const Realm = "PADDOCK.TEST"

// KDC is MIT's Kerberos key distribution centre, on loopback.
type KDC struct {
	ConfigFile string // a krb5.conf that points at it

	realm string
	dir   string
	proc  *Process

	mu      sync.Mutex
	keytabs map[string]string
}

// One file serves as both krb5.conf and kdc.conf. Realms are appended to it.
const kerberosConfig = `[libdefaults]
  default_realm = ` + Realm + `
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1

[logging]
  default = STDERR

[realms]
`

const realmConfig = `  {realm} = {
    kdc = {addr}
    kdc_listen = {addr}
    kdc_tcp_listen = {addr}
    database_name = {dir}/principals
    key_stash_file = {dir}/stash
    max_renewable_life = 7d
  }
`

// StartKDC starts a KDC with an empty realm.
func StartKDC(t testing.TB) *KDC {
	t.Helper()
	return startRealm(t, Realm, WriteFile(t, "krb5.conf", kerberosConfig))
}

// StartTrusted starts another realm, whose users can get tickets for k's
// services. It shares k's ConfigFile.
func (k *KDC) StartTrusted(t testing.TB, realm string) *KDC {
	t.Helper()
	other := startRealm(t, realm, k.ConfigFile)
	for _, side := range []*KDC{k, other} {
		side.Admin(t, "addprinc", "-pw", "test-trust-key", "krbtgt/"+k.realm+"@"+realm)
	}
	return other
}

func startRealm(t testing.TB, realm, configFile string) *KDC {
	t.Helper()
	k := &KDC{ConfigFile: configFile, realm: realm, dir: t.TempDir(), keytabs: map[string]string{}}
	addr := FreeAddr(t)
	config, err := os.ReadFile(configFile)
	check(t, err)
	config = append(config, strings.NewReplacer("{realm}", realm, "{addr}", addr, "{dir}", k.dir).Replace(realmConfig)...)
	check(t, os.WriteFile(configFile, config, 0o600))

	k.program(t, "kdb5_util", "krb5-kdc").Run(t, "-r", realm, "create", "-s", "-P", "test-master-key")
	k.proc = k.program(t, "krb5kdc", "krb5-kdc").Start(t, "-r", realm, "-n")
	Eventually(t, "the KDC", func() bool {
		if k.proc.Exited() {
			t.Fatal("the KDC ended")
		}
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return k
}

func (k *KDC) program(t testing.TB, name, debianPackage string) Program {
	t.Helper()
	return Program{Args: []string{Tool(t, name, debianPackage)}, Env: k.Env()}
}

// Env returns the environment that makes MIT's programs and libraries use this KDC.
func (k *KDC) Env() []string {
	return []string{"KRB5_CONFIG=" + k.ConfigFile, "KRB5_KDC_PROFILE=" + k.ConfigFile, "KRB5RCACHEDIR=" + k.dir}
}

// Admin runs one kadmin command, such as "modprinc", "-maxlife", "5s", "alice".
func (k *KDC) Admin(t testing.TB, command ...string) string {
	t.Helper()
	return k.program(t, "kadmin.local", "krb5-admin-server").Run(t, append([]string{"-r", k.realm, "-p", "admin"}, command...)...)
}

// Keytab returns the path of the keytab of a principal, given without its
// realm. The first call creates the principal.
func (k *KDC) Keytab(t testing.TB, principal string) string {
	t.Helper()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.keytabs[principal] == "" {
		path := filepath.Join(k.dir, fmt.Sprintf("%d.keytab", len(k.keytabs)))
		k.Admin(t, "addprinc", "-randkey", principal)
		k.Admin(t, "ktadd", "-k", path, principal)
		k.keytabs[principal] = path
	}
	return k.keytabs[principal]
}

// TicketCache logs a principal in with kinit, which gets flags, and returns the path of a new cache.
func (k *KDC) TicketCache(t testing.TB, principal string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "krb5cc")
	kinit := k.program(t, "kinit", "krb5-user")
	kinit.Args = append(kinit.Args, flags...)
	kinit.Run(t, "-k", "-t", k.Keytab(t, principal), "-c", "FILE:"+path, principal+"@"+k.realm)
	return path
}

// LoginModule returns the inside of a JAAS section that logs a principal in
// from its keytab, without the final semicolon.
func (k *KDC) LoginModule(t testing.TB, principal string) string {
	t.Helper()
	return fmt.Sprintf("com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true useTicketCache=false keyTab=%q principal=%q",
		k.Keytab(t, principal), principal+"@"+k.realm)
}

// Freeze suspends the KDC, so that it accepts connections and never answers.
func (k *KDC) Freeze(t testing.TB) {
	t.Helper()
	check(t, freeze(k.proc.cmd.Process))
}

// Thaw undoes Freeze.
func (k *KDC) Thaw(t testing.TB) {
	t.Helper()
	check(t, thaw(k.proc.cmd.Process))
}

// Kill ends the KDC.
func (k *KDC) Kill() { k.proc.Kill() }
