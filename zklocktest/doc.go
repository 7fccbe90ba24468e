// Package zklocktest gives tests a ZooKeeper: real servers, with faults to put
// between them and their clients, or an in-memory fake.
//
// [Start] runs one server or an ensemble, in containers or as local processes.
// [Ensemble.NewLink] puts a proxy in front of it that can stall or cut one
// client. [NewFake] needs neither Docker nor Java.
package zklocktest
