package zklocktest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

// ServicePrincipal is what a Kerberos client takes the servers for, given
// [Ensemble.Servers]. One that uses the TLS ports, on "localhost", must be told.
const ServicePrincipal = "zookeeper/127.0.0.1@" + Realm

const (
	jaasFile     = "jaas.conf"
	serverKeytab = "server.keytab"
	krb5ConfFile = "krb5.conf"
)

type saslSettings struct {
	passwords map[string]string // by user
	kdc       *KDC
	optional  bool
}

func (s saslSettings) enabled() bool { return s.passwords != nil || s.kdc != nil }

// WithSASLDigest makes the servers demand SASL, and admit this user through
// DIGEST-MD5. Give it once for each user. Credentials of ZooKeeper's own digest
// scheme are let in as well, since the ensemble's superuser has those.
func WithSASLDigest(user, password string) Option {
	return func(s *settings) {
		if s.sasl.passwords == nil {
			s.sasl.passwords = map[string]string{}
		}
		s.sasl.passwords[user] = password
	}
}

// WithKerberos is [WithSASLDigest] for the principals of kdc. The servers are
// [ServicePrincipal].
func WithKerberos(kdc *KDC) Option { return func(s *settings) { s.sasl.kdc = kdc } }

// WithOptionalSASL makes servers that offer SASL admit clients without it too.
func WithOptionalSASL() Option { return func(s *settings) { s.sasl.optional = true } }

// jaasString quotes text for a JAAS file.
func jaasString(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(text) + `"`
}

// prepareSASL writes all that the servers need into the ensemble's folder, which
// is what a container can see.
func (e *Ensemble) prepareSASL() error {
	sasl, files, login := e.settings.sasl, map[string][]byte{}, ""
	switch {
	case !sasl.enabled():
		return nil
	case sasl.kdc == nil:
		login = "org.apache.zookeeper.server.auth.DigestLoginModule required"
		for user, password := range sasl.passwords {
			login += fmt.Sprintf(" %s=%s", jaasString("user_"+user), jaasString(password))
		}
	case sasl.passwords != nil:
		return errors.New("a server offers DIGEST-MD5 or Kerberos, not both")
	default:
		keytab := filepath.Join(e.dir, serverKeytab)
		conf, err := os.ReadFile(sasl.kdc.Krb5Conf())
		if err := errors.Join(err, sasl.kdc.export(keytab, ServicePrincipal)); err != nil {
			return err
		}
		files[krb5ConfFile] = conf
		login = fmt.Sprintf(`com.sun.security.auth.module.Krb5LoginModule required isInitiator=false storeKey=true useKeyTab=true keyTab=%s principal=%s`,
			jaasString(keytab), jaasString(ServicePrincipal))
	}
	files[jaasFile] = fmt.Appendf(nil, "Server { %s; };\n", login)
	return writeFiles(e.dir, files)
}

func (s saslSettings) jvmFlags(dir string) []string {
	if !s.enabled() {
		return nil
	}
	return []string{
		"-Djava.security.auth.login.config=" + filepath.Join(dir, jaasFile),
		"-Djava.security.krb5.conf=" + filepath.Join(dir, krb5ConfFile),
	}
}

// configure adds to a zoo.cfg.
func (s saslSettings) configure(config map[string]string) {
	if s.enabled() {
		maps.Copy(config, map[string]string{
			"authProvider.sasl":    "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
			"enforce.auth.enabled": fmt.Sprint(!s.optional), "enforce.auth.schemes": "sasl,digest",
			"fips-mode": "false", // from 3.9.4 the default rules out DIGEST-MD5
		})
	}
}
