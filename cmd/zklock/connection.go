package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/zklock/zklock"
)

// A connection holds the settings, common to all subcommands, that say how to reach ZooKeeper.
type connection struct {
	flags *pflag.FlagSet

	servers                        string
	connectTimeout, sessionTimeout time.Duration
	user, passwordFile             string
	useTLS                         bool
	caFile, certFile, keyFile      string
}

func newConnection() *connection {
	f := pflag.NewFlagSet("connection", pflag.ContinueOnError)
	c := &connection{flags: f}
	f.StringVar(&c.servers, "servers", "", "ZooKeeper servers, as `host:port,...[/chroot]`")
	f.DurationVar(&c.connectTimeout, "connect-timeout", 10*time.Second, "how long to try to reach a server")
	f.DurationVar(&c.sessionTimeout, "session-timeout", 30*time.Second, "session timeout to ask the servers for")
	f.StringVar(&c.user, "user", "", "user `name` for digest authentication")
	f.StringVar(&c.passwordFile, "password-file", "", "`file` that holds the user's password")
	f.BoolVar(&c.useTLS, "tls", false, "use TLS (implied by the other --tls flags)")
	f.StringVar(&c.caFile, "tls-ca", "", "PEM `file` of the authorities to trust, in place of the system's")
	f.StringVar(&c.certFile, "tls-cert", "", "PEM `file` of the client's certificate")
	f.StringVar(&c.keyFile, "tls-key", "", "PEM `file` of the client's key, if it is not in --tls-cert")
	return c
}

// with connects, calls fn and disconnects. Its error has an exit status.
func (c *connection) with(ctx context.Context, fn func(*zklock.Client) error) error {
	client, err := c.open(ctx)
	if err != nil {
		return withStatus(err)
	}
	defer disconnect(client)
	return withStatus(fn(client))
}

// disconnect closes client. A failure changes no outcome: the servers end the session by themselves.
func disconnect(client *zklock.Client) { _ = client.Close() }

func (c *connection) open(ctx context.Context) (*zklock.Client, error) {
	opts, err := c.options()
	if err != nil {
		return nil, &exitError{exitUsage, err}
	}
	ctx, cancel := context.WithTimeout(ctx, c.connectTimeout)
	defer cancel()
	client, err := zklock.Connect(ctx, c.servers, opts...)
	if err != nil && ctx.Err() == nil && !errors.Is(err, zklock.ErrUnavailable) && !errors.Is(err, zklock.ErrPermission) {
		return nil, &exitError{exitUsage, err} // Connect refused the settings
	}
	return client, err
}

func (c *connection) options() ([]zklock.Option, error) {
	if err := c.readEnvironment(); err != nil {
		return nil, err
	}
	if strings.TrimSpace(c.servers) == "" {
		return nil, errors.New("no servers: give --servers or set ZKLOCK_SERVERS")
	}
	if c.connectTimeout <= 0 || c.sessionTimeout <= 0 {
		return nil, errors.New("--connect-timeout and --session-timeout must be positive")
	}
	opts := []zklock.Option{zklock.WithSessionTimeout(c.sessionTimeout)}

	password, err := c.password()
	if err != nil {
		return nil, err
	}
	if password != "" {
		opts = append(opts, zklock.WithDigestAuth(c.user, password))
	}
	if c.useTLS || c.caFile != "" || c.certFile != "" || c.keyFile != "" {
		config, err := c.tlsConfig()
		if err != nil {
			return nil, err
		}
		opts = append(opts, zklock.WithTLS(config))
	}
	return opts, nil
}

// readEnvironment sets each flag that was not given from its ZKLOCK_ variable.
func (c *connection) readEnvironment() error {
	var errs []error
	c.flags.VisitAll(func(f *pflag.Flag) {
		name := "ZKLOCK_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed {
			if err := f.Value.Set(value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return errors.Join(errs...)
}

// password returns the user's password, or "" if there is no user.
func (c *connection) password() (string, error) {
	password := os.Getenv("ZKLOCK_PASSWORD")
	if c.passwordFile != "" {
		data, err := os.ReadFile(c.passwordFile)
		if err != nil {
			return "", fmt.Errorf("--password-file: %w", err)
		}
		// A server takes any password, as another identity, so a misread one would go unnoticed.
		if password = strings.Trim(string(data), "\ufeff\r\n"); password == "" {
			return "", fmt.Errorf("--password-file: %s is empty", c.passwordFile)
		}
		if !utf8.ValidString(password) || strings.ContainsAny(password, "\x00\r\n") {
			return "", fmt.Errorf("--password-file: %s must be one line of UTF-8", c.passwordFile)
		}
	}
	switch {
	case strings.Contains(c.user, ":"):
		return "", errors.New("--user takes a name alone: put the password in --password-file or ZKLOCK_PASSWORD")
	case c.user != "" && password == "":
		return "", errors.New("--user needs a password: give --password-file or set ZKLOCK_PASSWORD")
	case c.user == "" && password != "":
		return "", errors.New("a password needs a user: give --user or set ZKLOCK_USER")
	}
	return password, nil
}

func (c *connection) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.caFile != "" {
		pem, err := os.ReadFile(c.caFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: no PEM certificate in %s", c.caFile)
		}
	}
	if c.certFile == "" && c.keyFile != "" {
		return nil, errors.New("--tls-key needs --tls-cert")
	}
	if c.certFile != "" {
		cert, err := tls.LoadX509KeyPair(c.certFile, cmp.Or(c.keyFile, c.certFile))
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}
