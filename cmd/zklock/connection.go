package main

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/zklock/zklock"
)

// A connection holds the settings, common to all subcommands, that say how to reach ZooKeeper.
type connection struct {
	flags *pflag.FlagSet

	servers                        string
	connectTimeout, sessionTimeout time.Duration
	credentials                    credentials
	tls                            tlsFiles
	observer                       zklock.Observer
}

func newConnection() *connection {
	f := pflag.NewFlagSet("connection", pflag.ContinueOnError)
	c := &connection{flags: f, connectTimeout: 10 * time.Second, sessionTimeout: 30 * time.Second}
	f.StringVar(&c.servers, "servers", "", "ZooKeeper servers, as `host:port,...[/chroot]`")
	f.Var(timeValue{to: &c.connectTimeout, positive: true}, "connect-timeout", "how long to try to reach a server")
	f.Var(timeValue{to: &c.sessionTimeout, positive: true}, "session-timeout", "session timeout to ask the servers for")
	c.credentials.addFlags(f)
	c.tls.addFlags(f)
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
	if errors.Is(err, zklock.ErrPermission) { // no Kerberos ticket
		return nil, err
	}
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
	if err := readEnvironment(c.flags); err != nil {
		return nil, err
	}
	if strings.TrimSpace(c.servers) == "" {
		return nil, errors.New("no servers: give --servers or set ZKLOCK_SERVERS")
	}
	identity, identityErr := c.credentials.options()
	transport, transportErr := c.tls.options(c.servers)
	opts := []zklock.Option{zklock.WithSessionTimeout(c.sessionTimeout), zklock.WithObserver(c.observer)}
	return slices.Concat(opts, identity, transport), errors.Join(identityErr, transportErr)
}

// connectStringFiller is what Connect passes over in a connect string.
var connectStringFiller = regexp.MustCompile(`(?i)\b(zk|zookeeper)://|[,"']`)

// splitServers takes apart a connect string that Connect has accepted.
func splitServers(text string) (servers []string, chroot string) {
	text, chroot, _ = strings.Cut(connectStringFiller.ReplaceAllString(text, " "), "/")
	return strings.Fields(text), strings.TrimSpace(chroot)
}
