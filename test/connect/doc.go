// Package connect holds no code, only tests on real servers of what a service in production
// relies on: connect strings, DNS, TLS, credentials, Ping, observers and logs.
package connect
