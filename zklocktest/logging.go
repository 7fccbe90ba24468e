package zklocktest

import (
	"net/url"
	"path/filepath"
	"strings"
)

// A release keeps its logging configuration outside its class path. Without one,
// logback (3.8 and later) records every request, and log4j not even a failure to start.
const logbackFile, log4jFile = "logback.xml", "log4j.properties"

func loggingFiles() map[string][]byte {
	return map[string][]byte{
		logbackFile: []byte(`<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d %level %logger{0}: %msg%n</pattern></encoder>
  </appender>
  <root level="ERROR"><appender-ref ref="out"/></root>
</configuration>
`),
		log4jFile: []byte(`log4j.rootLogger=ERROR, out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d %p %c{1}: %m%n
`),
	}
}

func loggingFlags(dir string) []string {
	log4j := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(dir, log4jFile)), "/")}
	return []string{"-Dlogback.configurationFile=" + filepath.Join(dir, logbackFile), "-Dlog4j.configuration=" + log4j.String()}
}
