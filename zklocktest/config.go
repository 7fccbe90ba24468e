package zklocktest

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// quorumLimit is the stock syncLimit × tickTime: how long a follower that is cut
// off from its leader goes on answering clients.
const quorumLimit = 10 * time.Second

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// reservePort returns a TCP port that stays ours while a server restarts. It lies
// below the range that the system hands out, and holding its UDP twin keeps
// other ensembles off it, in other processes too.
func reservePort(own func(io.Closer)) (int, error) {
	for range 1000 {
		if port := 12000 + rand.N(20000); claimPort(port, own) == nil {
			return port, nil
		}
	}
	return 0, errors.New("no free port on loopback")
}

func claimPort(port int, own func(io.Closer)) error {
	claim, err := net.ListenPacket("udp", loopback(port))
	if err != nil {
		return err
	}
	own(claim)
	probe, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	return probe.Close()
}

func (e *Ensemble) planServers() (err error) {
	for i := range e.settings.servers + e.settings.observers {
		s := &server{dir: filepath.Join(e.dir, strconv.Itoa(i)), peerHost: "127.0.0.1", observer: i >= e.settings.servers}
		if e.settings.observerMasters {
			// An observer knows one port for all its masters, so only hosts tell their relays apart.
			s.peerHost = fmt.Sprint("127.0.0.", i+1)
		}
		if e.settings.port != 0 {
			s.clientPort = e.settings.port + i
			if err := claimPort(s.clientPort, e.own); err != nil {
				return fmt.Errorf("port %d cannot be had: %w", s.clientPort, err)
			}
		}
		for _, port := range []*int{&s.clientPort, &s.securePort, &s.quorumPort, &s.electionPort, &s.masterPort} {
			if *port != 0 {
				continue
			}
			if *port, err = reservePort(e.own); err != nil {
				return err
			}
		}
		e.servers = append(e.servers, s)
	}
	return nil
}

func (e *Ensemble) writeFolders() error {
	for i, s := range e.servers {
		var text strings.Builder
		for key, value := range e.config(i) {
			fmt.Fprintf(&text, "%s=%s\n", key, value)
		}
		files := loggingFiles()
		files["zoo.cfg"], files["myid"] = []byte(text.String()), []byte(strconv.Itoa(i+1))
		if len(e.settings.worn) > 0 {
			files["version-2/snapshot.0"] = wornSnapshot(e.settings.worn)
		}
		if err := writeFiles(s.dir, files); err != nil {
			return err
		}
	}
	return nil
}

func writeFiles(dir string, files map[string][]byte) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// config returns the zoo.cfg of server i.
func (e *Ensemble) config(i int) map[string]string {
	s, host := e.servers[i], "127.0.0.1"
	if e.publishesPorts() {
		host = "0.0.0.0" // inside the container
	}
	limit := fmt.Sprint(max(int(quorumLimit/e.settings.tick), 1))
	config := map[string]string{
		"dataDir": filepath.ToSlash(s.dir), "clientPort": strconv.Itoa(s.clientPort), "clientPortAddress": host,
		"tickTime": fmt.Sprint(e.settings.tick.Milliseconds()), "initLimit": limit, "syncLimit": limit,
		"maxSessionTimeout": "120000", "maxClientCnxns": "0",
		"admin.enableServer": "false", "4lw.commands.whitelist": "*",
	}
	if e.tls != nil {
		maps.Copy(config, map[string]string{
			"serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
			"secureClientPort":  strconv.Itoa(s.securePort), "secureClientPortAddress": host,
			"ssl.keyStore.location": filepath.ToSlash(filepath.Join(e.dir, serverKeyStore)), "ssl.keyStore.type": "PEM",
			"ssl.trustStore.location": filepath.ToSlash(e.tls.CAFile), "ssl.trustStore.type": "PEM",
		})
	}
	for r, relays := range e.peers {
		if r.from == i {
			config[fmt.Sprint("server.", r.to+1)] = e.servers[r.to].member(relays[quorumRelay].port(), relays[electionRelay].port())
			config[fmt.Sprint("server.", i+1)] = s.member(s.quorumPort, s.electionPort)
		}
	}
	if s.observer {
		config["peerType"] = "observer"
	}
	if e.settings.observerMasters {
		config["observerMasterPort"] = strconv.Itoa(s.masterPort)
	}
	e.settings.sasl.configure(config)
	maps.Copy(config, e.settings.config)
	return config
}

// member describes s in a zoo.cfg, as reached on these ports.
func (s *server) member(quorumPort, electionPort int) string {
	line := fmt.Sprintf("%s:%d", s.peerAddr(quorumPort), electionPort)
	if s.observer {
		return line + ":observer"
	}
	return line
}
