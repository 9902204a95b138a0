package verbs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/magiconair/properties"
	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/spf13/pflag"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/paddock-zk/paddock/internal/keystore"
)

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
	cfg, err := clientConfig(stores)
	if err != nil {
		return nil, err
	}
	if cfg.ServerName = e.serverName; e.key != "" {
		pair, err := tls.LoadX509KeyPair(e.cert, e.key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		cfg.Certificates, cfg.GetClientCertificate = []tls.Certificate{pair}, nil
	}
	return cfg, nil
}

// clientConfig covers a client without a key store too, as package keystore does not.
func clientConfig(stores keystore.Config) (cfg *tls.Config, err error) {
	if stores.KeyStore.Path != "" {
		source, err := keystore.Open(stores)
		if err != nil {
			return nil, err
		}
		return source.ClientConfig(), nil
	}
	if cfg = new(tls.Config); stores.TrustStore.Path != "" {
		if cfg.RootCAs, err = authorities(stores.TrustStore); err != nil {
			return nil, fmt.Errorf("trust store %s: %w", stores.TrustStore.Path, err)
		}
	}
	return cfg, nil
}

func authorities(store keystore.Store) (*x509.CertPool, error) {
	data, err := os.ReadFile(store.Path)
	password := string(store.Password)
	if err == nil && store.PasswordPath != "" {
		password, err = secret(store.PasswordPath, "")
	}
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	var certs []*x509.Certificate
	switch strings.ToUpper(cmp.Or(store.Type, storeAt(store.Path, "").Type)) {
	case "PKCS12", "JKS":
		// keytool writes PKCS12 whatever the file is called.
		if !bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")) {
			certs, err = pkcs12.DecodeTrustStore(data, password)
			break
		}
		ks := jks.New()
		err = ks.Load(bytes.NewReader(data), []byte(password))
		for _, alias := range ks.Aliases() {
			entry, _ := ks.GetTrustedCertificateEntry(alias) // a key's entry gives none
			found, _ := x509.ParseCertificates(entry.Certificate.Content)
			certs = append(certs, found...)
		}
	default:
		pool.AppendCertsFromPEM(bytes.TrimPrefix(data, []byte("\uFEFF")))
	}
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	if err == nil && pool.Equal(x509.NewCertPool()) {
		err = errors.New("it has no certificates")
	}
	return pool, err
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
