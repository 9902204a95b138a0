package verbs

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
	"strings"

	"github.com/magiconair/properties"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock-zk/paddock/internal/keystore"
	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zk/kerberos"
)

// credentials are the flags that say who the user is.
type credentials struct {
	digest, sasl, passwordFile string
	kerberos                   bool
	keytab, principal, service string
}

func (c *credentials) define(f *pflag.FlagSet) {
	f.StringVar(&c.digest, "digest", "", "authenticate as this `user` of the digest scheme")
	f.StringVar(&c.sasl, "sasl", "", "authenticate as this `user` with SASL DIGEST-MD5")
	f.StringVar(&c.passwordFile, "password-file", "", "the `file` with the user's password; else $PADDOCK_PASSWORD, or it is asked for")
	f.BoolVar(&c.kerberos, "kerberos", false, "authenticate with the tickets that kinit got")
	f.StringVar(&c.keytab, "keytab", "", "authenticate with Kerberos, as --principal, from this `file`")
	f.StringVar(&c.principal, "principal", "", "the Kerberos `name` to take from the keytab")
	f.StringVar(&c.service, "service-principal", "zookeeper/_HOST", "the servers' Kerberos `name`")
}

func (c *credentials) options(ask func(user string) (string, error)) (opts []zk.Option, err error) {
	if c.digest != "" {
		user, password, err := login(c.digest, c.passwordFile, ask)
		if err != nil {
			return nil, err
		}
		opts = append(opts, zk.WithDigest(user, password))
	}
	var mechanism zk.SASLMechanism
	switch {
	case (c.keytab == "") != (c.principal == ""):
		return nil, usagef("--keytab and --principal go together")
	case c.sasl != "" && (c.kerberos || c.keytab != ""):
		return nil, usagef("--sasl and Kerberos do not go together")
	case c.sasl != "":
		var user, password string
		user, password, err = login(c.sasl, c.passwordFile, ask)
		mechanism = zk.DigestMD5(user, password)
	case c.keytab != "":
		mechanism, err = kerberos.FromKeytab(c.principal, c.keytab, kerberos.WithService(c.service))
	case c.kerberos:
		mechanism, err = kerberos.FromTicketCache("", kerberos.WithService(c.service))
	default:
		return opts, nil
	}
	return append(opts, zk.WithSASL(mechanism)), err
}

// login finds the password of "user", unless that is "user:password" already.
func login(name, file string, ask func(user string) (string, error)) (user, password string, err error) {
	user, password, given := strings.Cut(name, ":")
	if !given {
		if password, err = secret(file, "PADDOCK_PASSWORD"); err == nil && password == "" {
			password, err = ask(user)
		}
	}
	return user, password, err
}

// secret returns the first line of a file or, without one, a variable.
func secret(file, variable string) (string, error) {
	if file == "" {
		return os.Getenv(variable), nil
	}
	text, err := readText(file)
	if err != nil {
		return "", err
	}
	line, _, _ := strings.Cut(text, "\n")
	if line = strings.TrimSuffix(line, "\r"); line == "" {
		return "", fmt.Errorf("%s has no password on its first line", file)
	}
	return line, nil
}

// readText reads a file that somebody may have saved with a byte-order mark.
func readText(file string) (string, error) {
	data, err := os.ReadFile(file)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return string(data), err
}

// encryption is the flags for TLS. Any of them turns it on.
type encryption struct {
	enabled                       bool
	ca, cert, key                 string
	storePasswordFile, serverName string
	javaFile                      string
}

func (e *encryption) define(f *pflag.FlagSet) {
	f.BoolVar(&e.enabled, "tls", false, "connect with TLS, which the other --tls flags imply")
	f.StringVar(&e.ca, "tls-ca", "", "the authorities to trust: a PEM, JKS or PKCS12 `file`")
	f.StringVar(&e.cert, "tls-cert", "", "the certificate to present, with its key: a PEM, JKS or PKCS12 `file`")
	f.StringVar(&e.key, "tls-key", "", "the certificate's key, if that has a PEM `file` of its own")
	f.StringVar(&e.storePasswordFile, "tls-password-file", "", "the `file` with the stores' password; else $PADDOCK_TLS_PASSWORD")
	f.StringVar(&e.serverName, "tls-server-name", "", "the `name` that the servers' certificates must have")
	f.StringVar(&e.javaFile, "client-configuration", "", "take TLS settings from zkCli's properties `file`")
}

// config returns nil if TLS is off.
func (e *encryption) config() (*tls.Config, error) {
	stores, secure, err := readJavaSettings(e.javaFile)
	if err != nil || !secure && !e.enabled && cmp.Or(e.ca, e.cert, e.key, e.serverName) == "" {
		return nil, err
	}
	if e.key != "" && e.cert == "" {
		return nil, usagef("--tls-key needs --tls-cert")
	}
	password, err := secret(e.storePasswordFile, "PADDOCK_TLS_PASSWORD")
	if err != nil {
		return nil, err
	}
	if e.ca != "" {
		stores.TrustStore = storeAt(e.ca, password)
	}
	if e.cert != "" && e.key == "" {
		stores.KeyStore = storeAt(e.cert, password)
	}
	source, err := keystore.Open(stores)
	if err != nil {
		return nil, err
	}
	cfg := source.ClientConfig()
	if cfg.ServerName = e.serverName; e.key != "" {
		pair, err := tls.LoadX509KeyPair(e.cert, e.key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		cfg.Certificates, cfg.GetClientCertificate = []tls.Certificate{pair}, nil
	}
	return cfg, nil
}

// storeAt takes a file for PEM unless it is named as one of Java's stores.
func storeAt(path, password string) keystore.Store {
	store := keystore.Store{Path: path, Type: "PEM", Password: keystore.Password(password)}
	switch strings.ToLower(path[strings.LastIndexByte(path, '.')+1:]) {
	case "jks":
		store.Type = "JKS"
	case "p12", "pfx", "pkcs12":
		store.Type = "PKCS12"
	}
	return store
}

func readJavaSettings(file string) (c keystore.Config, secure bool, err error) {
	if file == "" {
		return c, false, nil
	}
	text, err := readText(file)
	if err != nil {
		return c, false, err
	}
	p, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(text))
	if err != nil {
		return c, false, fmt.Errorf("%s: %w", file, err)
	}
	get := func(key string) string { return strings.TrimSpace(p.GetString("zookeeper."+key, "")) }
	store := func(key string) keystore.Store {
		return keystore.Store{
			Path: get(key + ".location"), Type: get(key + ".type"),
			Password: keystore.Password(get(key + ".password")), PasswordPath: get(key + ".passwordPath"),
		}
	}
	return keystore.Config{
		KeyStore: store("ssl.keyStore"), TrustStore: store("ssl.trustStore"),
		Protocol: get("ssl.protocol"), EnabledProtocols: get("ssl.enabledProtocols"), CipherSuites: get("ssl.ciphersuites"),
		SkipHostnameVerification: strings.EqualFold(get("ssl.hostnameVerification"), "false"),
	}, strings.EqualFold(get("client.secure"), "true"), nil
}
