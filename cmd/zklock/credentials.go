package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklockkrb5"
)

const passwordVariable = "ZKLOCK_PASSWORD"

// The values of --sasl.
const (
	saslDigest   = "digest-md5"
	saslKerberos = "kerberos"
)

// credentials holds the settings that say who zklock is to the servers.
type credentials struct {
	sasl               string
	user, passwordFile string
	kerberos           zklockkrb5.Config
}

func (c *credentials) addFlags(f *pflag.FlagSet) {
	f.Func("sasl", "authenticate with this SASL `mechanism`: digest-md5 or kerberos", c.setMechanism)
	f.StringVar(&c.user, "user", "", "user `name` for the digest scheme, or for --sasl digest-md5")
	f.StringVar(&c.passwordFile, "password-file", "", "`file` that holds the user's password")
	f.StringVar(&c.kerberos.Keytab, "keytab", "", "Kerberos keytab `file` (default: KRB5_CLIENT_KTNAME, or the ticket cache)")
	f.StringVar(&c.kerberos.Principal, "principal", "", "Kerberos `name` to go by (default: the keytab's first)")
	f.StringVar(&c.kerberos.Service, "service-principal", "", "the servers' Kerberos `name` (default: zookeeper/_HOST)")
}

func (c *credentials) setMechanism(name string) error {
	switch strings.ToLower(name) {
	case saslDigest, "digest":
		c.sasl = saslDigest
	case saslKerberos, "gssapi":
		c.sasl = saslKerberos
	case "", "none":
		c.sasl = ""
	default:
		return errors.New("expected digest-md5 or kerberos")
	}
	return nil
}

func (c *credentials) options() (opts []zklock.Option, err error) {
	password, err := c.password()
	if err != nil {
		return nil, err
	}
	useKerberos := c.sasl == saslKerberos || c.kerberos != zklockkrb5.Config{}
	switch {
	case c.sasl == saslDigest && useKerberos:
		return nil, errors.New("--keytab, --principal and --service-principal are for Kerberos, not for --sasl digest-md5")
	case useKerberos && (c.user != "" || password != ""):
		return nil, errors.New("a user and a password do not go with Kerberos: give --keytab and --principal, or run kinit")
	case useKerberos:
		mechanism, err := zklockkrb5.New(c.kerberos)
		if err != nil {
			return nil, err
		}
		return []zklock.Option{zklock.WithSASL(mechanism)}, nil
	case strings.Contains(c.user, ":"):
		return nil, errors.New("--user takes a name alone: put the password in --password-file or ZKLOCK_PASSWORD")
	case strings.TrimFunc(c.user, isBlank) != c.user:
		return nil, errors.New("--user begins or ends with a space")
	case c.user != "" && password == "" && len(parents()) > 0:
		return nil, errors.New(`--user needs a password, and "zklock run" does not pass ZKLOCK_PASSWORD on: use ZKLOCK_PASSWORD_FILE`)
	case c.user != "" && password == "":
		return nil, errors.New("--user needs a password: give --password-file or set ZKLOCK_PASSWORD")
	case c.user == "" && password != "":
		return nil, errors.New("a password needs a user: give --user or set ZKLOCK_USER")
	case c.sasl == saslDigest && c.user == "":
		return nil, errors.New("--sasl digest-md5 needs --user and a password")
	case c.sasl == saslDigest:
		return []zklock.Option{zklock.WithSASLDigest(c.user, password)}, nil
	case c.user != "":
		return []zklock.Option{zklock.WithDigestAuth(c.user, password)}, nil
	}
	return nil, nil
}

// password returns the password from its file or its variable, or "" if there is neither.
func (c *credentials) password() (password string, err error) {
	source, text := passwordVariable, os.Getenv(passwordVariable)
	switch {
	case c.passwordFile != "":
		source = "--password-file"
		text, err = readText(c.passwordFile)
	case text == "":
		return "", nil
	default:
		if _, quoted := unquote(strings.TrimSpace(text)); quoted {
			err = errors.New("it is in quotes: remove them, or if they are part of the password use --password-file")
		}
	}
	if err == nil {
		password, err = parsePassword(text)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", source, err)
	}
	return password, nil
}

// parsePassword guesses nothing: with the digest scheme a server takes any password,
// as another identity, so a misread one would go unnoticed.
func parsePassword(text string) (string, error) {
	lines := strings.FieldsFunc(strings.TrimPrefix(text, "\ufeff"), func(r rune) bool { return r == '\r' || r == '\n' })
	password := strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.TrimFunc(line, isBlank) == "" }), "\n")
	switch {
	case password == "":
		return "", errors.New("it is empty")
	case !utf8.ValidString(password), strings.ContainsAny(password, "\x00\ufffd"):
		return "", errors.New("it is not UTF-8 text")
	case strings.Contains(password, "\n"):
		return "", errors.New("it has several lines, and must be the password alone")
	case strings.TrimFunc(password, isBlank) != password:
		return "", errors.New("the password begins or ends with a space or an invisible character: remove it")
	case strings.ContainsFunc(password, unicode.IsControl):
		return "", errors.New("the password holds a control character")
	}
	return password, nil
}
