// Package zklocktest gives tests real ZooKeeper servers, with faults to put between
// them and their clients.
//
// [Start] runs one server or an ensemble, in containers or as local processes.
// [Ensemble.NewLink] puts a proxy in front of it that can stall or cut one client.
// Package zklockfake has an in-memory server, which needs neither Docker nor Java.
//
// These variables choose the servers, unless an [Option] does:
//
//	ZKLOCKTEST_BACKEND  "containers" or "local"; unset, containers if they can work
//	ZKLOCKTEST_IMAGE    the containers' image
//	ZOOKEEPER_HOME      an unpacked release, for local servers; unset, Debian's package
package zklocktest
