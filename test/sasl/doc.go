// Package sasl tests DIGEST-MD5 and Kerberos on real servers and a real KDC, beside Curator.
package sasl
