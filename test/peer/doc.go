// Package peer holds no code, only tests that share lock paths with Apache Curator, kazoo and
// go-zookeeper's Lock on a real server.
//
// They need a JDK (17 or later) and Debian's libcurator-recipes-java and python3-kazoo.
package peer
